/* A pretrained model that is ready for any thread's images: its device, its cache, and the classes' text
 * vectors. */
#pragma once

#include "models/pretrained/checkpoint.h"
#include "models/pretrained/regions.h"
#include "stages/detect2d/device.h"
#include "stages/detect2d/frame_image.h"
#include "store/vocab.h"

typedef struct {
    OvCheckpoint *checkpoint;
    char *identity; /* of the model and of all the settings that decide its regions */
    OvDevicePool *pool;
    OvVocab *vocab; /* NULL if none was given; then there are no classes */
    OvNames *classes;
    float *texts; /* (classes, checkpoint->joint_width) */
    struct OvImageEncoderState *state;
} OvImageEncoder;

OV_CHECKED OvImageEncoder *ov_image_encoder_new(const OvDetect2dOptions *options, GError **error);
void ov_image_encoder_free(OvImageEncoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvImageEncoder, ov_image_encoder_free)

/* A frame's regions: from the cache if it has them, and the same to the bit if not. */
OV_CHECKED OvRegions *ov_encode_frame(OvImageEncoder *encoder, OvFrameImage *image, GError **error);

/* Any image's, without the cache. */
OV_CHECKED OvRegions *ov_encode_image(OvImageEncoder *encoder, const OvImage *image, GError **error);

/* (regions->n, classes) probabilities: OWL's stand alone, and CLIP's sum to 1 over the classes. */
float *ov_image_encoder_scores(const OvImageEncoder *encoder, const OvRegions *regions);

/* The position of the highest score. */
int32_t ov_best_class(const float *scores, size_t classes);

/* Sets all but the `kept` highest scores to 0. */
void ov_keep_best_scores(float *scores, size_t classes, size_t kept);

/* Says how many images the model ran on, and where. */
void ov_image_encoder_report(const OvImageEncoder *encoder);

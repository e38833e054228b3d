/* SigLIP, ready for any thread's crops: its device and its cache. */
#pragma once

#include "models/pretrained/checkpoint.h"
#include "stages/detect2d/options.h"
#include "store/scenes.h"

typedef struct OvCropEncoder OvCropEncoder;

/* The checkpoint must outlive it. */
OV_CHECKED OvCropEncoder *ov_crop_encoder_new(const OvCheckpoint *checkpoint,
                                              const OvDetect2dOptions *options, GError **error);
void ov_crop_encoder_free(OvCropEncoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvCropEncoder, ov_crop_encoder_free)

/* Unit vectors (n, joint_width) of rectangles (n, 4) of whole pixels in a colour frame: from the cache if it
 * has them, and the same to the bit if not. */
OV_CHECKED float *ov_encode_crops(OvCropEncoder *encoder, const OvScene *scene, size_t frame,
                                  const float *rectangles, int n, GError **error);

/* Says how many crops the model ran on, and where. */
void ov_crop_encoder_report(const OvCropEncoder *encoder);

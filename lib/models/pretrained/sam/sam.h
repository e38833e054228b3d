/* SAM 2.1 (Ravi et al. 2024) on single images: a mask for each box. */
#pragma once

#include "base/image.h"
#include "formats/safetensors.h"
#include "models/pretrained/sam/hiera.h"

typedef struct {
    char *name; /* as the user gave it */
    char *path; /* of the weights */
    OvSafetensors *file;
    OvHieraShape shape;
    /* "sam2:" and a digest of the config and of samples of the weights. It is the same for a copy. */
    char *identity;
} OvSamCheckpoint;

/* `model` is as for ov_hub_folder(); NULL is the default model. */
OV_CHECKED OvSamCheckpoint *ov_sam_checkpoint_open(const char *model, GError **error);
void ov_sam_checkpoint_free(OvSamCheckpoint *checkpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvSamCheckpoint, ov_sam_checkpoint_free)

typedef struct OvSam OvSam;

typedef struct {
    bool int8; /* as for ov_frozen_new() */
    /* Decode the whole image for each box, as transformers does. Otherwise the decoder sees the cells around
     * the box and a sample of the rest, and the mask ends a little outside the box. */
    bool whole_image;
} OvSamOptions;

/* The checkpoint and the device must outlive it. Fails on a tensor that is missing or misshapen. */
OV_CHECKED OvSam *ov_sam_new(const OvSamCheckpoint *checkpoint, OvDevice *device, OvSamOptions options,
                             GError **error);
void ov_sam_free(OvSam *sam);

/* The image as the model takes it. Free it with ov_staging_free(). */
float *ov_sam_input(const OvImage *image);

/* Room for the results of n boxes. */
typedef struct {
    int width, height; /* of each mask, which covers the whole image */
    char **rle;        /* (n), as in OvMask; each is for g_free() */
    float *quality;    /* (n): the model's estimate of the mask's IoU with the object */
} OvSamMasks;

/* `boxes` (n, 4) are x0, y0, x1, y1 as shares of the image. A mask does not depend on the other boxes.
 * Threads with tapes of their own may share `sam`. */
OV_CHECKED gboolean ov_sam_segment(const OvSamMasks *masks, const OvSam *sam, OvTape *tape,
                                   const float *input, const float *boxes, int n, GError **error);

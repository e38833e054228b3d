/* From an image to the rows that the image tower takes: resized, normalised and cut into patches. */
#pragma once

#include "base/image.h"
#include "models/pretrained/checkpoint.h"

/* The patches take the top left cols x rows places of the model's grid. */
typedef struct {
    int cols, rows;
    float *values;   /* (rows * cols, 3 * patch * patch): channel, then row, then column */
    float covers[2]; /* the share of the grid's width and height that the image takes */
} OvPatches;

void ov_patches_free(OvPatches *patches);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvPatches, ov_patches_free)

/* The whole grid, made as transformers makes it: OWL-ViT stretches, OWLv2 pads, and CLIP cuts the middle. */
OvPatches *ov_patches_standard(const OvCheckpoint *checkpoint, const OvImage *image);

/* The whole image, stretched to cols x rows patches. */
OvPatches *ov_patches_stretched(const OvCheckpoint *checkpoint, const OvImage *image, int cols, int rows);

/* At most `most` patches in the image's own shape, as if it were padded to the grid and the padding dropped.
 */
OvPatches *ov_patches_within(const OvCheckpoint *checkpoint, const OvImage *image, int most);

/* (side, 3, side): row, then channel, then column. A value is (byte / 255 - mean) / deviation. */
float *ov_stretch_bilinear(const OvImage *image, int side, const float mean[3], const float deviation[3]);

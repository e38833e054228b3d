/* SAM 2's image encoder: the Hiera backbone and its neck. It runs once an image. */
#pragma once

#include "base/tree.h"
#include "models/pretrained/sam/weights.h"

enum {
    OV_SAM_SIDE = 512,              /* of the input, in pixels. The model was trained at 1024 */
    OV_SAM_GRID = OV_SAM_SIDE / 16, /* cells along each side of the embedding */
    OV_SAM_CELLS = OV_SAM_GRID * OV_SAM_GRID,
    OV_SAM_WIDTH = 256,
    OV_HIERA_STAGES = 4,
    OV_HIERA_MAX_BLOCKS = 64
};

typedef struct {
    int width, heads, window;
    bool pools; /* it is the first of a stage, and halves the grid */
} OvHieraBlockShape;

typedef struct {
    int n_blocks;
    OvHieraBlockShape blocks[OV_HIERA_MAX_BLOCKS];
    int widths[OV_HIERA_STAGES];
    int background; /* the side of the table of positions that is stretched over the image */
} OvHieraShape;

/* From the `backbone_config` of a config.json. */
OV_CHECKED gboolean ov_hiera_shape_read(OvHieraShape *shape, json_t *config, GError **error);

typedef struct OvHiera OvHiera;

/* Free it with g_free(). */
OvHiera *ov_hiera_new(const OvHieraShape *shape, OvSamWeights *weights);

/* The rows that the first layer takes, from an image (OV_SAM_SIDE, 3, OV_SAM_SIDE). Free them with
 * ov_staging_free(). */
float *ov_hiera_patches(const float *pixels);

/* Each has a row for each cell. A finer map's row holds the cell's four quarters in turn (top left, top
 * right, bottom left, bottom right), and likewise each quarter's quarters: the order of the decoder's
 * upscaling. */
typedef struct {
    OvTensor *embedding; /* OV_SAM_WIDTH */
    OvTensor *stride8;   /* 4 x OV_SAM_WIDTH / 4 */
    OvTensor *stride4;   /* 16 x OV_SAM_WIDTH / 8 */
} OvSamFeatures;

OvSamFeatures ov_hiera_run(const OvHiera *hiera, OvTape *tape, const float *patches);

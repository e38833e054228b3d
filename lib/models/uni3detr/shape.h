/* The sizes of a Uni3DETR network, which all follow from its settings. Axes are x, y, z. */
#pragma once

#include "models/detector/preset.h"
#include "nn/sites.h"

enum {
    OV_UNI_FEATURES = 8, /* of a voxel: x, y, z, height, red, green, blue, and a 0 that pads */
    OV_UNI_STAGES = 4,   /* of the sparse encoder, each at half the resolution of the one before */
    OV_UNI_BRANCHES = 3, /* of the dense backbone; branch b has a horizontal stride of 2^b */
    OV_UNI_HEAD_WIDTH = 32
};

/* Queries come in groups, which are decoded separately. The last is only used at inference. */
enum { OV_UNI_LEARNT, OV_UNI_FARTHEST_POINTS, OV_UNI_FARTHEST_VOXELS, OV_UNI_RANDOM, OV_UNI_GROUPS };

/* A box's code: its centre in metres from the window's lowest corner, ln of its sizes, and its yaw. */
enum { OV_UNI_CENTRE = 0, OV_UNI_LOG_SIZE = 3, OV_UNI_SIN = 6, OV_UNI_COS, OV_UNI_CODE };

typedef struct {
    int width, layers, queries; /* queries: in a group */
    gboolean axis_aligned, colour;
    float voxel, range[3];          /* metres */
    int32_t grid[OV_UNI_STAGES][3]; /* cells at each stage; the last is the dense volume */
} OvUniShape;

/* OvPreset's complete(). It rounds the range up to a whole number of the coarsest cells. */
gboolean ov_uni_complete(OvNetSettings *settings, GError **error);

/* Of completed settings. */
OvUniShape ov_uni_shape(const OvNetSettings *settings);

/* The strided convolution into stage 1, 2 or 3. */
OvWindow ov_uni_stage_window(int stage);

/* The number of cells in the dense volume. */
int ov_uni_volume_cells(const OvUniShape *shape);

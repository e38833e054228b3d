/* What the parts of the `sparse` preset share: its inputs.c, its network (sparse.c) and its boxes.c. */
#pragma once

#include "models/detector/preset.h"
#include "nn/sites.h"

enum {
    OV_SPARSE_LEVELS_MAX = 8,
    /* The box code: the centre's offset from the site's anchor; ln(l w) and ln h; ln(l / w) times the cosine
     * and sine of 2 yaw; the cosine and sine of 4 yaw. Turning the box by 90 degrees and swapping l and w
     * leaves it unchanged. */
    OV_SPARSE_CODE = 9
};

/* A batch. Level 0 holds the voxels, and each further level has cells twice as large. */
typedef struct {
    int levels, head_level;
    float head_cell; /* metres */
    gboolean training, axis_aligned;
    int channels;
    float *features; /* (sites[0]->count, channels) */
    OvSites *sites[OV_SPARSE_LEVELS_MAX];
    OvNeighbours *around[OV_SPARSE_LEVELS_MAX]; /* 3 x 3 x 3 within a level */
    OvNeighbours *down[OV_SPARSE_LEVELS_MAX];   /* 2 x 2 x 2 from the level below */
    float (*anchors)[3]; /* (sites[head_level]->count): the points that boxes are predicted from */
} OvSparseInputs;

int ov_sparse_channels(const OvNetSettings *settings);
OvSparseInputs *ov_sparse_inputs_new(const OvNetSettings *settings, int levels, int head_level,
                                     const OvExample *examples, int scenes);
void ov_sparse_inputs_free(void *inputs);

void ov_sparse_encode(float code[OV_SPARSE_CODE], const OvBox *box, const float site[3]);
OvBox ov_sparse_box(const float code[OV_SPARSE_CODE], const float site[3], gboolean axis_aligned);

void ov_sparse_assign(const void *net, const void *inputs, int scene, int layer, const OvExample *example,
                      const OvRows *values, GArray *matches);
void ov_sparse_overlap_loss(const void *net, const void *inputs, int scene, int layer,
                            const OvExample *example, const OvRows *values, const GArray *matches,
                            float scale, OvRows *gradients, double terms[OV_TERMS]);
void ov_sparse_decode(const void *net, const void *inputs, int scene, const OvRows *layers, int n_layers,
                      float min_score, GArray *found);

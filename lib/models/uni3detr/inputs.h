/* Uni3DETR's preprocessing of a batch, which uses no weights: windows, voxels, neighbour tables and the
 * queries' reference points. */
#pragma once

#include "models/uni3detr/shape.h"
#include "models/uni3detr/windows.h"

/* The neighbour tables of one branch of the dense backbone. */
typedef struct {
    OvNeighbours *into, *within; /* 3 x 3 in each height slice: strided, and at the branch's resolution */
    int32_t
        *spread; /* for each cell of the volume, its coarse cell's row x stride^2 + its place in that cell */
} OvUniBranch;

/* Windows that go through the network together, as if each were a scene. */
typedef struct {
    int windows, groups;
    OvSites *sites[OV_UNI_STAGES];
    OvNeighbours *within[OV_UNI_STAGES]; /* submanifold */
    OvNeighbours *into[OV_UNI_STAGES];   /* from the stage before; none for the first */
    float *features;                     /* (sites of the first stage, OV_UNI_FEATURES) */
    int32_t *site_of_cell;               /* of the last stage, for each cell of the dense volumes; or -1 */
    OvUniBranch branches[OV_UNI_BRANCHES];
    OvNeighbours *neck; /* 3 x 3 x 3 over the volume */
    float *reference;   /* (windows, groups, queries, 3): logits; 0 in the learnt group */
} OvUniPass;

typedef struct {
    gboolean training;
    GArray *windows;   /* OvUniWindow, scene by scene; in training, one each */
    GPtrArray *passes; /* OvUniPass, over consecutive windows; in training, one in all */
    int rows_per_window;
    gint32 *offsets;             /* scenes + 1: each scene's rows of a prediction layer */
    gboolean *has_points;        /* of each window */
    gsize points, points_unseen; /* unseen: above or below the range */
} OvUniInputs;

OvUniInputs *ov_uni_inputs_new(const OvUniShape *shape, const OvExample *examples, int scenes,
                               gboolean training);
void ov_uni_inputs_free(OvUniInputs *inputs);

/* The window that a row of a decoder layer's outputs belongs to. */
static inline const OvUniWindow *ov_uni_window_of(const OvUniInputs *inputs, int row)
{
    return &g_array_index(inputs->windows, OvUniWindow, row / inputs->rows_per_window);
}

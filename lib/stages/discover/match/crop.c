#include "stages/discover/match/crop.h"

#include "geom/nms.h"
#include "geom/voxel.h"
#include "stages/discover/common/blocks.h"
#include "stages/discover/propose/proposal.h"

#include <math.h>
#include <string.h>

enum { OBJECT_POINTS = 2048 };

/* An object's points, which are only a sample, claim the voxels of this size that they lie in. */
static const float CLAIM_M = 0.08f;
/* The lowest part of a box holds its support: this much, or a tenth of a low box. */
static const float SUPPORT_M = 0.04f;

static OvPointBlocks *read_points(OvScenes *scenes, const char *name, GError **error)
{
    g_autoptr(OvScene) scene =
        ov_scenes_get(scenes, (size_t)ov_names_find(ov_scenes_names(scenes), name), error);
    g_autoptr(OvPoints) points = scene ? ov_surface_points(scene, error) : NULL;

    return points ? ov_point_blocks_new((const float *)points->xyz, points->n) : NULL;
}

/* Returns how many points the row has. */
static size_t claim(OvVoxels *claimed, const OvBoxes *objects, size_t row)
{
    size_t count;
    const float *xyz = ov_boxes_points(&count, objects, row);

    for (size_t i = 0; i < count; i++)
        ov_voxels_add(claimed, ov_voxel_key(xyz + 3 * i, 1 / CLAIM_M));
    return count;
}

/* If others have claimed nearly all that its box holds, as a wall unit's mask does a television, it shares
 * them. */
static void crop(OvBoxes *objects, size_t row, const OvPointBlocks *points, const OvVoxels *claimed)
{
    const OvBox *box = &objects->box[row];
    const float lowest = box->z - box->h / 2 + MIN(SUPPORT_M, box->h / 10);
    OvProposal own = {.score = 1};
    size_t inside;
    g_autofree float *xyz = ov_point_blocks_crop(&inside, points, box);

    if (inside == 0)
        return;
    own.xyz = g_new(float, 3 * inside);
    for (const float *p = xyz; p < xyz + 3 * inside; p += 3)
        if (p[2] > lowest && ov_voxels_find(claimed, ov_voxel_key(p, 1 / CLAIM_M)) == OV_NO_VOXEL)
            memcpy(own.xyz + 3 * own.n_points++, p, 3 * sizeof *p);
    if (own.n_points <= inside / 8) {
        memcpy(own.xyz, xyz, 3 * inside * sizeof *xyz);
        own.n_points = inside;
    }
    ov_proposal_thin(&own, OBJECT_POINTS);
    ov_boxes_set_points(objects, row, own.xyz, own.n_points);
    g_free(own.xyz);
}

gboolean ov_crop_object_points(OvBoxes *objects, OvScenes *scenes, GError **error)
{
    g_autoptr(OvVoxels) claimed = ov_voxels_new(0);
    g_autoptr(OvPointBlocks) points = NULL;
    g_autofree float *smallness = g_new(float, objects->n);
    g_autofree int32_t *order = g_new(int32_t, objects->n);

    for (size_t row = 0; row < objects->n; row++)
        smallness[row] =
            claim(claimed, objects, row) > 0 ? -INFINITY : -(float)ov_box_volume(&objects->box[row]);
    ov_rank_scores(smallness, objects->n, order);
    for (size_t k = 0; k < objects->n && isfinite(smallness[order[k]]); k++) {
        if (!points && !(points = read_points(scenes, objects->scenes->name[0], error)))
            return FALSE;
        crop(objects, (size_t)order[k], points, claimed);
        claim(claimed, objects, (size_t)order[k]);
    }
    return TRUE;
}

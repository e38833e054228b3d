#include "store/novelty.h"

#include "base/parallel.h"
#include "geom/coverage.h"
#include "geom/voxel.h"

#include <math.h>

enum { SAMPLES_ACROSS = 64 };
/* A cell's side, over its depth. So a close-up is new where only distant frames show the same place. */
static const float CELL_RAD = 0.09F;
/* In this middle share of the image's width and height, cells are half as large. So a frame that is aimed at
 * a thing does not count as a repeat of those that only have it at their edges. */
static const float CENTRE = 0.4F;

typedef struct {
    const OvScene *scene;
    GArray *views;    /* of OvCoveringView */
    GPtrArray *shown; /* owns their cells */
    OvVoxels *cells;
    OvTakeDepth take;
    void *context;
} Ranking;

static bool is_central(int place, int size)
{
    return fabsf((float)(2 * place + 1) / (float)size - 1) < CENTRE;
}

static void *cells_of_view(size_t item, void *context, GError **error)
{
    const Ranking *ranking = context;
    const size_t index = g_array_index(ranking->views, OvCoveringView, item).frame;
    const OvFrame *frame = &ranking->scene->frames[index];
    const OvCamera *camera = &frame->depth;
    const int stride = MAX(MAX(camera->width, camera->height) / SAMPLES_ACROSS, 1);
    g_autofree float *depth_m = ov_scene_depth(ranking->scene, index, error);

    if (!depth_m)
        return NULL;
    OvVoxels *cells = ov_voxels_new(0);

    for (int v = stride / 2; v < camera->height; v += stride) {
        for (int u = stride / 2; u < camera->width; u += stride) {
            const float depth = depth_m[v * camera->width + u];
            const bool central = is_central(u, camera->width) && is_central(v, camera->height);
            const float side_m = depth * (central ? CELL_RAD / 2 : CELL_RAD);
            float x_in_cam[3], x_in_world[3];

            ov_camera_unproject(x_in_cam, camera, (float)u, (float)v, depth);
            ov_rigid_apply(x_in_world, &frame->world_from_cam, x_in_cam);
            if (isnormal(side_m))
                ov_voxels_add(cells, ov_voxel_key_of_side(x_in_world, side_m));
        }
    }
    if (ranking->take)
        ranking->take(index, g_steal_pointer(&depth_m), ranking->context);
    return cells;
}

static gboolean number_cells(size_t item, void *result, void *context, G_GNUC_UNUSED GError **error)
{
    const Ranking *ranking = context;
    const OvVoxels *cells = result;
    GArray *shown = g_array_sized_new(FALSE, FALSE, sizeof(int32_t), (guint)cells->count);

    for (size_t i = 0; i < cells->count; i++)
        g_array_append_vals(shown, &(int32_t){ov_voxels_add(ranking->cells, cells->keys[i])}, 1);
    g_ptr_array_add(ranking->shown, shown);
    g_array_index(ranking->views, OvCoveringView, item).cells = shown;
    return TRUE;
}

GArray *ov_rank_frames(const OvScene *scene, OvTakeDepth take, void *context, GError **error)
{
    g_autoptr(GArray) views = g_array_new(FALSE, FALSE, sizeof(OvCoveringView));
    g_autoptr(GPtrArray) shown = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(OvVoxels) cells = ov_voxels_new(0);
    const OvJob job = {NULL, cells_of_view, number_cells, (GDestroyNotify)ov_voxels_free,
                       &(Ranking){scene, views, shown, cells, take, context}};

    for (OvCoveringView view = {0}; view.frame < scene->n_frames; view.frame++)
        if (ov_scene_has_color(scene, view.frame))
            g_array_append_val(views, view);
    if (!ov_parallel(&job, 0, views->len, error))
        return NULL;
    g_autofree double *worth = ov_cell_worths_new(cells->count);
    OvCoveringView *order = (OvCoveringView *)(void *)views->data;
    GArray *ranked = g_array_sized_new(FALSE, FALSE, sizeof(OvRankedFrame), views->len);

    ov_cover_greedily(order, views->len, views->len, worth, TRUE);
    for (guint i = 0; i < views->len; i++)
        g_array_append_vals(ranked, &(OvRankedFrame){order[i].frame, (float)order[i].gain}, 1);
    return ranked;
}

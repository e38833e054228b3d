#include "stages/discover/common/visibility.h"

#include "base/parallel.h"
#include "geom/box_tree.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/view.h"
#include "store/novelty.h"

typedef struct {
    const GArray *labels;
    const OvBoxTree *tree; /* of their boxes */
    const OvScene *scene;
    const size_t *frames;
    int *visible_in; /* (labels->len) */
} Count;

/* A cube about the camera that holds all its readings. */
static OvPrism range_of(const OvView *view)
{
    float farthest = 0;

#pragma omp simd reduction(max : farthest)
    for (int i = 0; i < view->camera.width * view->camera.height; i++)
        farthest = MAX(farthest, view->depth[i]);
    const float side = 2 * farthest *
                       (1 + hypotf((float)view->camera.width / view->camera.fx,
                                   (float)view->camera.height / view->camera.fy) /
                                2);

    return ov_prism(&(OvBox){view->origin[0], view->origin[1], view->origin[2], side, side, side, 0});
}

/* The labels that one frame shows. */
static void *list_shown(size_t item, void *context, GError **error)
{
    const Count *count = context;
    g_autoptr(OvView) view = ov_view_read(count->scene, count->frames[item], error);

    if (!view)
        return NULL;
    const OvPrism range = range_of(view);
    g_autofree int32_t *near = g_new(int32_t, count->labels->len);
    const size_t near_count = ov_box_tree_near(near, count->tree, &range, 0);
    GArray *shown = g_array_new(FALSE, FALSE, sizeof *near);

    for (size_t k = 0; k < near_count; k++)
        if (ov_view_shows(view, &ov_label_at(count->labels, (size_t)near[k])->box))
            g_array_append_val(shown, near[k]);
    return shown;
}

static gboolean add_shown(G_GNUC_UNUSED size_t item, void *result, void *context,
                          G_GNUC_UNUSED GError **error)
{
    const Count *count = context;
    const GArray *shown = result;

    for (size_t k = 0; k < shown->len; k++)
        count->visible_in[g_array_index(shown, int32_t, k)]++;
    return TRUE;
}

/* Fills `frames` with the `count` that the detector looked at. Which frames gave a label must not matter,
 * since that depends on the other classes. ov2d-detect --masks takes the most novel, and any other detector's
 * are taken to be spread evenly. */
static gboolean list_searched(size_t *frames, size_t count, const OvScene *scene, bool masked, GError **error)
{
    g_autoptr(GArray) ranked = NULL;

    if (masked && count < scene->n_frames && !(ranked = ov_rank_frames(scene, error)))
        return FALSE;
    for (size_t i = 0; i < count; i++)
        frames[i] = ranked && count <= ranked->len ? g_array_index(ranked, OvRankedFrame, i).frame
                                                   : i * scene->n_frames / count;
    return TRUE;
}

gboolean ov_discount_by_visibility(GArray *labels, const OvScene *scene, GError **error)
{
    if (labels->len == 0 || scene->n_frames <= 1)
        return TRUE;
    const OvLabel *first = ov_label_at(labels, 0);
    const size_t searched =
        first->frames_searched > 0 ? MIN((size_t)first->frames_searched, scene->n_frames) : scene->n_frames;
    g_autofree size_t *frames = g_new(size_t, searched);
    g_autofree OvBox *boxes = ov_labels_boxes(labels);
    g_autoptr(OvBoxTree) tree = ov_box_tree_new(boxes, labels->len);
    g_autofree int *visible_in = g_new0(int, labels->len);
    Count count = {labels, tree, scene, frames, visible_in};
    const OvJob job = {NULL, list_shown, add_shown, (GDestroyNotify)g_array_unref, &count};

    if (!list_searched(frames, searched, scene, first->masked, error) ||
        !ov_parallel(&job, 0, searched, error))
        return FALSE;
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);

        if (visible_in[i] > 1)
            label->score =
                ov_scale_odds(label->score, powf((float)(1 + visible_in[i]) / 2, -ov_tuned.visibility_power));
    }
    return TRUE;
}

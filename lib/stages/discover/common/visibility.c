#include "stages/discover/common/visibility.h"

#include "base/parallel.h"
#include "geom/box_tree.h"
#include "geom/vector.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/view.h"
#include "store/novelty.h"

typedef struct {
    const GArray *labels;
    const OvBoxTree *tree; /* of their boxes */
    const OvScene *scene;
    size_t searched; /* how many frames the detector looked at */
    GArray **shown;  /* (the scene's frames) of int32_t: the labels that each shows; NULL until it is read */
    int *visible_in; /* (labels->len) */
} Count;

/* A cube about the camera that holds all its readings. */
OV_VECTORISED static OvPrism range_of(const OvView *view)
{
    float farthest = 0;
    const int pixels = view->camera.width * view->camera.height;

#pragma omp simd reduction(max : farthest)
    for (int i = 0; i < pixels; i++)
        farthest = MAX(view->depth[i], farthest);
    const float side = 2 * farthest *
                       (1 + hypotf((float)view->camera.width / view->camera.fx,
                                   (float)view->camera.height / view->camera.fy) /
                                2);

    return ov_prism(&(OvBox){view->origin[0], view->origin[1], view->origin[2], side, side, side, 0});
}

static void list_shown(size_t frame, float *depth_m, void *context)
{
    const Count *count = context;
    g_autoptr(OvView) view = ov_view_new(&count->scene->frames[frame], depth_m);
    const OvPrism range = range_of(view);
    g_autofree int32_t *near = g_new(int32_t, count->labels->len);
    const size_t near_count = ov_box_tree_near(near, count->tree, &range, 0);
    GArray *shown = g_array_new(FALSE, FALSE, sizeof *near);

    for (size_t k = 0; k < near_count; k++)
        if (ov_view_shows(view, &ov_label_at(count->labels, (size_t)near[k])->box))
            g_array_append_val(shown, near[k]);
    count->shown[frame] = shown;
}

static void add_shown(const Count *count, size_t frame)
{
    for (size_t k = 0; k < count->shown[frame]->len; k++)
        count->visible_in[g_array_index(count->shown[frame], int32_t, k)]++;
}

static size_t spread_frame(const Count *count, size_t item)
{
    return item * count->scene->n_frames / count->searched;
}

static void *read_spread_frame(size_t item, void *context, GError **error)
{
    const size_t frame = spread_frame(context, item);
    float *depth_m = ov_scene_depth(((const Count *)context)->scene, frame, error);

    if (!depth_m)
        return NULL;
    list_shown(frame, depth_m, context);
    return context;
}

static gboolean count_in_spread_frames(Count *count, GError **error)
{
    if (!ov_parallel(&(OvJob){NULL, read_spread_frame, .context = count}, 0, count->searched, error))
        return FALSE;
    for (size_t item = 0; item < count->searched; item++)
        add_shown(count, spread_frame(count, item));
    return TRUE;
}

static gboolean count_in_novel_frames(Count *count, GError **error)
{
    g_autoptr(GArray) ranked = ov_rank_frames(count->scene, list_shown, count, error);

    for (size_t rank = 0; ranked && rank < MIN(count->searched, ranked->len); rank++)
        add_shown(count, g_array_index(ranked, OvRankedFrame, rank).frame);
    return ranked != NULL;
}

gboolean ov_discount_by_visibility(GArray *labels, const OvScene *scene, GError **error)
{
    if (labels->len == 0 || scene->n_frames <= 1)
        return TRUE;
    const OvLabel *first = ov_label_at(labels, 0);
    const size_t searched =
        first->frames_searched > 0 ? MIN((size_t)first->frames_searched, scene->n_frames) : scene->n_frames;
    g_autofree GArray **shown = g_new0(GArray *, scene->n_frames);
    g_autofree OvBox *boxes = ov_labels_boxes(labels);
    g_autoptr(OvBoxTree) tree = ov_box_tree_new(boxes, labels->len);
    g_autofree int *visible_in = g_new0(int, labels->len);
    Count count = {labels, tree, scene, searched, shown, visible_in};
    /* Which frames gave a label must not matter, since that depends on the other classes. ov2d-detect --masks
     * looks at the most novel frames, and any other detector's are taken to be spread evenly. */
    const gboolean done = first->masked > 0 && searched < scene->n_frames
                              ? count_in_novel_frames(&count, error)
                              : count_in_spread_frames(&count, error);

    for (size_t frame = 0; frame < scene->n_frames; frame++)
        g_clear_pointer(&shown[frame], g_array_unref);
    if (!done)
        return FALSE;
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);

        if (visible_in[i] > 1)
            label->score =
                ov_scale_odds(label->score, powf((float)(1 + visible_in[i]) / 2, -ov_tuned.visibility_power));
    }
    return TRUE;
}

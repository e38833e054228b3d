#include "store/frame_check.h"

#include "geom/nms.h"

enum { MAX_SCENES = 24, MAX_BOXES = 50, MAX_POINTS = 60000 };

static gboolean count_scene(size_t *tried, size_t *holding, const OvBoxes *boxes, size_t s, OvScenes *scenes,
                            GError **error)
{
    const size_t first = boxes->offsets[s], count = boxes->offsets[s + 1] - first;
    const int index = ov_names_find(ov_scenes_names(scenes), boxes->scenes->name[s]);
    g_autoptr(OvScene) scene = ov_scenes_get(scenes, (size_t)index, error);
    g_autoptr(OvPoints) points = scene ? ov_scene_points(scene, MAX_POINTS, FALSE, error) : NULL;
    g_autofree int32_t *order = g_new(int32_t, count);

    if (!points)
        return FALSE;
    ov_rank_scores(boxes->score + first, count, order);
    for (size_t i = 0; i < MIN(count, MAX_BOXES) && points->n > 0; i++) {
        *holding += ov_boxes_with_points(&boxes->box[first + (size_t)order[i]], 1, *points->xyz, points->n);
        ++*tried;
    }
    return TRUE;
}

gboolean ov_boxes_check_frame(const OvBoxes *boxes, const char *path, OvScenes *scenes, GError **error)
{
    g_autofree size_t *shared = g_new(size_t, boxes->scenes->n);
    size_t count = 0, tried = 0, holding = 0;

    for (size_t s = 0; s < boxes->scenes->n; s++)
        if (boxes->offsets[s + 1] > boxes->offsets[s] &&
            ov_names_find(ov_scenes_names(scenes), boxes->scenes->name[s]) >= 0)
            shared[count++] = s;
    for (size_t i = 0; i < count; i += (count - 1) / MAX_SCENES + 1)
        if (!count_scene(&tried, &holding, boxes, shared[i], scenes, error))
            return FALSE;
    return 2 * holding >= tried || ov_fail(error,
                                           "%s: %zu of the %zu boxes tried hold no point of %s, so they are "
                                           "in another frame of reference or unit",
                                           path, tried - holding, tried, ov_scenes_path(scenes));
}

#include "stages/discover/match/objects.h"

#include "stages/discover/common/classes.h"
#include "stages/discover/match/crop.h"
#include "stages/discover/match/distinct.h"

#include <string.h>

/* A name gives way to a more general one that is close behind: one room's chairs then count as chairs, and
 * not as chairs, office chairs and rocking chairs. The two change places. */
static void generalise(OvCandidate *object, const OvClassFacts *facts)
{
    OvName *names = object->names;

    for (size_t k = 1; k < OV_OBJECT_NAMES; k++) {
        const int32_t general = names[k].label;

        if (ov_candidate_may_be(object, general) && ov_class_is_kind(facts, names[0].label, general)) {
            names[k].label = names[0].label;
            names[0].label = general;
            return;
        }
    }
}

static const OvLabel *best_detection(const OvCandidate *object)
{
    for (size_t k = 0; k < OV_OBJECT_NAMES; k++)
        if (object->names[k].found && object->names[k].found->frame >= 0)
            return object->names[k].found;
    return NULL;
}

/* Its views and points are its proposal's. Without one, its only view is its best detection. */
static void add_views(OvBoxes *objects, size_t row, const OvCandidate *object, const OvBoxes *proposals)
{
    float *frames = ov_boxes_cells(objects, row, OV_VIEW_FRAMES, OV_BEST_VIEWS, TRUE);
    float *boxes2d = ov_boxes_cells(objects, row, OV_VIEW_BOXES, OV_VIEW_BOXES_WIDTH, FALSE);
    float *views = ov_boxes_cells(objects, row, OV_VIEWS, 1, TRUE);
    const float *its_frames = ov_boxes_column(proposals, OV_VIEW_FRAMES, OV_BEST_VIEWS);
    const float *its_boxes = ov_boxes_column(proposals, OV_VIEW_BOXES, OV_VIEW_BOXES_WIDTH);
    const OvLabel *detection = best_detection(object);

    *views = 0;
    if (object->instance != OV_NO_INSTANCE && its_frames && its_boxes) {
        const size_t instance = (size_t)object->instance;

        *views = ov_boxes_column(proposals, OV_VIEWS, 1)[instance];
        memcpy(frames, its_frames + instance * OV_BEST_VIEWS, sizeof(float[OV_BEST_VIEWS]));
        memcpy(boxes2d, its_boxes + instance * OV_VIEW_BOXES_WIDTH, sizeof(float[OV_BEST_VIEWS][4]));
        ov_boxes_share_points(objects, row, proposals, instance);
    } else if (detection) {
        *views = (float)MAX(detection->votes, 1);
        frames[0] = (float)detection->frame;
        memcpy(boxes2d, detection->box2d, sizeof detection->box2d);
    }
}

static void add_object(OvBoxes *objects, const OvCandidate *object, const OvBoxes *proposals)
{
    const int32_t label = ov_candidate_class(object);
    const size_t row = ov_boxes_add(
        objects, object->box, label >= 0 ? label : ov_names_add(objects->classes, OV_UNNAMED), object->score);
    float *scores = ov_boxes_cells(objects, row, OV_CLASS_SCORES, objects->classes->n, FALSE);
    float above = 2;

    for (size_t k = 0; k < OV_OBJECT_NAMES && object->names[k].evidence > 0; k++) {
        const float odds = sqrtf(object->names[k].evidence);

        above = scores[object->names[k].label] = MIN(odds / (1 + odds), nextafterf(above, 0));
    }
    *ov_boxes_cells(objects, row, OV_ID, 1, TRUE) = (float)row;
    add_views(objects, row, object, proposals);
}

OvBoxes *ov_objects_of_scene(const char *scene, const GArray *annotation, const OvObjectSources *sources,
                             OvScenes *scenes, GError **error)
{
    g_autoptr(GArray) labels = ov_labels_of_scene(sources->labels, scene, sources->class_map);
    g_autoptr(GArray) candidates = ov_list_candidates(scene, labels, annotation, sources);
    g_autoptr(OvBoxes) objects = ov_discover_classes_new_boxes(sources->vocab, NULL);

    ov_keep_distinct(candidates, sources);
    if (sources->options->unlisted)
        ov_names_add(objects->classes, OV_UNNAMED);
    ov_boxes_add_scene(objects, scene);
    for (size_t i = 0; i < candidates->len; i++) {
        OvCandidate *object = &g_array_index(candidates, OvCandidate, i);

        generalise(object, sources->facts);
        if (sources->options->unlisted || ov_candidate_class(object) >= 0)
            add_object(objects, object, sources->proposals);
    }
    return !scenes || ov_crop_object_points(objects, scenes, error) ? g_steal_pointer(&objects) : NULL;
}

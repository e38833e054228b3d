/* Going down the candidates' scores, each is either an object that was already taken, to which it adds its
 * names, or a new one. Then parts give way to their wholes. */
#include "stages/discover/match/objects.h"

#include "geom/box_tree.h"
#include "stages/discover/common/classes.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/propose/proposal.h"

#include <string.h>

enum { FRAME_POINTS = 40000, ROOM_POINTS = 400000, OBJECT_POINTS = 1024 };

typedef struct {
    OvCandidate *all; /* (tree->n), best first */
    OvBoxTree *tree;
    int32_t *near; /* room for the tree's answers */
    bool *taken;
} Choice;

/* A duplicate's names become runners-up, unless the object has none that fits. */
static void absorb(OvCandidate *object, const OvCandidate *same)
{
    const float most = ov_candidate_class(object) < 0 ? 1 : nextafterf(object->names[0].score, 0);

    for (size_t k = 0; k < OV_OBJECT_NAMES; k++)
        ov_candidate_add_name(object, (OvName){same->names[k].label, MIN(same->names[k].score, most)});
    if (object->instance == OV_NO_INSTANCE)
        object->instance = same->instance;
}

static void take_distinct(const Choice *choice)
{
    const OvBoxTree *tree = choice->tree;
    g_autofree double *overlap = g_new0(double, tree->n); /* with the taken candidate that overlaps most */
    g_autofree size_t *owner = g_new(size_t, tree->n);

    for (size_t i = 0; i < tree->n; i++) {
        const OvCandidate *candidate = &choice->all[i];
        const bool duplicate = !candidate->annotated && overlap[i] > ov_tuned.object_iou;

        if (duplicate)
            absorb(&choice->all[owner[i]], candidate);
        if (duplicate || candidate->score < ov_tuned.min_object_score)
            continue;
        choice->taken[i] = true;
        for (size_t k = 0, count = ov_box_tree_near(choice->near, tree, &tree->prisms[i], 0); k < count;
             k++) {
            const int32_t other = choice->near[k];
            const double iou = ov_prism_iou(&tree->prisms[i], &tree->prisms[other]);

            if (iou > overlap[other]) {
                overlap[other] = iou;
                owner[other] = i;
            }
        }
    }
}

/* Whether the part's name is one that the whole could as well have: a seat that looks like a sofa is part of
 * the sofa around it, but a pillow on it is not. */
static bool share_name(const OvCandidate *part, const OvCandidate *whole)
{
    const int32_t label = ov_candidate_class(part);

    for (size_t k = 0; k < OV_OBJECT_NAMES; k++)
        if (whole->names[k].label == label &&
            whole->names[k].score > ov_tuned.shared_name * whole->names[0].score)
            return true;
    return false;
}

/* Of a part and its whole one stays: the whole, unless it scores far less, as a group of things does. */
static void drop_parts(const Choice *choice)
{
    const OvBoxTree *tree = choice->tree;

    for (size_t i = 0; i < tree->n; i++) {
        const OvCandidate *part = &choice->all[i];
        const double volume = ov_box_volume(&part->box);
        const size_t count = choice->taken[i] ? ov_box_tree_near(choice->near, tree, &tree->prisms[i], 0) : 0;

        for (size_t k = 0; k < count && !part->annotated; k++) {
            const int32_t other = choice->near[k];
            const OvCandidate *whole = &choice->all[other];

            if (!choice->taken[other] || ov_box_volume(&whole->box) <= volume || !share_name(part, whole) ||
                ov_prism_intersection(&tree->prisms[i], &tree->prisms[other]) < ov_tuned.part_volume * volume)
                continue;
            choice->taken[whole->score >= ov_tuned.whole_score * part->score ? i : (size_t)other] = false;
        }
    }
}

/* Its views are its proposal's, or else its best detection. */
static void add_object(OvBoxes *objects, const OvCandidate *object, const OvBoxes *proposals)
{
    const int32_t label = ov_candidate_class(object);
    const size_t row = ov_boxes_add(
        objects, object->box, label >= 0 ? label : ov_names_add(objects->classes, OV_UNNAMED), object->score);
    float *scores = ov_boxes_cells(objects, row, OV_CLASS_SCORES, objects->classes->n, FALSE);
    float *frames = ov_boxes_cells(objects, row, OV_VIEW_FRAMES, OV_BEST_VIEWS, TRUE);
    float *boxes2d = ov_boxes_cells(objects, row, OV_VIEW_BOXES, OV_VIEW_BOXES_WIDTH, FALSE);
    float *views = ov_boxes_cells(objects, row, OV_VIEWS, 1, TRUE);
    const float *its_frames = ov_boxes_column(proposals, OV_VIEW_FRAMES, OV_BEST_VIEWS);
    const float *its_boxes = ov_boxes_column(proposals, OV_VIEW_BOXES, OV_VIEW_BOXES_WIDTH);

    *ov_boxes_cells(objects, row, OV_ID, 1, TRUE) = (float)row;
    for (size_t k = 0; k < OV_OBJECT_NAMES && object->names[k].score > 0; k++)
        scores[object->names[k].label] = object->names[k].score;
    *views = 0;
    if (object->instance != OV_NO_INSTANCE && its_frames && its_boxes) {
        const size_t instance = (size_t)object->instance;

        *views = ov_boxes_column(proposals, OV_VIEWS, 1)[instance];
        memcpy(frames, its_frames + instance * OV_BEST_VIEWS, sizeof(float[OV_BEST_VIEWS]));
        memcpy(boxes2d, its_boxes + instance * OV_VIEW_BOXES_WIDTH, sizeof(float[OV_BEST_VIEWS][4]));
        ov_boxes_share_points(objects, row, proposals, instance);
    } else if (object->label.box.l > 0 && object->label.frame >= 0) {
        *views = (float)MAX(object->label.votes, 1);
        frames[0] = (float)object->label.frame;
        memcpy(boxes2d, object->label.box2d, sizeof object->label.box2d);
    }
}

static OvPoints *read_points(OvScenes *scenes, const char *name, GError **error)
{
    g_autoptr(OvScene) scene =
        ov_scenes_get(scenes, (size_t)ov_names_find(ov_scenes_names(scenes), name), error);

    return scene ? ov_scene_points(scene, scene->n_frames == 1 ? FRAME_POINTS : ROOM_POINTS, FALSE, error)
                 : NULL;
}

/* Objects without points take the scene's that lie in their boxes. */
static gboolean crop_points(OvBoxes *objects, OvScenes *scenes, const char *name, GError **error)
{
    g_autoptr(OvPoints) points = NULL;

    for (size_t row = 0; row < objects->n; row++) {
        size_t count;

        if (ov_boxes_points(&count, objects, row))
            continue;
        if (!points && !(points = read_points(scenes, name, error)))
            return FALSE;
        if (points->n == 0)
            break;
        OvProposal crop = {.score = 1, .xyz = g_new(float, 3 * points->n)};

        crop.n_points = ov_box_select_points(crop.xyz, &objects->box[row], *points->xyz, points->n, 0);
        ov_proposal_thin(&crop, OBJECT_POINTS);
        ov_boxes_set_points(objects, row, crop.xyz, crop.n_points);
        g_free(crop.xyz);
    }
    return TRUE;
}

OvBoxes *ov_objects_of_scene(const char *scene, const GArray *annotation, const OvObjectSources *sources,
                             OvScenes *scenes, GError **error)
{
    g_autoptr(GArray) candidates = ov_list_candidates(scene, annotation, sources);
    const size_t count = candidates->len;
    g_autoptr(OvBoxes) objects = ov_discover_classes_new_boxes(sources->vocab, NULL);
    g_autofree OvBox *boxes = g_new(OvBox, count);
    g_autofree int32_t *near = g_new(int32_t, count);
    g_autofree bool *taken = g_new0(bool, count);

    for (size_t i = 0; i < count; i++)
        boxes[i] = g_array_index(candidates, OvCandidate, i).box;
    g_autoptr(OvBoxTree) tree = ov_box_tree_new(boxes, count);
    const Choice choice = {(OvCandidate *)(void *)candidates->data, tree, near, taken};

    take_distinct(&choice);
    drop_parts(&choice);
    if (sources->options->unlisted)
        ov_names_add(objects->classes, OV_UNNAMED);
    ov_boxes_add_scene(objects, scene);
    for (size_t i = 0; i < count; i++)
        if (taken[i])
            add_object(objects, &choice.all[i], sources->proposals);
    return !scenes || crop_points(objects, scenes, scene, error) ? g_steal_pointer(&objects) : NULL;
}

#include "stages/discover/match/distinct.h"

#include "geom/box_tree.h"
#include "stages/discover/common/constants.h"

typedef struct {
    const OvObjectSources *sources;
    OvCandidate *all; /* (tree->n) */
    OvBoxTree *tree;
    int32_t *near; /* room for the tree's answers */
    bool *taken;
} Choice;

/* A duplicate's names become runners-up, unless the object has none that fits. Then it takes the box too. */
static void absorb(OvCandidate *object, const OvCandidate *same)
{
    const float most = ov_candidate_class(object) < 0 ? FLT_MAX : nextafterf(object->names[0].evidence, 0);

    if (ov_candidate_class(object) < 0 && ov_candidate_class(same) >= 0)
        object->box = same->box;
    for (size_t k = 0; k < OV_OBJECT_NAMES; k++) {
        OvName name = same->names[k];

        name.evidence = MIN(name.evidence, most);
        ov_candidate_add_name(object, name);
    }
    if (object->instance == OV_NO_INSTANCE)
        object->instance = same->instance;
}

/* Whether their classes are of one group, such as seating. */
static bool are_alike(const Choice *choice, const OvCandidate *a, const OvCandidate *b)
{
    const OvClass *classes = choice->sources->vocab->classes;
    const int32_t own = ov_candidate_class(a), other = ov_candidate_class(b);

    return own >= 0 && other >= 0 && classes[own].mid && g_strcmp0(classes[own].mid, classes[other].mid) == 0;
}

/* Boxes of two things can overlap much, as a chair's does with its table's. So up to twice the usual IoU, a
 * candidate that is sure, and of another group of classes, is no duplicate. */
static bool is_duplicate(const Choice *choice, const OvCandidate *weaker, const OvCandidate *object,
                         double iou)
{
    const int32_t own = ov_candidate_class(weaker), other = ov_candidate_class(object);
    const bool unlike =
        own >= 0 && other >= 0 && !ov_candidate_may_be(weaker, other) && !are_alike(choice, weaker, object);

    return iou > (unlike && weaker->score > 2 * ov_tuned.min_object_score ? 2.0 : 1.0) * ov_tuned.object_iou;
}

/* Non-maximum suppression across classes. */
static void take_distinct(const Choice *choice)
{
    const OvBoxTree *tree = choice->tree;
    g_autofree double *overlap = g_new0(double, tree->n); /* with the object that it duplicates most */
    g_autofree size_t *owner = g_new(size_t, tree->n);

    for (size_t i = 0; i < tree->n; i++) {
        const OvCandidate *candidate = &choice->all[i];
        const bool duplicate = !candidate->annotated && overlap[i] > 0;

        if (duplicate)
            absorb(&choice->all[owner[i]], candidate);
        if (duplicate || candidate->score < ov_tuned.min_object_score)
            continue;
        choice->taken[i] = true;
        for (size_t k = 0, count = ov_box_tree_near(choice->near, tree, &tree->prisms[i], 0); k < count;
             k++) {
            const int32_t other = choice->near[k];
            const double iou = ov_prism_iou(&tree->prisms[i], &tree->prisms[other]);

            if (iou > overlap[other] && is_duplicate(choice, &choice->all[other], candidate, iou)) {
                overlap[other] = iou;
                owner[other] = i;
            }
        }
    }
}

static double volume_of(const OvPrism *prism)
{
    return 8 * prism->half_l * prism->half_w * prism->half_h;
}

/* Lists in choice->near the objects that lie in this one, and returns how many there are. */
static size_t list_inside(const Choice *choice, size_t whole)
{
    const OvPrism *prisms = choice->tree->prisms;
    size_t inside = 0;

    for (size_t k = 0, count = ov_box_tree_near(choice->near, choice->tree, &prisms[whole], 0); k < count;
         k++) {
        const int32_t other = choice->near[k];
        const double volume = volume_of(&prisms[other]);

        if (choice->taken[other] && volume < volume_of(&prisms[whole]) &&
            ov_prism_intersection(&prisms[other], &prisms[whole]) >= ov_tuned.part_volume * volume)
            choice->near[inside++] = other;
    }
    return inside;
}

/* A seat that looks like a sofa is a piece of the sofa around it, but a pillow on it is not. */
static bool is_piece(const Choice *choice, const OvCandidate *inner, const OvCandidate *outer)
{
    const OvClassFacts *facts = choice->sources->facts;
    const int32_t own = ov_candidate_class(inner), other = ov_candidate_class(outer);

    return ov_candidate_may_be(outer, own) || ov_candidate_may_be(inner, other) ||
           ov_class_is_kind(facts, own, other) || ov_class_is_kind(facts, other, own);
}

static bool is_part(const Choice *choice, const OvCandidate *inner, const OvCandidate *outer)
{
    return ov_class_is_part(choice->sources->facts, ov_candidate_class(inner), ov_candidate_class(outer));
}

/* A row of chairs is neither a chair nor a bench: two such things in it are likelier than it is, or a piece
 * is far likelier. */
static bool is_group(const Choice *choice, size_t index)
{
    const OvCandidate *outer = &choice->all[index];
    int likelier = 0;

    for (size_t k = 0, count = list_inside(choice, index); k < count; k++) {
        const OvCandidate *inner = &choice->all[choice->near[k]];
        const bool piece = is_piece(choice, inner, outer);

        if (piece || (are_alike(choice, inner, outer) && !is_part(choice, inner, outer)))
            likelier += inner->score > outer->score;
        likelier += piece && ov_scale_odds(inner->score, ov_tuned.whole_odds) > outer->score;
    }
    return likelier >= 2;
}

static void drop_parts(const Choice *choice, size_t index)
{
    const OvCandidate *outer = &choice->all[index];

    for (size_t k = 0, count = list_inside(choice, index); k < count; k++) {
        const OvCandidate *inner = &choice->all[choice->near[k]];

        if (!inner->annotated && (is_piece(choice, inner, outer) || is_part(choice, inner, outer)))
            choice->taken[choice->near[k]] = false;
    }
}

void ov_keep_distinct(GArray *candidates, const OvObjectSources *sources)
{
    const size_t count = candidates->len;
    g_autofree OvBox *boxes = g_new(OvBox, count);
    g_autofree int32_t *near = g_new(int32_t, count);
    g_autofree bool *taken = g_new0(bool, count);
    guint kept = 0;

    for (size_t i = 0; i < count; i++)
        boxes[i] = ov_overlap_box(g_array_index(candidates, OvCandidate, i).box);
    g_autoptr(OvBoxTree) tree = ov_box_tree_new(boxes, count);
    const Choice choice = {sources, (OvCandidate *)(void *)candidates->data, tree, near, taken};

    take_distinct(&choice);
    for (size_t i = 0; i < count; i++)
        taken[i] = taken[i] && (choice.all[i].annotated || !is_group(&choice, i));
    for (size_t i = 0; i < count; i++)
        if (taken[i])
            drop_parts(&choice, i);
    for (size_t i = 0; i < count; i++)
        if (taken[i])
            choice.all[kept++] = choice.all[i];
    g_array_set_size(candidates, kept);
}

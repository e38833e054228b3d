#include "stages/discover/match/candidates.h"

#include "geom/iou.h"
#include "stages/discover/common/classes.h"
#include "stages/discover/common/constants.h"

typedef struct {
    const OvObjectSources *sources;
    size_t first, end; /* the scene's proposals */
    /* Their columns; each may be NULL. */
    const float *views, *crops, *class_scores, *other_score, *background_score;
    int *columns; /* for each class of the vocabulary, its place in class_scores or -1 */
} Proposals;

void ov_candidate_add_name(OvCandidate *candidate, OvName name)
{
    OvName *names = candidate->names;
    size_t k = 0;

    while (k + 1 < OV_OBJECT_NAMES && names[k].score > 0 && names[k].label != name.label)
        k++;
    if (name.score <= names[k].score)
        return;
    for (; k > 0 && names[k - 1].score < name.score; k--)
        names[k] = names[k - 1];
    names[k] = name;
}

int32_t ov_candidate_class(const OvCandidate *candidate)
{
    const OvName best = candidate->names[0];

    return best.score >= ov_tuned.min_name_score ? best.label : -1;
}

static bool is_instance(const Proposals *proposals, size_t row)
{
    return row < proposals->end && proposals->views && proposals->views[row] > 0;
}

static bool has_second_opinion(const Proposals *proposals, ptrdiff_t row)
{
    return row != OV_NO_INSTANCE && proposals->crops && proposals->class_scores && proposals->crops[row] > 0;
}

/* The geometric mean of a pseudo-label's score and SigLIP's probability, so that a name needs both; 0 where
 * SigLIP much prefers a thing that is not on the list. */
static float name_score(const Proposals *proposals, ptrdiff_t row, int32_t label, float label_score)
{
    if (!has_second_opinion(proposals, row) || proposals->columns[label] < 0)
        return label_score;
    const size_t width = proposals->sources->proposals->classes->n;
    const float second =
        CLAMP(proposals->class_scores[(size_t)row * width + (size_t)proposals->columns[label]], 0, 1);

    if (proposals->other_score && second < ov_tuned.name_veto * proposals->other_score[row])
        return 0;
    return sqrtf(second * MAX(label_score, ov_tuned.undetected_score));
}

/* The row of the label's proposal, if that comes from masks. One that the label does not touch is of another
 * file than the labels were made from. */
static ptrdiff_t instance_of(const OvLabel *label, float paired_row, const Proposals *proposals)
{
    const size_t row = proposals->first + (size_t)CLAMP(paired_row, 0, (float)G_MAXINT32);

    return paired_row >= 0 && is_instance(proposals, row) &&
                   ov_box_intersection(&label->box, &proposals->sources->proposals->box[row]) > 0
               ? (ptrdiff_t)row
               : OV_NO_INSTANCE;
}

static void add_label(OvCandidate *candidate, const OvLabel *label, const Proposals *proposals)
{
    const float given = CLAMP(label->score, 0, 1);
    const float chance = proposals->sources->options->raw_scores ? sqrtf(given) : given;
    const OvName name = {label->label, name_score(proposals, candidate->instance, label->label, chance)};

    if (name.score > candidate->names[0].score)
        candidate->label = *label;
    if (name.score >= ov_tuned.min_name_score)
        candidate->score = MAX(candidate->score, chance);
    ov_candidate_add_name(candidate, name);
}

/* Without a list, the question is whether any object is there: its proposal's objectness answers, helped by a
 * name that fits and harmed by looking like a wall or a floor. */
static void score_unlisted(OvCandidate *candidate, const Proposals *proposals)
{
    const ptrdiff_t row = candidate->instance;
    const float background = proposals->background_score ? CLAMP(proposals->background_score[row], 0, 1) : 0;

    for (int32_t label = 0; has_second_opinion(proposals, row) && label < proposals->sources->vocab->n;
         label++)
        ov_candidate_add_name(candidate, (OvName){label, name_score(proposals, row, label, 0)});
    candidate->score =
        ov_scale_odds(CLAMP(proposals->sources->proposals->score[row], 0, 1),
                      expf(ov_tuned.object_name * (candidate->names[0].score - ov_tuned.object_usual_name) -
                           ov_tuned.object_background * background));
}

/* The box of its best name's pseudo-label, which knows the class's size; else its proposal's. */
static void finish(OvCandidate *candidate, const Proposals *proposals, bool has_instances)
{
    const OvObjectSources *sources = proposals->sources;
    const bool unlisted = sources->options->unlisted, paired = candidate->instance != OV_NO_INSTANCE;

    if (paired && unlisted)
        score_unlisted(candidate, proposals);
    else if (!paired && has_instances && unlisted)
        candidate->score = 0;
    else if (proposals->crops && !has_second_opinion(proposals, candidate->instance))
        candidate->score = ov_scale_odds(candidate->score, ov_tuned.unconfirmed_odds);
    const bool labelled =
        candidate->label.box.l > 0 && candidate->label.label == ov_candidate_class(candidate);

    candidate->box = paired && (!labelled || (unlisted && sources->proposals->protocol.seen_extent))
                         ? sources->proposals->box[candidate->instance]
                         : candidate->label.box;
}

static Proposals find_proposals(const char *scene, const OvObjectSources *sources)
{
    const OvBoxes *boxes = sources->proposals;
    g_autofree int *class_map = ov_discover_classes_map(sources->vocab, boxes->classes);
    Proposals proposals = {.sources = sources,
                           .views = ov_boxes_column(boxes, OV_VIEWS, 1),
                           .crops = ov_boxes_column(boxes, OV_CROPS, 1),
                           .class_scores = ov_boxes_column(boxes, OV_CLASS_SCORES, boxes->classes->n),
                           .other_score = ov_boxes_column(boxes, OV_OTHER_SCORE, 1),
                           .background_score = ov_boxes_column(boxes, OV_BACKGROUND_SCORE, 1),
                           .columns = g_new(int, (size_t)sources->vocab->n)};

    ov_boxes_find_scene(&proposals.first, &proposals.end, boxes, scene);
    for (int label = 0; label < sources->vocab->n; label++)
        proposals.columns[label] = -1;
    for (size_t c = 0; c < boxes->classes->n; c++)
        if (class_map[c] >= 0)
            proposals.columns[class_map[c]] = (int)c;
    return proposals;
}

/* The first candidates are one for each of the scene's proposals, in their order. */
static void add_labels(GArray *candidates, const char *scene, const Proposals *proposals)
{
    const OvObjectSources *sources = proposals->sources;
    g_autoptr(GArray) labels = ov_labels_of_scene(sources->labels, scene, sources->class_map);
    const float *paired_rows = ov_boxes_column(sources->labels, "proposal", 1);
    size_t first, end;

    ov_boxes_find_scene(&first, &end, sources->labels, scene);
    for (size_t i = 0; i < labels->len; i++) {
        const OvLabel *label = ov_label_at(labels, i);
        const ptrdiff_t instance = instance_of(label, paired_rows ? paired_rows[first + i] : -1, proposals);
        const size_t place =
            instance == OV_NO_INSTANCE ? candidates->len : (size_t)instance - proposals->first;

        if (label->label < 0)
            continue;
        if (instance == OV_NO_INSTANCE)
            g_array_append_vals(candidates, &(OvCandidate){.instance = OV_NO_INSTANCE}, 1);
        add_label(&g_array_index(candidates, OvCandidate, place), label, proposals);
    }
}

static int best_first(const void *left, const void *right)
{
    const OvCandidate *a = left, *b = right;

    return (a->score < b->score) - (a->score > b->score);
}

GArray *ov_list_candidates(const char *scene, const GArray *annotation, const OvObjectSources *sources)
{
    const Proposals proposals = find_proposals(scene, sources);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(OvCandidate));
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(OvCandidate));
    bool has_instances = false;

    for (size_t row = proposals.first; row < proposals.end; row++) {
        const OvCandidate candidate = {.instance =
                                           is_instance(&proposals, row) ? (ptrdiff_t)row : OV_NO_INSTANCE};

        has_instances |= candidate.instance != OV_NO_INSTANCE;
        g_array_append_val(found, candidate);
    }
    add_labels(found, scene, &proposals);
    for (size_t i = 0; annotation && i < annotation->len; i++) {
        const OvLabel *base = ov_label_at(annotation, i);
        const OvCandidate candidate = {.box = base->box,
                                       .score = 1,
                                       .names = {{base->label, 1}},
                                       .instance = OV_NO_INSTANCE,
                                       .annotated = true};

        if (base->label >= 0)
            g_array_append_val(candidates, candidate);
    }
    for (size_t i = 0; i < found->len; i++) {
        OvCandidate *candidate = &g_array_index(found, OvCandidate, i);

        finish(candidate, &proposals, has_instances);
        if (ov_box_is_valid(&candidate->box))
            g_array_append_val(candidates, *candidate);
    }
    g_array_sort(candidates, best_first);
    g_free(proposals.columns);
    return candidates;
}

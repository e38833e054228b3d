#include "stages/discover/match/candidates.h"

#include "geom/box_tree.h"
#include "stages/discover/common/classes.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/slabs.h"
#include "stages/discover/match/naming.h"

/* Weaker pseudo-labels are most of a file, and change no name. */
static const float LEAST_LABEL_SCORE = 0.03f;

/* One proposal's evidence. All zeros stands for no proposal. */
typedef struct {
    float objectness;     /* 0 unless it comes from masks */
    const float *opinion; /* SigLIP's probability for each of the file's classes; NULL if it did not look */
    float best, other;    /* its highest for any thing, and for a thing that is not in the vocabulary */
    float background;
} Evidence;

typedef struct {
    const OvObjectSources *sources;
    GArray *proposals; /* of OvLabel */
    size_t first;      /* their first row in the file */
    Evidence *evidence;
    int *columns; /* for each class of the vocabulary, its place in an opinion, or -1 */
    bool annotated, has_instances;
} Scene;

OvBox ov_overlap_box(OvBox box)
{
    return ov_box_thickened(box, ov_tuned.pair_thickness_m);
}

void ov_candidate_add_name(OvCandidate *candidate, OvName name)
{
    OvName *names = candidate->names;
    size_t k = 0;

    while (k + 1 < OV_OBJECT_NAMES && names[k].evidence > 0 && names[k].label != name.label)
        k++;
    if (name.evidence <= names[k].evidence)
        return;
    for (; k > 0 && names[k - 1].evidence < name.evidence; k--)
        names[k] = names[k - 1];
    names[k] = name;
}

bool ov_candidate_may_be(const OvCandidate *candidate, int32_t label)
{
    const OvName *names = candidate->names;

    for (size_t k = 0; k < OV_OBJECT_NAMES; k++)
        if (names[k].label == label && names[k].evidence > ov_tuned.close_name * MAX(names[0].evidence, 1))
            return true;
    return false;
}

/* ---- Evidence ---- */

static float cell(const float *column, size_t row)
{
    return column ? CLAMP(column[row], 0, 1) : 0;
}

static void read_evidence(Scene *scene)
{
    const OvBoxes *file = scene->sources->proposals;
    const size_t width = file->classes->n;
    const float *views = ov_boxes_column(file, OV_VIEWS, 1),
                *other = ov_boxes_column(file, OV_OTHER_SCORE, 1);
    const float *crops = ov_has_name_scores(file) ? ov_boxes_column(file, OV_CROPS, 1) : NULL;
    const float *opinions = ov_boxes_column(file, OV_CLASS_SCORES, width);
    const float *background = ov_boxes_column(file, OV_BACKGROUND_SCORE, 1);

    for (size_t i = 0, row = scene->first; i < scene->proposals->len; i++, row++) {
        Evidence *evidence = &scene->evidence[i];

        *evidence = (Evidence){.objectness = cell(views, row) > 0 ? cell(file->score, row) : 0,
                               .opinion = cell(crops, row) > 0 ? opinions + row * width : NULL,
                               .best = cell(other, row),
                               .other = cell(other, row),
                               .background = cell(background, row)};
        for (size_t c = 0; evidence->opinion && c < width; c++)
            evidence->best = MAX(evidence->best, cell(evidence->opinion, c));
        scene->has_instances |= evidence->objectness > 0;
    }
}

static bool has_opinion(const Scene *scene, const Evidence *evidence, int32_t label)
{
    return evidence->opinion && scene->columns[label] >= 0;
}

static float opinion_of(const Scene *scene, const Evidence *evidence, int32_t label)
{
    return has_opinion(scene, evidence, label) ? cell(evidence->opinion, (size_t)scene->columns[label]) : 0;
}

static float chance_of(const Scene *scene, const OvLabel *label)
{
    const float given = label ? CLAMP(label->score, 0, 1) : 0;

    return scene->sources->options->raw_scores ? sqrtf(given) : given;
}

static float prior_of(const Scene *scene, int32_t label)
{
    return ov_class_is_rare(scene->sources->facts, label) ? ov_tuned.rare_name : 1;
}

/* The product of the two models' opinions, each with a floor, so that one alone can name a thing. Where
 * SigLIP did not look, it counts as agreeing faintly. A name is refused where SigLIP much prefers one that is
 * not on the list. `fit`, from 0 to 1, is how well the pseudo-label lies on the candidate. */
static void add_name(OvCandidate *candidate, const Scene *scene, const Evidence *evidence, int32_t label,
                     const OvLabel *found, float fit)
{
    const bool asked = has_opinion(scene, evidence, label);
    const float opinion =
        asked ? opinion_of(scene, evidence, label) : ov_tuned.opinion_floor * chance_of(scene, found);
    const float product =
        (fit * chance_of(scene, found) + ov_tuned.label_floor) * (opinion + ov_tuned.opinion_floor);
    const float weight = prior_of(scene, label) * product / ov_tuned.even_name;
    /* Everything is an "object", which some lists have, so that name gives way to any other that fits. */
    const bool catch_all = g_ascii_strcasecmp(scene->sources->vocab->classes[label].name, OV_UNNAMED) == 0;

    if (!asked || opinion >= ov_tuned.name_veto * evidence->other)
        ov_candidate_add_name(candidate, (OvName){label, catch_all ? MIN(weight, 1) : weight, found});
}

/* ---- Pseudo-labels onto proposals ---- */

/* The IoU of the label and the proposal; 0 if it is of another thing. A proposal may be only the part of a
 * thing that has depth, such as a table's top, if SigLIP gives it the label's name. */
static float overlap(const Scene *scene, const OvLabel *label, size_t index)
{
    const OvLabel *proposal = ov_label_at(scene->proposals, index);
    const Evidence *evidence = &scene->evidence[index];
    const OvBox boxes[] = {ov_overlap_box(label->box), ov_overlap_box(proposal->box)};
    const OvBox seen[] = {ov_overlap_box(label->seen), ov_overlap_box(proposal->seen)};
    const double iou = fmax(ov_box_iou(&boxes[0], &boxes[1]), ov_box_iou(&seen[0], &seen[1]));
    const bool named_part =
        iou > ov_tuned.object_iou / 3 &&
        opinion_of(scene, evidence, label->label) > ov_tuned.close_name * evidence->best &&
        ov_box_intersection(&boxes[0], &boxes[1]) > ov_tuned.part_volume * ov_box_volume(&boxes[1]);

    return iou > ov_tuned.object_iou || named_part ? (float)iou : 0;
}

/* A likely proposal is a thing in its own right, so a label that only grazes it says little of its name: a
 * door's box may well cover a poster beside it. */
static float fit_of(const Evidence *evidence, float iou)
{
    const float share = MIN(iou / (2 * ov_tuned.object_iou), 1);

    return evidence->objectness >= ov_tuned.min_object_score ? share * share : 1;
}

/* Each label goes to the proposal that it overlaps most, likely ones counting up to three times as much.
 * `candidates` starts with one for each proposal. */
static void add_labels(GArray *candidates, const GArray *labels, const Scene *scene)
{
    g_autofree OvBox *boxes = ov_labels_boxes(scene->proposals);
    g_autoptr(OvBoxTree) tree = ov_box_tree_new(boxes, scene->proposals->len);
    g_autofree int32_t *near = g_new(int32_t, tree->n);

    for (size_t i = 0; i < labels->len; i++) {
        const OvLabel *label = ov_label_at(labels, i);
        const OvPrism prism = ov_prism(&label->box);
        size_t place = candidates->len;
        float most = 0, iou = 0;

        if (label->label < 0 || label->score < LEAST_LABEL_SCORE)
            continue;
        for (size_t k = 0, count = ov_box_tree_near(near, tree, &prism, ov_tuned.pair_thickness_m); k < count;
             k++) {
            const float own = overlap(scene, label, (size_t)near[k]);
            const float value = own * (1 + 2 * scene->evidence[near[k]].objectness);

            if (value > most || (value == most && value > 0 && (size_t)near[k] < place)) {
                most = value;
                iou = own;
                place = (size_t)near[k];
            }
        }
        const Evidence *evidence = most > 0 ? &scene->evidence[place] : &(Evidence){0};

        if (most == 0)
            g_array_set_size(candidates, candidates->len + 1);
        add_name(&g_array_index(candidates, OvCandidate, place), scene, evidence, label->label, label,
                 fit_of(evidence, iou));
    }
}

/* ---- Scores and boxes ---- */

/* The chance that any of its pseudo-labels is right. Look-alike names split their score. */
static float any_label(const Scene *scene, const OvCandidate *candidate)
{
    float none = 1;

    for (const OvName *name = candidate->names; name < candidate->names + OV_OBJECT_NAMES; name++)
        none *= 1 - ov_scale_odds(chance_of(scene, name->found), prior_of(scene, name->label));
    return 1 - none;
}

/* Either source can vouch for an object: 1 - (1 - objectness) (1 - any_label^power). Where there are masks, a
 * real object that they missed is rare, so its pseudo-labels must be surer. */
static float existence(const Scene *scene, const OvCandidate *candidate, const Evidence *evidence)
{
    const float power = scene->has_instances ? ov_tuned.label_power : 1;
    const float background = ov_candidate_class(candidate) < 0 ? evidence->background : 0;

    return 1 - (1 - evidence->objectness * (1 - background)) * (1 - powf(any_label(scene, candidate), power));
}

/* Its name's pseudo-label knows the class's size, which an amodal box needs. Where boxes cover what was
 * seen, the proposal has the surer faces, but may lack a part: it grows half way to the pseudo-label. */
static OvBox choose_box(const Scene *scene, const OvCandidate *candidate, size_t index)
{
    const OvProtocol *shape = &scene->sources->labels->protocol;
    const OvLabel *found = ov_candidate_class(candidate) >= 0 ? candidate->names[0].found : NULL;
    const OvLabel *proposal = ov_label_at(scene->proposals, index);
    const bool seen_of_amodal = shape->seen_extent && !scene->sources->proposals->protocol.seen_extent;
    const OvBox own = seen_of_amodal ? proposal->seen : proposal->box;
    const OvBox box = shape->axis_aligned ? ov_box_aligned(&own) : own;

    if (!found)
        return box;
    if (!shape->seen_extent || scene->evidence[index].objectness < ov_tuned.min_object_score)
        return found->box;
    const OvBox both = ov_box_joined(&box, &found->box), grown = ov_box_between(&box, &both, 0.5f);

    return ov_box_is_valid(&grown) ? grown : box;
}

static void finish_proposal(OvCandidate *candidate, const Scene *scene, size_t index)
{
    const Evidence *evidence = &scene->evidence[index];
    const OvVocab *vocab = scene->sources->vocab;

    /* The annotation has every object of a base class. */
    for (int32_t label = 0; evidence->opinion && label < vocab->n; label++)
        if (!(scene->annotated && vocab->classes[label].base))
            add_name(candidate, scene, evidence, label, NULL, 0);
    candidate->instance = evidence->objectness > 0 ? (ptrdiff_t)(scene->first + index) : OV_NO_INSTANCE;
    candidate->score = existence(scene, candidate, evidence);
    candidate->box = choose_box(scene, candidate, index);
}

static void finish_label(OvCandidate *candidate, const Scene *scene)
{
    candidate->instance = OV_NO_INSTANCE;
    candidate->score = existence(scene, candidate, &(Evidence){0});
    candidate->box = candidate->names[0].found->box;
}

static void add_annotation(GArray *candidates, const GArray *annotation)
{
    for (size_t i = 0; i < annotation->len; i++) {
        const OvLabel *base = ov_label_at(annotation, i);
        const OvCandidate candidate = {.box = base->box,
                                       .score = 1,
                                       .names = {{base->label, FLT_MAX, NULL}},
                                       .instance = OV_NO_INSTANCE,
                                       .annotated = true};

        if (base->label >= 0)
            g_array_append_val(candidates, candidate);
    }
}

static int best_first(const void *left, const void *right)
{
    const OvCandidate *a = left, *b = right;

    return a->annotated != b->annotated ? b->annotated - a->annotated
                                        : (a->score < b->score) - (a->score > b->score);
}

static int *find_columns(const OvVocab *vocab, const OvNames *classes)
{
    g_autofree int *class_map = ov_discover_classes_map(vocab, classes);
    int *columns = g_new(int, (size_t)vocab->n);

    for (int label = 0; label < vocab->n; label++)
        columns[label] = -1;
    for (size_t c = 0; c < classes->n; c++)
        if (class_map[c] >= 0)
            columns[class_map[c]] = (int)c;
    return columns;
}

GArray *ov_list_candidates(const char *name, const GArray *labels, const GArray *annotation,
                           const OvObjectSources *sources)
{
    g_autoptr(GArray) proposals = ov_labels_of_scene(sources->proposals, name, NULL);
    g_autofree Evidence *evidence = g_new0(Evidence, proposals->len);
    g_autofree int *columns = find_columns(sources->vocab, sources->proposals->classes);
    GArray *candidates = g_array_new(FALSE, TRUE, sizeof(OvCandidate));
    Scene scene = {sources, proposals, .evidence = evidence, .columns = columns,
                   .annotated = annotation != NULL};
    size_t end;

    ov_boxes_find_scene(&scene.first, &end, sources->proposals, name);
    read_evidence(&scene);
    add_labels(g_array_set_size(candidates, proposals->len), labels, &scene);
    for (size_t i = 0; i < candidates->len; i++) {
        if (i < proposals->len)
            finish_proposal(&g_array_index(candidates, OvCandidate, i), &scene, i);
        else
            finish_label(&g_array_index(candidates, OvCandidate, i), &scene);
    }
    if (annotation)
        add_annotation(candidates, annotation);
    g_array_sort(candidates, best_first);
    return candidates;
}

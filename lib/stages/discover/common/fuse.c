#include "stages/discover/common/fuse.h"

#include "geom/box_tree.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/slabs.h"

#include <math.h>
#include <stdlib.h>

static const float WHOLE_QUANTILE = 0.5f;
static const float LEAST_CHANCE = 1e-6f;
static const float MOST_CHANCE = 0.999f;

typedef struct {
    OvPrism prism;
    double volume;
} Solid;

/* One lifted box of a class, as it is grouped. */
typedef struct {
    Solid exact, thick;
    int32_t frame;
    GArray *group;    /* of OvLabel: that of the better box that it overlaps most, or NULL */
    double group_iou; /* with that box */
} View;

typedef struct {
    float place, weight;
} Vote;

static Solid solid(OvBox box, float thickness)
{
    box = ov_box_thickened(box, thickness);
    return (Solid){ov_prism(&box), ov_box_volume(&box)};
}

/* Their IoU if they show one object, and otherwise 0. */
static double agreement(const View *first, const View *second)
{
    const bool two_frames = first->frame != second->frame;
    const Solid *a = two_frames ? &first->thick : &first->exact,
                *b = two_frames ? &second->thick : &second->exact;
    const double shared = ov_prism_intersection(&a->prism, &b->prism);
    const double iou = shared / (a->volume + b->volume - shared);

    if (!two_frames)
        return iou > ov_tuned.nms_iou ? iou : 0;
    return iou > ov_tuned.fuse_iou || shared > ov_tuned.fuse_containment * MIN(a->volume, b->volume) ? iou
                                                                                                     : 0;
}

static OvBoxTree *tree_of(const OvLabel *labels, size_t count)
{
    g_autofree OvBox *boxes = g_new(OvBox, count);

    for (size_t i = 0; i < count; i++)
        boxes[i] = ov_box_thickened(labels[i].box, ov_tuned.fuse_thickness_m);
    return ov_box_tree_new(boxes, count);
}

static int by_place(const void *left, const void *right)
{
    const Vote *a = left, *b = right;

    return (a->place > b->place) - (a->place < b->place);
}

/* The weighted mean of the votes in a band around a quantile. */
static float consensus(Vote *votes, size_t count, float quantile)
{
    float total = 0, below = 0, sum = 0, weight = 0;

    qsort(votes, count, sizeof *votes, by_place);
    for (size_t i = 0; i < count; i++)
        total += votes[i].weight;
    for (size_t i = 0; i < count; i++) {
        const float from = MAX(below, (quantile - ov_tuned.fuse_quantile_band) * total);
        const float to = MIN(below + votes[i].weight, (quantile + ov_tuned.fuse_quantile_band) * total);

        sum += MAX(to - from, 0) * votes[i].place;
        weight += MAX(to - from, 0);
        below += votes[i].weight;
    }
    return sum / weight;
}

static float weight_of(const OvLabel *label)
{
    const float chance = CLAMP(label->score, LEAST_CHANCE, MOST_CHANCE);

    return powf(chance / (1 - chance), label->masked > 0 ? ov_tuned.view_weight_power : ov_tuned.vote_power);
}

static const OvBox *box_of(const GArray *members, size_t index, bool seen)
{
    return seen ? &ov_label_at(members, index)->seen : &ov_label_at(members, index)->box;
}

static OvBox consensus_box(const GArray *members, bool seen, float quantile)
{
    const OvBox *leader = box_of(members, 0, seen);
    const float origin[3] = {leader->x, leader->y, leader->z};
    g_autofree OvSlabs *slabs = g_new(OvSlabs, members->len);
    g_autofree Vote *votes = g_new(Vote, members->len);
    OvSlabs agreed;

    for (size_t i = 0; i < members->len; i++)
        slabs[i] = ov_slabs_of_box(box_of(members, i, seen), leader->yaw, origin);
    for (int face = 0; face < 6; face++) {
        const int axis = face / 2;
        const bool high = face % 2;

        for (size_t i = 0; i < members->len; i++)
            votes[i] =
                (Vote){high ? slabs[i].high[axis] : slabs[i].low[axis], weight_of(ov_label_at(members, i))};
        (high ? agreed.high : agreed.low)[axis] =
            consensus(votes, members->len, high ? quantile : 1 - quantile);
    }
    return ov_box_of_slabs(&agreed, leader->yaw, origin);
}

static OvLabel fuse_group(const GArray *members, bool seen_extent)
{
    OvLabel fused = *ov_label_at(members, 0);
    float all = 0, truncated = 0;

    if (members->len == 1)
        return fused;
    g_autoptr(GHashTable) frames = g_hash_table_new(NULL, NULL);

    fused.votes = 0;
    for (size_t i = 0; i < members->len; i++) {
        const OvLabel *member = ov_label_at(members, i);

        fused.votes += member->frame < 0 || g_hash_table_add(frames, GINT_TO_POINTER(member->frame));
        all += weight_of(member);
        truncated += member->truncated ? weight_of(member) : 0;
    }
    fused.truncated = truncated > ov_tuned.truncated_share * all;
    fused.score = ov_scale_odds(fused.score, powf(all / weight_of(&fused), ov_tuned.vote_power));
    const float quantile = fused.masked > 0 ? ov_tuned.fuse_masked_quantile : ov_tuned.fuse_seen_quantile;
    const float outer = quantile + (1 - quantile) * truncated / all;

    fused.seen = consensus_box(members, true, outer);
    fused.box = fused.lifted = consensus_box(members, false, seen_extent ? outer : WHOLE_QUANTILE);
    return fused;
}

/* Whether both are parts of one object, of which `label` is the better. */
static bool is_part(const OvLabel *part, const OvLabel *label)
{
    if (!label->truncated || !part->truncated || label->frame == part->frame || part->score == OV_DROPPED ||
        weight_of(part) < ov_tuned.part_weight_ratio * weight_of(label))
        return false;
    const Solid a = solid(label->box, ov_tuned.fuse_thickness_m),
                b = solid(part->box, ov_tuned.fuse_thickness_m);
    const double shared = ov_prism_intersection(&a.prism, &b.prism);
    const OvBox joint = ov_box_joined(&label->box, &part->box);

    return shared > ov_tuned.part_containment * MIN(a.volume, b.volume) &&
           a.volume + b.volume - shared >=
               ov_tuned.part_fill * solid(joint, ov_tuned.fuse_thickness_m).volume;
}

/* Grows a label by the best of the worse ones that is a part of it, if there is one. */
static bool absorb_next(GArray *labels, size_t index, const OvBoxTree *tree, int32_t *near)
{
    OvLabel *label = ov_label_at(labels, index);
    const Solid whole = solid(label->box, ov_tuned.fuse_thickness_m);
    const size_t count = ov_box_tree_near(near, tree, &whole.prism, 0);
    size_t best = labels->len;

    for (size_t k = 0; k < count; k++)
        if ((size_t)near[k] > index && (size_t)near[k] < best &&
            is_part(ov_label_at(labels, (size_t)near[k]), label))
            best = (size_t)near[k];
    if (best == labels->len)
        return false;
    OvLabel *part = ov_label_at(labels, best);

    label->box = label->lifted = ov_box_joined(&label->box, &part->box);
    label->seen = ov_box_joined(&label->seen, &part->seen);
    label->votes += part->votes;
    part->score = OV_DROPPED;
    return true;
}

/* A curtain or a wall of shelves fits in no one image. The labels are of one class. */
static void join_parts(GArray *labels)
{
    ov_labels_sort(labels);
    g_autoptr(OvBoxTree) tree = tree_of(ov_label_at(labels, 0), labels->len);
    g_autofree int32_t *near = g_new(int32_t, labels->len);

    for (size_t i = 0; i < labels->len; i++)
        while (ov_label_at(labels, i)->score != OV_DROPPED && absorb_next(labels, i, tree, near))
            continue;
    ov_labels_sweep(labels);
}

/* `lifted` are of one class, best first. Each leads a group, unless it shows a better leader's object. */
static void fuse_class(GArray *fused, const OvLabel *lifted, size_t count, bool seen_extent)
{
    g_autoptr(OvBoxTree) tree = tree_of(lifted, count);
    g_autofree int32_t *near = g_new(int32_t, count);
    g_autofree View *views = g_new(View, count);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GArray) objects = ov_labels_new();

    for (size_t i = 0; i < count; i++)
        views[i] = (View){solid(lifted[i].box, 0), solid(lifted[i].box, ov_tuned.fuse_thickness_m),
                          .frame = lifted[i].frame};
    for (size_t i = 0; i < count; i++) {
        const size_t neighbours = views[i].group ? 0 : ov_box_tree_near(near, tree, &views[i].thick.prism, 0);

        if (!views[i].group)
            g_ptr_array_add(groups, views[i].group = ov_labels_new());
        g_array_append_val(views[i].group, lifted[i]);
        for (size_t k = 0; k < neighbours; k++) {
            View *other = &views[near[k]];
            const double iou = (size_t)near[k] > i ? agreement(&views[i], other) : 0;

            if (iou > other->group_iou) {
                other->group = views[i].group;
                other->group_iou = iou;
            }
        }
    }
    for (size_t g = 0; g < groups->len; g++) {
        const OvLabel object = fuse_group(groups->pdata[g], seen_extent);

        g_array_append_val(objects, object);
    }
    join_parts(objects);
    g_array_append_vals(fused, objects->data, objects->len);
}

static int by_class(const void *left, const void *right)
{
    return ((const OvLabel *)left)->label - ((const OvLabel *)right)->label;
}

void ov_fuse_views(GArray *labels, bool seen_extent)
{
    g_autoptr(GArray) views = g_array_copy(labels);

    ov_labels_sort(views);
    g_array_sort(views, by_class);
    g_array_set_size(labels, 0);
    for (size_t first = 0, end = 0; first < views->len; first = end) {
        while (end < views->len && by_class(ov_label_at(views, end), ov_label_at(views, first)) == 0)
            end++;
        fuse_class(labels, ov_label_at(views, first), end - first, seen_extent);
    }
}

gboolean ov_demote_runner_ups(GArray *labels, GError **error)
{
    g_autoptr(GArray) winners = g_array_copy(labels);

    /* An object may have hundreds of names, and comparing each with each would take too long. */
    ov_labels_suppress(winners, ov_tuned.nms_iou, false);
    g_autoptr(GArray) overlaps = ov_labels_overlaps(labels, winners, ov_tuned.nms_iou, error);
    g_autofree float *best = g_new0(float, labels->len);

    if (!overlaps)
        return FALSE;
    for (size_t k = 0; k < overlaps->len; k++) {
        const OvOverlap *overlap = &g_array_index(overlaps, OvOverlap, k);

        best[overlap->a] = MAX(best[overlap->a], ov_label_at(winners, (size_t)overlap->b)->score);
    }
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);

        if (label->score > 0 && best[i] > label->score)
            label->score *= powf(label->score / best[i], ov_tuned.runner_up_power);
    }
    return TRUE;
}

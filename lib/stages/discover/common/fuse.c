#include "stages/discover/common/fuse.h"

#include "geom/iou.h"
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

typedef struct {
    Solid exact, thick; /* the leader's box */
    int32_t frame;
    GArray *members; /* of OvLabel, best first */
} Group;

typedef struct {
    float place, weight;
} Vote;

static Solid solid(OvBox box, float thickness)
{
    box = ov_box_thickened(box, thickness);
    return (Solid){ov_prism(&box), ov_box_volume(&box)};
}

/* The group that overlaps `own` most, among those that are the same object; NULL if there is none. */
static Group *find_group(const GArray *groups, const Group *own)
{
    Group *best = NULL;
    double most = 0;

    for (size_t g = 0; g < groups->len; g++) {
        Group *group = &g_array_index(groups, Group, g);
        const bool other_view = own->frame != group->frame;
        const Solid *a = other_view ? &group->thick : &group->exact,
                    *b = other_view ? &own->thick : &own->exact;
        const double shared = ov_prism_intersection(&a->prism, &b->prism);
        const double iou = shared / (a->volume + b->volume - shared);

        if (iou > most && (iou > ov_tuned.fuse_iou ||
                           (other_view && shared > ov_tuned.fuse_containment * MIN(a->volume, b->volume)))) {
            most = iou;
            best = group;
        }
    }
    return best;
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

    return powf(chance / (1 - chance), ov_tuned.view_weight_power);
}

static OvBox consensus_box(const GArray *members, float quantile)
{
    const OvBox *leader = &ov_label_at(members, 0)->box;
    const float origin[3] = {leader->x, leader->y, leader->z};
    g_autofree OvSlabs *slabs = g_new(OvSlabs, members->len);
    g_autofree Vote *votes = g_new(Vote, members->len);
    OvSlabs agreed;

    for (size_t i = 0; i < members->len; i++)
        slabs[i] = ov_slabs_of_box(&ov_label_at(members, i)->box, leader->yaw, origin);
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
    fused.box = fused.lifted =
        consensus_box(members, seen_extent ? ov_tuned.fuse_seen_quantile +
                                                 (1 - ov_tuned.fuse_seen_quantile) * truncated / all
                                           : WHOLE_QUANTILE);
    return fused;
}

/* If the two are parts of one object, grows the first, which is the better, to hold both. */
static bool absorb(OvLabel *label, const OvLabel *part)
{
    if (!label->truncated || !part->truncated || label->frame == part->frame || part->score == OV_DROPPED ||
        weight_of(part) < ov_tuned.part_weight_ratio * weight_of(label))
        return false;
    const Solid a = solid(label->box, ov_tuned.fuse_thickness_m),
                b = solid(part->box, ov_tuned.fuse_thickness_m);
    const double shared = ov_prism_intersection(&a.prism, &b.prism);
    const float origin[3] = {label->box.x, label->box.y, label->box.z}, yaw = label->box.yaw;
    const OvSlabs other = ov_slabs_of_box(&part->box, yaw, origin);
    OvSlabs both = ov_slabs_of_box(&label->box, yaw, origin);

    for (int k = 0; k < 3; k++) {
        both.low[k] = MIN(both.low[k], other.low[k]);
        both.high[k] = MAX(both.high[k], other.high[k]);
    }
    const OvBox joint = ov_box_of_slabs(&both, yaw, origin);

    if (shared <= ov_tuned.part_containment * MIN(a.volume, b.volume) ||
        a.volume + b.volume - shared < ov_tuned.part_fill * solid(joint, ov_tuned.fuse_thickness_m).volume)
        return false;
    label->box = label->lifted = joint;
    label->votes += part->votes;
    return true;
}

/* A curtain or a wall of shelves fits in no one image. The labels are of one class. */
static void join_parts(GArray *labels)
{
    ov_labels_sort(labels);
    for (size_t i = 0; i < labels->len; i++) {
        for (size_t j = i + 1; j < labels->len && ov_label_at(labels, i)->score != OV_DROPPED; j++) {
            if (absorb(ov_label_at(labels, i), ov_label_at(labels, j))) {
                ov_label_at(labels, j)->score = OV_DROPPED;
                j = i;
            }
        }
    }
    ov_labels_sweep(labels);
}

/* `views` are of one class, best first. */
static void fuse_class(GArray *fused, const OvLabel *views, size_t count, bool seen_extent)
{
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(Group));
    g_autoptr(GArray) objects = ov_labels_new();

    for (const OvLabel *view = views; view < views + count; view++) {
        Group own = {solid(view->box, 0), solid(view->box, ov_tuned.fuse_thickness_m), view->frame, NULL};
        const Group *group = find_group(groups, &own);

        if (!group) {
            own.members = ov_labels_new();
            g_array_append_val(groups, own);
        }
        g_array_append_vals(group ? group->members : own.members, view, 1);
    }
    for (size_t g = 0; g < groups->len; g++) {
        g_autoptr(GArray) members = g_array_index(groups, Group, g).members;
        const OvLabel object = fuse_group(members, seen_extent);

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
    ov_labels_suppress(winners, ov_tuned.same_object_iou, false);
    g_autoptr(GArray) overlaps = ov_labels_overlaps(labels, winners, ov_tuned.same_object_iou, error);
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

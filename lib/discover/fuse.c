#include "discover/fuse.h"

#include "discover/slabs.h"
#include "geom/iou.h"

#include <math.h>
#include <stdlib.h>

/* Boxes are grown by this before they are compared, so that thin ones meet despite errors of pose. */
static const float SLACK_M = 0.04f;
static const float SAME_IOU = 0.3f;
/* Another frame may show only part of an object: this share of the smaller box in the larger is enough. */
static const float SAME_SHARE = 0.6f;
/* Each view sees only part of the scanned extent, so its faces lie towards the outside of the views'. */
static const float SEEN_QUANTILE = 0.75f;
static const float WHOLE_QUANTILE = 0.5f;
static const float QUANTILE_BAND = 0.2f;
static const float VOTE_POWER = 0.5f;
static const float RIVAL_IOU = 0.3f;
static const float RIVAL_POWER = 0.5f;
static const float PART_SHARE = 0.6f;
static const float PART_POWER = 1;

typedef struct {
    OvPrism prism; /* of the leader, grown */
    double volume;
    int32_t frame;
    GArray *members; /* of OvLabel, best first */
} Group;

typedef struct {
    float place, weight;
} Vote;

static OvBox grown(OvBox box)
{
    box.l += 2 * SLACK_M;
    box.w += 2 * SLACK_M;
    box.h += 2 * SLACK_M;
    return box;
}

/* The group that the label overlaps most, among those that are the same object; NULL if there is none. */
static Group *find_group(const GArray *groups, const Group *own)
{
    Group *best = NULL;
    double most = 0;

    for (size_t g = 0; g < groups->len; g++) {
        Group *group = &g_array_index(groups, Group, g);
        const double shared = ov_prism_intersection(&group->prism, &own->prism);
        const double iou = shared / (group->volume + own->volume - shared);
        const bool other_view = own->frame != group->frame;

        if (iou > most &&
            (iou > SAME_IOU || (other_view && shared > SAME_SHARE * MIN(group->volume, own->volume)))) {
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
        const float from = MAX(below, (quantile - QUANTILE_BAND) * total);
        const float to = MIN(below + votes[i].weight, (quantile + QUANTILE_BAND) * total);

        sum += MAX(to - from, 0) * votes[i].place;
        weight += MAX(to - from, 0);
        below += votes[i].weight;
    }
    return sum / weight;
}

static OvBox consensus_box(const GArray *members, float quantile)
{
    const OvBox *leader = &ov_label_at(members, 0)->box;
    const float origin[3] = {leader->x, leader->y, leader->z}, least_weight = 1e-6f;
    g_autofree OvSlabs *slabs = g_new(OvSlabs, members->len);
    g_autofree Vote *votes = g_new(Vote, members->len);
    OvSlabs agreed;

    for (size_t i = 0; i < members->len; i++)
        slabs[i] = ov_slabs_of_box(&ov_label_at(members, i)->box, leader->yaw, origin);
    for (int face = 0; face < 6; face++) {
        const int axis = face / 2;
        const bool high = face % 2;

        for (size_t i = 0; i < members->len; i++)
            votes[i] = (Vote){high ? slabs[i].high[axis] : slabs[i].low[axis],
                              CLAMP(ov_label_at(members, i)->score, least_weight, 1)};
        (high ? agreed.high : agreed.low)[axis] =
            consensus(votes, members->len, high ? quantile : 1 - quantile);
    }
    return ov_box_of_slabs(&agreed, leader->yaw, origin);
}

static OvLabel fuse_group(const GArray *members, bool seen_extent)
{
    g_autoptr(GHashTable) frames = g_hash_table_new(NULL, NULL);
    OvLabel fused = *ov_label_at(members, 0);
    float sum = 0;

    if (members->len == 1)
        return fused;
    /* A frame votes once, with its best box. */
    fused.votes = 0;
    for (size_t i = 0; i < members->len; i++) {
        const OvLabel *member = ov_label_at(members, i);

        if (member->frame < 0 || g_hash_table_add(frames, GINT_TO_POINTER(member->frame))) {
            fused.votes++;
            sum += member->score;
        }
    }
    if (fused.score > 0 && fused.score < 1)
        fused.score = ov_scale_odds(fused.score, powf(sum / fused.score, VOTE_POWER));
    fused.box = fused.lifted = consensus_box(members, seen_extent ? SEEN_QUANTILE : WHOLE_QUANTILE);
    return fused;
}

static int by_class(const void *left, const void *right)
{
    return ((const OvLabel *)left)->label - ((const OvLabel *)right)->label;
}

/* Fuses the class that starts at `first` into `fused`, and returns where the next class starts. */
static size_t fuse_class(GArray *fused, const GArray *labels, size_t first, bool seen_extent)
{
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(Group));
    size_t i = first;

    for (; i < labels->len && ov_label_at(labels, i)->label == ov_label_at(labels, first)->label; i++) {
        const OvLabel *label = ov_label_at(labels, i);
        const OvBox box = grown(label->box);
        Group own = {ov_prism(&box), ov_box_volume(&box), label->frame, NULL};
        const Group *group = find_group(groups, &own);

        if (!group) {
            own.members = ov_labels_new();
            g_array_append_val(groups, own);
        }
        g_array_append_vals(group ? group->members : own.members, label, 1);
    }
    for (size_t g = 0; g < groups->len; g++) {
        g_autoptr(GArray) members = g_array_index(groups, Group, g).members;
        const OvLabel label = fuse_group(members, seen_extent);

        g_array_append_val(fused, label);
    }
    return i;
}

void ov_fuse_views(GArray *labels, bool seen_extent)
{
    g_autoptr(GArray) views = g_array_copy(labels);

    ov_labels_sort(views);
    g_array_sort(views, by_class);
    g_array_set_size(labels, 0);
    for (size_t first = 0; first < views->len;)
        first = fuse_class(labels, views, first, seen_extent);
}

void ov_settle_names(GArray *labels)
{
    g_autoptr(GArray) overlaps = ov_labels_overlaps(labels, labels, 0);
    g_autofree float *rival = g_new0(float, labels->len), *whole = g_new0(float, labels->len);

    for (size_t k = 0; k < overlaps->len; k++) {
        const OvOverlap *overlap = &g_array_index(overlaps, OvOverlap, k);
        const OvLabel *a = ov_label_at(labels, (size_t)overlap->a),
                      *b = ov_label_at(labels, (size_t)overlap->b);
        const double volume_a = ov_box_volume(&a->box), volume_b = ov_box_volume(&b->box);
        const double shared = overlap->iou * (volume_a + volume_b) / (1 + overlap->iou);

        if (b->score <= a->score)
            continue;
        if (a->label != b->label && overlap->iou > RIVAL_IOU)
            rival[overlap->a] = MAX(rival[overlap->a], b->score);
        if (a->label == b->label && shared > PART_SHARE * MIN(volume_a, volume_b))
            whole[overlap->a] = MAX(whole[overlap->a], b->score);
    }
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);
        const float own = label->score;

        if (own > 0 && rival[i] > 0)
            label->score *= powf(own / rival[i], RIVAL_POWER);
        if (own > 0 && whole[i] > 0)
            label->score *= powf(own / (own + whole[i]), PART_POWER);
    }
}

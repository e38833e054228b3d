/* Each instance grows from the best fragment that is still free. Two steps alternate until it stops growing:
 * every frame offers the fragment that best matches the instance's points, and those members vote on the
 * points. A match is judged only on points that both sides could see, so that a partial view matches the
 * whole and a long table grows end to end, while a frame that shows two chairs apart keeps them apart. */
#include "stages/discover/propose/consensus.h"

#include "geom/nms.h"
#include "geom/voxel.h"
#include "stages/discover/common/constants.h"

#include <math.h>
#include <string.h>

/* Overlaps are estimated from at most this many points of a set. */
enum { SAMPLES = 200, MIN_SHARED = 3, MAX_ROUNDS = 50 };

/* For each point, the lists that hold it. */
typedef struct {
    size_t *offsets; /* (points + 1) */
    int32_t *lists;
} Index;

/* Counts by number, which are cleared in time proportional to their use. */
typedef struct {
    float *count;
    GArray *used; /* of int32_t */
} Tally;

typedef struct {
    const OvFragments *all;
    Index frames_of, fragments_of;
    bool *taken;    /* by fragment */
    Tally weights;  /* by keyframe: the weight of its member's votes, 0 without one */
    Tally votes;    /* by point */
    Tally inside;   /* by point: 1 in the instance */
    Tally shown;    /* by keyframe: sampled points of the instance that it shows */
    Tally held;     /* by fragment: those that it holds */
    Tally best_iou; /* by keyframe */
    int32_t *best;  /* by keyframe: the fragment with that IoU */
} Grouper;

static const GArray *list_at(const OvFragments *all, bool by_frame, size_t list)
{
    return by_frame ? ov_keyframe_at(all, (int32_t)list)->visible
                    : ov_fragment_at(all, (int32_t)list)->points;
}

static Index index_points(const OvFragments *all, bool by_frame)
{
    const size_t lists = by_frame ? all->keyframes->len : all->fragments->len, points = all->cloud->points->n;
    Index index = {.offsets = g_new0(size_t, points + 2)};

    for (size_t list = 0; list < lists; list++) {
        const GArray *held = list_at(all, by_frame, list);

        for (size_t i = 0; i < held->len; i++)
            index.offsets[ov_numbers(held)[i] + 2]++;
    }
    for (size_t p = 0; p < points; p++)
        index.offsets[p + 2] += index.offsets[p + 1];
    index.lists = g_new(int32_t, index.offsets[points + 1]);
    for (size_t list = 0; list < lists; list++) {
        const GArray *held = list_at(all, by_frame, list);

        for (size_t i = 0; i < held->len; i++)
            index.lists[index.offsets[ov_numbers(held)[i] + 1]++] = (int32_t)list;
    }
    return index;
}

static GArray *new_numbers(void)
{
    return g_array_new(FALSE, FALSE, sizeof(int32_t));
}

static Tally new_tally(size_t size)
{
    return (Tally){g_new0(float, size), new_numbers()};
}

/* amount > 0 */
static void tally_add(Tally *tally, int32_t number, float amount)
{
    if (tally->count[number] == 0)
        g_array_append_val(tally->used, number);
    tally->count[number] += amount;
}

static void tally_reset(Tally *tally)
{
    for (size_t i = 0; i < tally->used->len; i++)
        tally->count[ov_numbers(tally->used)[i]] = 0;
    g_array_set_size(tally->used, 0);
}

/* The summed weight of the members whose frames show the point. */
static float possible_votes(const Grouper *grouper, int32_t point)
{
    const Index *index = &grouper->frames_of;
    float sum = 0;

    for (size_t k = index->offsets[point]; k < index->offsets[point + 1]; k++)
        sum += grouper->weights.count[index->lists[k]];
    return sum;
}

/* Keeps the clusters with nearly the most votes, so that one wrong mask cannot tie on a distant thing. */
static void keep_main_cluster(const Grouper *grouper, GArray *points)
{
    const size_t count = points->len;
    int32_t *numbers = ov_numbers(points);
    g_autofree float *xyz = g_new(float, 3 * count), *votes = g_new0(float, count);
    g_autofree int32_t *cluster = g_new(int32_t, count);
    float most = 0;
    guint kept = 0;

    for (size_t i = 0; i < count; i++)
        memcpy(xyz + 3 * i, grouper->all->cloud->points->xyz[numbers[i]], 3 * sizeof *xyz);
    ov_cluster_points(xyz, count, 2 * ov_tuned.fine_cluster_m, cluster);
    for (size_t i = 0; i < count; i++) {
        votes[cluster[i]] += grouper->votes.count[numbers[i]];
        most = MAX(most, votes[cluster[i]]);
    }
    for (size_t i = 0; i < count; i++)
        if (votes[cluster[i]] >= ov_tuned.cluster_share * most)
            numbers[kept++] = numbers[i];
    g_array_set_size(points, kept);
}

static void vote_on_points(Grouper *grouper, OvInstance *instance)
{
    tally_reset(&grouper->weights);
    tally_reset(&grouper->votes);
    tally_reset(&grouper->inside);
    for (size_t m = 0; m < instance->members->len; m++) {
        const OvFragment *member = ov_fragment_at(grouper->all, ov_numbers(instance->members)[m]);

        tally_add(&grouper->weights, member->keyframe, member->weight);
        for (size_t i = 0; i < member->points->len; i++)
            tally_add(&grouper->votes, ov_numbers(member->points)[i], member->weight);
    }
    g_array_set_size(instance->points, 0);
    for (size_t i = 0; i < grouper->votes.used->len; i++) {
        const int32_t point = ov_numbers(grouper->votes.used)[i];

        if (grouper->votes.count[point] >= ov_tuned.vote_share * possible_votes(grouper, point))
            g_array_append_val(instance->points, point);
    }
    if (instance->members->len > 1)
        keep_main_cluster(grouper, instance->points);
    for (size_t i = 0; i < instance->points->len; i++)
        tally_add(&grouper->inside, ov_numbers(instance->points)[i], 1);
}

/* Counts a sample of the instance's points by frame and by fragment, and returns the sample's size. */
static float project(Grouper *grouper, const OvInstance *instance)
{
    const Index *frames = &grouper->frames_of, *fragments = &grouper->fragments_of;
    const size_t count = instance->points->len, samples = MIN(count, SAMPLES);

    tally_reset(&grouper->shown);
    tally_reset(&grouper->held);
    for (size_t i = 0; i < samples; i++) {
        const int32_t point = ov_numbers(instance->points)[i * count / samples];

        for (size_t k = frames->offsets[point]; k < frames->offsets[point + 1]; k++)
            tally_add(&grouper->shown, frames->lists[k], 1);
        for (size_t k = fragments->offsets[point]; k < fragments->offsets[point + 1]; k++)
            tally_add(&grouper->held, fragments->lists[k], 1);
    }
    return (float)samples;
}

/* The IoU of a fragment and the instance, over the points that the fragment's frame and a member's both show.
 * 0 if they have too little in common to tell. */
static float covisible_iou(const Grouper *grouper, int32_t index, float instance_samples)
{
    const OvFragment *fragment = ov_fragment_at(grouper->all, index);
    const float held = grouper->held.count[index], recall = held / grouper->shown.count[fragment->keyframe];
    const size_t count = fragment->points->len, samples = MIN(count, SAMPLES);
    float judged = 0, inside = 0;

    if (held < MIN_SHARED || recall < ov_tuned.member_iou)
        return 0;
    for (size_t i = 0; i < samples; i++) {
        const int32_t point = ov_numbers(fragment->points)[i * count / samples];

        inside += grouper->inside.count[point];
        judged += possible_votes(grouper, point) > 0 ? 1.0f : 0;
    }
    if (inside == 0 || MAX(inside / (float)samples, held / instance_samples) < ov_tuned.member_overlap)
        return 0;
    return 1 / (1 / recall + judged / inside - 1);
}

/* Makes each frame's best match a member. `duplicates` gets every fragment that matches closely. */
static void choose_members(Grouper *grouper, OvInstance *instance, GArray *duplicates)
{
    const float samples = project(grouper, instance);

    tally_reset(&grouper->best_iou);
    g_array_set_size(duplicates, 0);
    for (size_t i = 0; i < grouper->held.used->len; i++) {
        const int32_t index = ov_numbers(grouper->held.used)[i];
        const int32_t keyframe = ov_fragment_at(grouper->all, index)->keyframe;
        const float iou = grouper->taken[index] ? 0 : covisible_iou(grouper, index, samples);
        const float merit = iou * sqrtf(ov_fragment_at(grouper->all, index)->weight);

        if (iou >= ov_tuned.duplicate_iou)
            g_array_append_val(duplicates, index);
        if (iou >= ov_tuned.member_iou && merit > grouper->best_iou.count[keyframe]) {
            tally_add(&grouper->best_iou, keyframe, merit - grouper->best_iou.count[keyframe]);
            grouper->best[keyframe] = index;
        }
    }
    if (grouper->best_iou.used->len > 0)
        g_array_set_size(instance->members, 0);
    for (size_t i = 0; i < grouper->best_iou.used->len; i++)
        g_array_append_val(instance->members, grouper->best[ov_numbers(grouper->best_iou.used)[i]]);
}

static void measure_support(Grouper *grouper, OvInstance *instance)
{
    const float samples = MAX(project(grouper, instance), 1);

    for (size_t i = 0; i < grouper->shown.used->len; i++)
        instance->shown += grouper->shown.count[ov_numbers(grouper->shown.used)[i]] / samples;
    for (size_t m = 0; m < instance->members->len; m++) {
        const OvFragment *member = ov_fragment_at(grouper->all, ov_numbers(instance->members)[m]);
        const float share = grouper->shown.count[member->keyframe] / samples;

        instance->found += share;
        instance->score += share * member->score;
    }
    instance->score /= MAX(instance->found, FLT_MIN);
}

static OvInstance grow(Grouper *grouper, int32_t seed)
{
    OvInstance instance = {.members = new_numbers(), .points = new_numbers()};
    g_autoptr(GArray) duplicates = new_numbers();
    guint before = 0;

    g_array_append_val(instance.members, seed);
    vote_on_points(grouper, &instance);
    for (int round = 0; round < MAX_ROUNDS && instance.members->len > before; round++) {
        before = instance.members->len;
        choose_members(grouper, &instance, duplicates);
        vote_on_points(grouper, &instance);
    }
    measure_support(grouper, &instance);
    g_array_append_vals(duplicates, instance.members->data, instance.members->len);
    for (size_t i = 0; i < duplicates->len; i++)
        grouper->taken[ov_numbers(duplicates)[i]] = true;
    grouper->taken[seed] = true;
    return instance;
}

static void clear_instance(void *data)
{
    OvInstance *instance = data;

    g_array_unref(instance->members);
    g_array_unref(instance->points);
}

static void clear_grouper(Grouper *grouper)
{
    Tally *tallies[] = {&grouper->weights, &grouper->votes, &grouper->inside,
                        &grouper->shown,   &grouper->held,  &grouper->best_iou};

    for (size_t i = 0; i < G_N_ELEMENTS(tallies); i++) {
        g_free(tallies[i]->count);
        g_array_unref(tallies[i]->used);
    }
    g_free(grouper->frames_of.offsets);
    g_free(grouper->frames_of.lists);
    g_free(grouper->fragments_of.offsets);
    g_free(grouper->fragments_of.lists);
    g_free(grouper->taken);
    g_free(grouper->best);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grouper, clear_grouper)

GArray *ov_group_fragments(const OvFragments *fragments)
{
    const size_t count = fragments->fragments->len, frames = fragments->keyframes->len;
    g_auto(Grouper) grouper = {.all = fragments,
                               .frames_of = index_points(fragments, true),
                               .fragments_of = index_points(fragments, false),
                               .taken = g_new0(bool, count),
                               .weights = new_tally(frames),
                               .votes = new_tally(fragments->cloud->points->n),
                               .inside = new_tally(fragments->cloud->points->n),
                               .shown = new_tally(frames),
                               .held = new_tally(count),
                               .best_iou = new_tally(frames),
                               .best = g_new(int32_t, frames)};
    g_autofree float *scores = g_new(float, count);
    g_autofree int32_t *order = g_new(int32_t, count);
    GArray *instances = g_array_new(FALSE, FALSE, sizeof(OvInstance));

    g_array_set_clear_func(instances, clear_instance);
    for (size_t i = 0; i < count; i++)
        scores[i] = ov_fragment_at(fragments, (int32_t)i)->weight;
    ov_rank_scores(scores, count, order);
    for (size_t i = 0; i < count; i++) {
        if (grouper.taken[order[i]])
            continue;
        OvInstance instance = grow(&grouper, order[i]);

        if (instance.found > 0)
            g_array_append_val(instances, instance);
        else
            clear_instance(&instance);
    }
    return instances;
}

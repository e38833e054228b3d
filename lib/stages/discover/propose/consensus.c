/* Each instance grows from the best fragment that is still free. Two steps alternate until it stops growing:
 * every frame offers the fragment that best matches the instance's points, and those members vote on the
 * points. A match is judged only on points that both sides could see, so that a partial view matches the
 * whole and a long table grows end to end, while a frame that shows two chairs apart keeps them apart. */
#include "stages/discover/propose/consensus.h"

#include "geom/nms.h"
#include "stages/discover/propose/tune.h"

#include <math.h>

/* Overlaps are estimated from at most this many points of a set. */
enum { SAMPLES = 200, MIN_SHARED = 3, MAX_ROUNDS = 50, NONE = -1 };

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
    size_t vector_width;
    Index frames_of, fragments_of;
    bool *taken;    /* by fragment */
    Tally weights;  /* by keyframe: the weight of its member's votes, 0 without one */
    Tally votes;    /* by point */
    Tally inside;   /* by point: 1 in the instance */
    Tally shown;    /* by keyframe: sampled points of the instance that it shows */
    Tally held;     /* by fragment: those that it holds */
    Tally best_iou; /* by keyframe */
    int32_t *best;  /* by keyframe: the fragment with that IoU */
    float *vector;  /* the sum of the members' */
} Grouper;

static const GArray *list_at(const OvFragments *all, bool by_frame, size_t list)
{
    return by_frame ? ov_keyframe_at(all, (int32_t)list)->visible
                    : ov_fragment_at(all, (int32_t)list)->points;
}

static Index index_points(const OvFragments *all, bool by_frame)
{
    const size_t lists = by_frame ? all->keyframes->len : all->fragments->len, points = all->cloud->n;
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

static float norm(const float *vector, size_t width)
{
    float sum = 0;

    for (size_t k = 0; k < width; k++)
        sum += vector[k] * vector[k];
    return MAX(sqrtf(sum), FLT_MIN);
}

static void vote_on_points(Grouper *grouper, OvInstance *instance)
{
    tally_reset(&grouper->weights);
    tally_reset(&grouper->votes);
    tally_reset(&grouper->inside);
    for (size_t k = 0; k < grouper->vector_width; k++)
        grouper->vector[k] = 0;
    for (size_t m = 0; m < instance->members->len; m++) {
        const OvFragment *member = ov_fragment_at(grouper->all, ov_numbers(instance->members)[m]);
        const float weight = powf(CLAMP(member->region->score, 0.001f, 1), T(vote_power, 0.5));
        const float length = norm(member->region->vector, grouper->vector_width);

        tally_add(&grouper->weights, member->keyframe, weight);
        for (size_t i = 0; i < member->points->len; i++)
            tally_add(&grouper->votes, ov_numbers(member->points)[i], weight);
        for (size_t k = 0; k < grouper->vector_width; k++)
            grouper->vector[k] += weight * member->region->vector[k] / length;
    }
    g_array_set_size(instance->points, 0);
    for (size_t i = 0; i < grouper->votes.used->len; i++) {
        const int32_t point = ov_numbers(grouper->votes.used)[i];

        if (grouper->votes.count[point] >= T(vote, 0.45) * possible_votes(grouper, point)) {
            tally_add(&grouper->inside, point, 1);
            g_array_append_val(instance->points, point);
        }
    }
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

static float cosine(const Grouper *grouper, const float *vector)
{
    const size_t width = grouper->vector_width;
    float dot = 0;

    for (size_t k = 0; k < width; k++)
        dot += grouper->vector[k] * vector[k];
    return width > 0 ? dot / (norm(grouper->vector, width) * norm(vector, width)) : 1;
}

/* The IoU of a fragment and the instance, over the points that the fragment's frame and a member's both show.
 * 0 if they have too little in common to tell. */
static float covisible_iou(const Grouper *grouper, int32_t index, float instance_samples)
{
    const OvFragment *fragment = ov_fragment_at(grouper->all, index);
    const float held = grouper->held.count[index], recall = held / grouper->shown.count[fragment->keyframe];
    const size_t count = fragment->points->len, samples = MIN(count, SAMPLES);
    float judged = 0, inside = 0;

    if (held < MIN_SHARED || recall < T(match, 0.5))
        return 0;
    for (size_t i = 0; i < samples; i++) {
        const int32_t point = ov_numbers(fragment->points)[i * count / samples];

        inside += grouper->inside.count[point];
        judged += possible_votes(grouper, point) > 0;
    }
    if (inside == 0 || MAX(inside / (float)samples, held / instance_samples) < T(common, 0.2) ||
        cosine(grouper, fragment->region->vector) < T(cosine, -1))
        return 0;
    return 1 / (1 / recall + judged / inside - 1);
}

/* Makes each frame's best match a member. `matches` gets every fragment that is as good as the same thing. */
static void choose_members(Grouper *grouper, OvInstance *instance, GArray *duplicates, int32_t seed)
{
    const float samples = project(grouper, instance);

    tally_reset(&grouper->best_iou);
    g_array_set_size(duplicates, 0);
    for (size_t i = 0; i < grouper->held.used->len; i++) {
        const int32_t index = ov_numbers(grouper->held.used)[i];
        const int32_t keyframe = ov_fragment_at(grouper->all, index)->keyframe;
        const float iou = grouper->taken[index] ? 0 : covisible_iou(grouper, index, samples);
        const float merit = iou * powf(ov_fragment_at(grouper->all, index)->region->score, T(prefer, 0.25)) +
                            (index == seed ? T(seed, 0) : 0);

        if (iou >= T(duplicate, 0.7))
            g_array_append_val(duplicates, index);
        if (iou >= T(match, 0.5) && merit > grouper->best_iou.count[keyframe]) {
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
    const float samples = project(grouper, instance);

    for (size_t i = 0; i < grouper->shown.used->len; i++)
        instance->exposure += grouper->shown.count[ov_numbers(grouper->shown.used)[i]] / samples;
    for (size_t m = 0; m < instance->members->len && samples > 0; m++) {
        const int32_t index = ov_numbers(instance->members)[m];
        const OvFragment *member = ov_fragment_at(grouper->all, index);

        instance->support += member->region->score * grouper->shown.count[member->keyframe] / samples;
        instance->found += grouper->shown.count[member->keyframe] / samples;
        instance->agreement += covisible_iou(grouper, index, samples) / (float)instance->members->len;
    }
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
        choose_members(grouper, &instance, duplicates, seed);
        vote_on_points(grouper, &instance);
    }
    measure_support(grouper, &instance);
    instance.duplicates = (float)duplicates->len;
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
    g_free(grouper->vector);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grouper, clear_grouper)

GArray *ov_group_fragments(const OvFragments *fragments, size_t vector_width)
{
    const size_t count = fragments->fragments->len, frames = fragments->keyframes->len;
    g_auto(Grouper) grouper = {.all = fragments,
                               .vector_width = vector_width,
                               .frames_of = index_points(fragments, true),
                               .fragments_of = index_points(fragments, false),
                               .taken = g_new0(bool, count),
                               .weights = new_tally(frames),
                               .votes = new_tally(fragments->cloud->n),
                               .inside = new_tally(fragments->cloud->n),
                               .shown = new_tally(frames),
                               .held = new_tally(count),
                               .best_iou = new_tally(frames),
                               .best = g_new(int32_t, frames),
                               .vector = g_new(float, vector_width)};
    g_autofree float *scores = g_new(float, count);
    g_autofree int32_t *order = g_new(int32_t, count);
    GArray *instances = g_array_new(FALSE, FALSE, sizeof(OvInstance));

    g_array_set_clear_func(instances, clear_instance);
    for (size_t i = 0; i < count; i++) {
        const OvFragment *fragment = ov_fragment_at(fragments, (int32_t)i);

        scores[i] = fragment->region->score * (fragment->truncated ? T(cut_seed, 1) : 1);
    }
    ov_rank_scores(scores, count, order);
    for (size_t i = 0; i < count; i++) {
        if (grouper.taken[order[i]])
            continue;
        OvInstance instance = grow(&grouper, order[i]);

        if (instance.points->len > 0)
            g_array_append_val(instances, instance);
        else
            clear_instance(&instance);
    }
    return instances;
}

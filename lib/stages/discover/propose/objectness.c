/* A logistic model. Its terms are listed in docs/objects.md. */
#include "stages/discover/propose/objectness.h"

#include "geom/nms.h"
#include "stages/discover/common/constants.h"

#include <math.h>

/* Stands in for the quality of masks that come without one. */
static const float USUAL_QUALITY = 0.9f;

/* `multi_view` is 0 for a scene of one frame, and tends to 1 with more. */
static float log_odds(const OvInstance *instance, const OvBox *seen, const OvFragments *fragments,
                      float multi_view)
{
    float total = 0, evidence = 0, depth = 0, on_floor = 0;

    for (size_t m = 0; m < instance->members->len; m++) {
        const OvFragment *member = ov_fragment_at(fragments, ov_numbers(instance->members)[m]);
        const float weight = (float)member->points->len;
        const float quality = member->quality > 0 ? MIN(member->quality, 1) : USUAL_QUALITY;

        total += weight;
        on_floor += member->on_floor ? weight : 0;
        depth += weight * member->depth;
        evidence += weight * (ov_tuned.objectness_quality * (quality - 1) +
                              ov_tuned.objectness_compact * (member->compact - 1) +
                              ov_tuned.objectness_relief * member->relief);
    }
    const float size_m = sqrtf(seen->l * seen->w + seen->l * seen->h + seen->w * seen->h);
    const float angle = size_m / (depth / total);

    if (on_floor > total / 2 && hypotf(seen->l, seen->w) > ov_tuned.largest_object_m)
        return -INFINITY;
    return ov_tuned.objectness_bias + evidence / total +
           ov_tuned.objectness_score * logf(MAX(instance->score, FLT_MIN)) +
           ov_tuned.objectness_views * logf(instance->found) +
           ov_tuned.objectness_rate * logf(instance->found / instance->shown) +
           ov_tuned.objectness_size *
               (multi_view * logf(MIN(angle, ov_tuned.small_rad)) - logf(MAX(size_m / ov_tuned.large_m, 1)));
}

/* Gives the instance the points that have no owner yet. Returns the largest share of its points that one
 * earlier owner has. Owners count from 1; `shared` is all zeros before and after. */
static float claim_points(int32_t *owners, size_t *shared, const GArray *points, int32_t owner)
{
    const int32_t *numbers = ov_numbers(points);
    size_t most = 0;

    for (size_t i = 0; i < points->len; i++) {
        const int32_t earlier = owners[numbers[i]];

        shared[earlier] += earlier > 0;
        most = MAX(most, shared[earlier]);
    }
    for (size_t i = 0; i < points->len; i++) {
        shared[owners[numbers[i]]] = 0;
        owners[numbers[i]] = owners[numbers[i]] > 0 ? owners[numbers[i]] : owner;
    }
    return (float)most / (float)points->len;
}

void ov_score_instances(GArray *proposals, const GArray *instances, const OvFragments *fragments)
{
    const size_t count = instances->len;
    const float multi_view = 1 - 1 / (float)MAX(fragments->keyframes->len, 1);
    const float part_weight = ov_tuned.objectness_part * (1 + multi_view);
    g_autofree float *logits = g_new(float, count);
    g_autofree int32_t *order = g_new(int32_t, count), *owners = g_new0(int32_t, fragments->cloud->points->n);
    g_autofree size_t *shared = g_new0(size_t, count + 1);

    for (size_t i = 0; i < count; i++)
        logits[i] = log_odds(&g_array_index(instances, OvInstance, i), &ov_proposal_at(proposals, i)->seen,
                             fragments, multi_view);
    ov_rank_scores(logits, count, order);
    for (size_t k = 0; k < count; k++) {
        const size_t i = (size_t)order[k];
        const float part =
            claim_points(owners, shared, g_array_index(instances, OvInstance, i).points, order[k] + 1);

        ov_proposal_at(proposals, i)->score = 1 / (1 + expf(part_weight * part - logits[i]));
    }
}

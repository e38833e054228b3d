#include "stages/train/prototypes.h"

#include "base/random.h"

#include <math.h>

enum { PROTOTYPES_MAX = 256, THINGS_PER_PROTOTYPE = 4, ROUNDS = 5 };

/* (things->n, count) cosines with `directions` (count, width). */
static float *cosines(const OvRegions *things, const float *directions, int count)
{
    g_autofree OvRegion *bare = g_memdup2(things->regions, (size_t)things->n * sizeof *bare);

    for (int i = 0; i < things->n; i++) {
        bare[i].shift = 0;
        bare[i].scale = 1;
    }
    return ov_regions_logits(&(OvRegions){things->n, things->width, bare, things->bytes}, directions, count);
}

int *ov_prototypes_nearest(const OvRegions *prototypes, const OvRegions *things)
{
    const size_t count = (size_t)prototypes->n, width = (size_t)prototypes->width;
    g_autofree float *directions = g_new(float, count *width);
    int *nearest = g_new0(int, (size_t)things->n + 1);

    for (size_t k = 0; k < count; k++)
        ov_region_get_vector(directions + k * width, prototypes, (int)k);

    g_autofree float *all = cosines(things, directions, prototypes->n);

    for (size_t i = 0; i < (size_t)things->n; i++)
        for (size_t k = 1; k < count; k++)
            if (all[i * count + k] > all[i * count + (size_t)nearest[i]])
                nearest[i] = (int)k;
    return nearest;
}

/* k-means++ initialisation: a thing is drawn with probability proportional to weight * (1 - cosine to the
 * nearest centre so far). */
static void choose_starts(OvRegions *prototypes, const OvRegions *things, const float *weights)
{
    g_autofree float *odds = g_memdup2(weights, (size_t)things->n * sizeof *odds);
    g_autofree float *direction = g_new(float, (size_t)things->width);
    OvRandom random = ov_random(0, "prototypes", 0);

    for (int k = 0; k < prototypes->n; k++) {
        double left = 0;
        int chosen = 0;

        for (int i = 0; i < things->n; i++)
            left += odds[i];
        left *= ov_random_unit(&random);
        for (; chosen < things->n - 1 && left >= odds[chosen]; chosen++)
            left -= odds[chosen];
        ov_region_get_vector(direction, things, chosen);
        prototypes->regions[k] = things->regions[chosen];
        ov_region_set_vector(prototypes, k, direction);

        g_autofree float *near = cosines(things, direction, 1);

        for (int i = 0; i < things->n; i++)
            odds[i] = MIN(odds[i], weights[i] * MAX(1 - near[i], 0));
    }
}

/* Makes the prototype's logit for any name the weighted mean of its things'. An empty cluster keeps its
 * prototype. */
static void move_to_mean(OvRegions *prototypes, int k, const OvRegions *things, const float *weights,
                         const int *nearest)
{
    const size_t width = (size_t)things->width;
    g_autofree float *sum = g_new0(float, width), *vector = g_new(float, width);
    float weight = 0, bias = 0, squares = 0;

    for (int i = 0; i < things->n; i++) {
        if (nearest[i] != k)
            continue;
        const float scale = weights[i] * things->regions[i].scale;

        ov_region_get_vector(vector, things, i);
        for (size_t d = 0; d < width; d++)
            sum[d] += scale * vector[d];
        bias += scale * things->regions[i].shift;
        weight += weights[i];
    }
    for (size_t d = 0; d < width; d++)
        squares += sum[d] * sum[d];
    if (squares == 0)
        return;

    const float length = sqrtf(squares);

    for (size_t d = 0; d < width; d++)
        sum[d] /= length;
    ov_region_set_vector(prototypes, k, sum);
    prototypes->regions[k].shift = bias / length;
    prototypes->regions[k].scale = length / weight;
}

OvRegions *ov_prototypes_fit(const OvRegions *things, const float *weights)
{
    OvRegions *prototypes =
        ov_regions_new(MIN((things->n - 1) / THINGS_PER_PROTOTYPE + 1, PROTOTYPES_MAX), things->width);

    choose_starts(prototypes, things, weights);
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree int *nearest = ov_prototypes_nearest(prototypes, things);

        for (int k = 0; k < prototypes->n; k++)
            move_to_mean(prototypes, k, things, weights, nearest);
    }
    return prototypes;
}

/* Coordinate descent on the faces, from several starts. The answer is a mean over the good boxes, not the
 * single best: where the evidence leaves a face open, the middle of its range overlaps the truth most. */
#include "stages/discover/common/complete.h"

#include "geom/fit.h"
#include "stages/discover/common/constants.h"

#include <math.h>

enum { YAWS = 2, DEPTHS = 2, FACINGS = 2, MAX_STARTS = YAWS * DEPTHS * FACINGS };
enum { COARSE_ROUNDS = 2, ROUNDS = 8, FINALISTS = 2, MAX_STRIDES = 16, MEAN_STEPS = 3 };

/* Starts stand at these quantiles of the object's depth: one in front, and one behind an occluder. */
static const float START_DEPTHS[DEPTHS] = {0.25f, 0.7f};

/* To save time, the object's own yaw is tried only if this share of it agrees, and the walls' is another. */
static const float OWN_YAW_SHARE = 0.1f, SAME_YAW_RAD = 0.12f;

typedef struct {
    const OvEnergy *energy;
    OvSlabs slabs;
    float value; /* its energy */
    float cost;  /* of its yaw */
} Candidate;

static bool try_move(Candidate *candidate, int axis, float low, float high)
{
    OvSlabs moved = candidate->slabs;

    moved.low[axis] += low;
    moved.high[axis] += high;
    if (moved.high[axis] - moved.low[axis] < OV_MIN_SIZE_M)
        return false;
    const float value = ov_energy_of(candidate->energy, &moved);

    if (!(value < candidate->value))
        return false;
    candidate->slabs = moved;
    candidate->value = value;
    return true;
}

/* Repeats a move while it helps; returns whether it did. */
static bool stride(Candidate *candidate, int axis, float low, float high)
{
    int strides = 0;

    while (strides < MAX_STRIDES && try_move(candidate, axis, low, high))
        strides++;
    return strides > 0;
}

static void descend(Candidate *candidate, int first_round, int end_round)
{
    static const float moves[][2] = {{1, 1}, {1, 0}, {0, 1}}; /* both faces, the low one, the high one */

    for (int round = first_round; round < end_round; round++) {
        const float share = ov_tuned.first_step * powf(ov_tuned.step_decay, (float)round);

        for (size_t m = 0; m < G_N_ELEMENTS(moves); m++) {
            for (int axis = 0; axis < 3; axis++) {
                const float size = candidate->slabs.high[axis] - candidate->slabs.low[axis];
                const float step = share * (size + candidate->energy->scale) / 2;

                if (!stride(candidate, axis, step * moves[m][0], step * moves[m][1]))
                    stride(candidate, axis, -step * moves[m][0], -step * moves[m][1]);
            }
        }
    }
}

/* A box of the typical size on the window's central ray, with that depth a quarter of the way through it. */
static Candidate start(const OvEnergy *energy, int facing, float depth, float cost)
{
    const float size[3] = {energy->typical[facing], energy->typical[1 - facing], energy->typical[2]};
    Candidate candidate = {.energy = energy, .cost = cost};
    float through = INFINITY;

    for (int k = 0; k < 3; k++)
        through = MIN(through, size[k] / fabsf(energy->centre_ray[k]));
    for (int k = 0; k < 3; k++) {
        const bool stands = k == 2 && energy->rests == OV_RESTS_FLOOR;

        candidate.slabs.low[k] = stands ? energy->evidence->layout.floor_z
                                        : energy->centre_ray[k] * (depth + through / 4) - size[k] / 2;
        candidate.slabs.high[k] = candidate.slabs.low[k] + size[k];
    }
    candidate.value = ov_energy_of(energy, &candidate.slabs);
    descend(&candidate, 0, COARSE_ROUNDS);
    return candidate;
}

static void sort_candidates(Candidate *candidates, int count)
{
    for (int i = 1; i < count; i++) {
        const Candidate moving = candidates[i];
        int k = i;

        for (; k > 0 && moving.value + moving.cost < candidates[k - 1].value + candidates[k - 1].cost; k--)
            candidates[k] = candidates[k - 1];
        candidates[k] = moving;
    }
}

/* The mean offset of one face under exp(-energy), the others held still. */
static float mean_offset(const Candidate *best, int axis, bool high)
{
    const float step = ov_tuned.mean_step * (best->slabs.high[axis] - best->slabs.low[axis]);
    float sum = 0, total = 0;

    for (int k = -MEAN_STEPS; k <= MEAN_STEPS; k++) {
        OvSlabs moved = best->slabs;

        (high ? moved.high : moved.low)[axis] += (float)k * step;
        const float gain = best->value - ov_energy_of(best->energy, &moved);
        const float weight = expf(MIN(gain, 0) / ov_tuned.temperature);

        sum += weight * (float)k * step;
        total += weight;
    }
    return sum / total;
}

static OvSlabs mean_slabs(const Candidate *candidates, int count)
{
    const Candidate *best = &candidates[0];
    OvSlabs mean = best->slabs;
    float total = 1;

    for (int axis = 0; axis < 3; axis++) {
        mean.low[axis] += mean_offset(best, axis, false);
        mean.high[axis] += mean_offset(best, axis, true);
    }
    for (int i = 1; i < count; i++) {
        if (candidates[i].energy == best->energy) {
            const float weight = expf((best->value - candidates[i].value) / ov_tuned.temperature);

            total += weight;
            ov_slabs_blend(&mean, &candidates[i].slabs, weight / total);
        }
    }
    for (int axis = 0; axis < 3; axis++) {
        mean.low[axis] -= axis < 2 ? ov_tuned.margin * best->energy->scale : 0;
        mean.high[axis] += ov_tuned.margin * best->energy->scale;
        const float lack =
            MAX(ov_tuned.min_thickness * best->energy->noise - (mean.high[axis] - mean.low[axis]), 0);
        mean.low[axis] -= lack / 2;
        mean.high[axis] += lack / 2;
    }
    return mean;
}

OvFit ov_complete(const OvEvidence *evidence, const OvClass *kind)
{
    float agreeing;
    const float yaws[YAWS] = {evidence->layout.wall_yaw,
                              ov_dominant_yaw(evidence->inner, evidence->weight, OV_INNER, &agreeing)};
    const bool has_own_yaw =
        agreeing > OWN_YAW_SHARE && fabsf(ov_quarter_yaw(yaws[1] - yaws[0])) > SAME_YAW_RAD;
    OvEnergy energies[YAWS];
    Candidate candidates[MAX_STARTS];
    int count = 0;

    for (int y = 0; y < (has_own_yaw ? YAWS : 1); y++) {
        ov_energy_init(&energies[y], evidence, kind, yaws[y]);
        for (int d = 0; d < DEPTHS; d++)
            for (int facing = 0; facing < FACINGS; facing++)
                candidates[count++] =
                    start(&energies[y], facing, ov_evidence_depth(evidence, START_DEPTHS[d]),
                          y == 0 ? 0 : ov_tuned.own_yaw_cost);
    }
    sort_candidates(candidates, count);
    for (int i = 0; i < FINALISTS; i++)
        descend(&candidates[i], COARSE_ROUNDS, ROUNDS);
    sort_candidates(candidates, count);

    const OvSlabs mean = mean_slabs(candidates, count);

    return (OvFit){ov_box_of_slabs(&mean, candidates[0].energy->yaw, evidence->origin),
                   ov_energy_to_score(candidates[0].energy, &candidates[0].slabs)};
}

float ov_box_energy(const OvEvidence *evidence, const OvClass *kind, const OvBox *box)
{
    const OvSlabs slabs = ov_slabs_of_box(box, box->yaw, evidence->origin);
    OvEnergy energy;

    ov_energy_init(&energy, evidence, kind, box->yaw);
    return ov_energy_of(&energy, &slabs);
}

#include "stages/discover/common/energy.h"

#include "geom/quantile.h"
#include "geom/vector.h"
#include "stages/discover/common/constants.h"

#include <math.h>
#include <string.h>

enum { LANES = 8 };

static void turn(float out[3], const float in[3], float cos_yaw, float sin_yaw)
{
    out[0] = cos_yaw * in[0] + sin_yaw * in[1];
    out[1] = cos_yaw * in[1] - sin_yaw * in[0];
    out[2] = in[2];
}

static void set_ray(OvEnergy *energy, int index, const OvDepthSample *sample, float cos_yaw, float sin_yaw)
{
    const float tiny = 1e-6f;
    float ray[3];

    turn(ray, sample->ray, cos_yaw, sin_yaw);
    for (int k = 0; k < 3; k++)
        energy->inverse_ray[k][index] = 1 / (fabsf(ray[k]) > tiny ? ray[k] : tiny);
    energy->depth[index] = sample->depth > 0 ? sample->depth : -INFINITY;
}

static void turn_samples(OvEnergy *energy, float cos_yaw, float sin_yaw)
{
    const OvEvidence *evidence = energy->evidence;

    for (int i = 0; i < OV_DRAWS; i++) {
        const OvDepthSample *sample = &evidence->inner[evidence->draws[i]];
        float ray[3];

        turn(ray, sample->ray, cos_yaw, sin_yaw);
        for (int k = 0; k < 3; k++)
            energy->point[k][i] = ray[k] * sample->depth;
    }
    /* The black squares of a chessboard */
    for (int i = 0; i < OV_INNER_RAYS; i++)
        set_ray(energy, i, &evidence->inner[2 * i + 2 * i / OV_GRID % 2], cos_yaw, sin_yaw);
    energy->ring_rays = 0;
    for (int i = 0; i < OV_RING; i++)
        if (evidence->ring[i].depth > 0)
            set_ray(energy, OV_INNER_RAYS + energy->ring_rays++, &evidence->ring[i], cos_yaw, sin_yaw);
    while (energy->ring_rays % LANES != 0)
        set_ray(energy, OV_INNER_RAYS + energy->ring_rays++, &(OvDepthSample){0}, cos_yaw, sin_yaw);
    for (int side = 0; side < OV_SIDES; side++)
        turn(energy->side[side], evidence->side[side], cos_yaw, sin_yaw);
    turn(energy->centre_ray, evidence->centre_ray, cos_yaw, sin_yaw);
}

/* How much space there is from the object's front to the nearest wall behind it. */
static float space_before_walls(const OvEnergy *energy)
{
    float space = INFINITY, places[OV_DRAWS];

    for (int k = 0; k < 2; k++) {
        memcpy(places, energy->point[k], sizeof places);
        space = fminf(space, energy->wall_high[k] - ov_quantile(places, OV_DRAWS, ov_tuned.front_quantile));
        space =
            fminf(space, ov_quantile(places, OV_DRAWS, 1 - ov_tuned.front_quantile) - energy->wall_low[k]);
    }
    return MAX(space, ov_tuned.min_thickness * energy->noise);
}

static void expect_class(OvEnergy *energy, const OvClass *kind)
{
    const bool *truncated = energy->evidence->truncated;
    const float width =
        energy->extent[0] * (truncated[OV_LEFT] || truncated[OV_RIGHT] ? ov_tuned.unsized_truncation : 1);
    const float height =
        energy->extent[1] * (truncated[OV_TOP] || truncated[OV_BOTTOM] ? ov_tuned.unsized_truncation : 1);
    const float compact =
        (kind->rests == OV_RESTS_WALL ? ov_tuned.unsized_hung_depth : ov_tuned.unsized_depth) *
        sqrtf(width * height);
    const float guess[3] = {width, fminf(compact, space_before_walls(energy)), height};
    const bool sized = ov_class_has_size(kind);

    for (int k = 0; k < 3; k++) {
        energy->typical[k] = MAX(sized ? kind->size[k] : guess[k], OV_MIN_SIZE_M);
        energy->log_typical[k] = logf(energy->typical[k]);
    }
    energy->scale = cbrtf(energy->typical[0] * energy->typical[1] * energy->typical[2]);
    energy->prior_weight = sized ? 1 : ov_tuned.unsized_prior_weight;
    energy->rests = kind->rests;
}

/* The wall along one way of an axis. A surface with most of the object behind it is no wall. */
static float find_wall(const OvEnergy *energy, int axis, float sign)
{
    const float angle = energy->yaw + (float)axis * (float)G_PI_2;
    const float offset = ov_evidence_wall(energy->evidence, sign * cosf(angle), sign * sinf(angle));
    int behind = 0;

    for (int i = 0; i < OV_DRAWS; i++)
        behind += sign * energy->point[axis][i] > offset + 2 * energy->noise;
    return sign * (behind > OV_DRAWS / 2 ? INFINITY : offset);
}

void ov_energy_init(OvEnergy *energy, const OvEvidence *evidence, const OvClass *kind, float yaw)
{
    const float distance = ov_evidence_depth(evidence, 0.5f);

    energy->evidence = evidence;
    energy->yaw = yaw;
    energy->noise = ov_tuned.depth_noise_m + ov_tuned.depth_noise_per_m * distance;
    turn_samples(energy, cosf(yaw), sinf(yaw));
    for (int k = 0; k < 2; k++) {
        energy->extent[k] = evidence->angle[k] * distance;
        energy->wall_low[k] = find_wall(energy, k, -1);
        energy->wall_high[k] = find_wall(energy, k, 1);
    }
    expect_class(energy, kind);
}

/* How far a ray runs in the box, up to `beyond` past its reading. */
static inline float seen_length(const OvEnergy *energy, const OvSlabs *slabs, int ray, float beyond)
{
    float enter = 0, leave = energy->depth[ray] + beyond;

    for (int k = 0; k < 3; k++) {
        const float a = slabs->low[k] * energy->inverse_ray[k][ray];
        const float b = slabs->high[k] * energy->inverse_ray[k][ray];
        const float near = MIN(a, b), far = MAX(a, b);

        enter = MAX(enter, near);
        leave = MIN(leave, far);
    }
    return MAX(leave - enter, 0);
}

static inline float distance_outside(const OvEnergy *energy, const OvSlabs *slabs, int point)
{
    float outside = 0;

    for (int k = 0; k < 3; k++) {
        const float below = slabs->low[k] - energy->point[k][point];
        const float above = energy->point[k][point] - slabs->high[k];
        const float most = MAX(below, above);

        outside = MAX(outside, most);
    }
    return outside;
}

OV_VECTORISED static float depth_penalty(const OvEnergy *energy, OvSlabs slabs)
{
    const float outside_reach = ov_tuned.outside_reach * energy->scale + energy->noise;
    const float free_reach = ov_tuned.free_space_reach * energy->scale,
                ring_reach = ov_tuned.ring_reach * energy->scale;
    const float noise = energy->noise;
    const int ray_count = OV_INNER_RAYS + energy->ring_rays;
    float missed = 0, free_space = 0, ring = 0;

#pragma omp simd reduction(+ : missed)
    for (int i = 0; i < OV_DRAWS; i++) {
        const float outside = distance_outside(energy, &slabs, i);

        missed += MIN(outside, outside_reach);
    }
#pragma omp simd reduction(+ : free_space)
    for (int i = 0; i < OV_INNER_RAYS; i++) {
        const float length = seen_length(energy, &slabs, i, -noise);

        free_space += MIN(length, free_reach);
    }
#pragma omp simd reduction(+ : ring)
    for (int i = OV_INNER_RAYS; i < ray_count; i++) {
        const float length = seen_length(energy, &slabs, i, noise);

        ring += MIN(length, ring_reach);
    }
    return ov_tuned.outside_weight * missed / (outside_reach * OV_DRAWS) +
           ov_tuned.free_space_weight * free_space / (free_reach * OV_INNER_RAYS) +
           ov_tuned.ring_weight * ring / (ring_reach * OV_RING);
}

/* The log of this is a penalty that is quadratic near 0 and grows slowly far from it, so that no one
 * expectation overrules the rest. Multiplying these first saves logarithms. */
static inline float cauchy_loss(float deviations)
{
    return 1 + deviations * deviations / 2;
}

static float frustum_penalty(const OvEnergy *energy, const OvSlabs *slabs)
{
    float undershoot = 1, overshoot = 1;

    for (int s = 0; s < OV_SIDES; s++) {
        float past = 0;

        for (int k = 0; k < 3; k++)
            past += energy->side[s][k] * (energy->side[s][k] > 0 ? slabs->high[k] : slabs->low[k]);
        const float touching = ov_tuned.frustum_sigma * energy->extent[s % 2] + energy->noise;

        const float passing =
            energy->evidence->truncated[s]
                ? ov_tuned.truncated_sigma * energy->scale
                : touching + ov_tuned.occluded_sigma * energy->evidence->occluded[s] * energy->scale;

        if (past < 0)
            undershoot *= cauchy_loss(past / touching);
        else
            overshoot *= cauchy_loss(past / passing);
    }
    return logf(undershoot) + ov_tuned.overshoot_weight * logf(overshoot);
}

/* Either level axis may be the front. */
static float penalty_of_sides(const float sides[3], const float log_typical[3])
{
    const float first = logf(sides[0]), second = logf(sides[1]);
    const float straight = cauchy_loss((first - log_typical[0]) / ov_tuned.width_sigma) *
                           cauchy_loss((second - log_typical[1]) / ov_tuned.size_sigma);
    const float turned = cauchy_loss((second - log_typical[0]) / ov_tuned.width_sigma) *
                         cauchy_loss((first - log_typical[1]) / ov_tuned.size_sigma);

    return logf(MIN(straight, turned) * cauchy_loss((logf(sides[2]) - log_typical[2]) / ov_tuned.size_sigma));
}

static float size_penalty(const OvEnergy *energy, const OvSlabs *slabs)
{
    float sides[3];

    for (int k = 0; k < 3; k++)
        sides[k] = slabs->high[k] - slabs->low[k];
    return energy->prior_weight * penalty_of_sides(sides, energy->log_typical);
}

float ov_size_penalty(const OvBox *box, const OvClass *kind)
{
    return penalty_of_sides((float[]){box->l, box->w, box->h},
                            (float[]){logf(kind->size[0]), logf(kind->size[1]), logf(kind->size[2])});
}

/* A hung thing touches a wall, and others stand on the level surface beside them, where such a one shows. */
static float support_loss(const OvEnergy *energy, const OvSlabs *slabs)
{
    float gap = INFINITY, spread = energy->noise;

    if (energy->rests == OV_RESTS_WALL) {
        for (int k = 0; k < 2; k++)
            gap = MIN(gap, MIN(energy->wall_high[k] - slabs->high[k], slabs->low[k] - energy->wall_low[k]));
        gap = MAX(gap, 0);
        spread = ov_tuned.wall_sigma * energy->scale;
    } else if (energy->rests != OV_RESTS_FLOOR && energy->rests != OV_RESTS_CEILING) {
        gap = slabs->low[2] - energy->evidence->support_z;
    }
    return isfinite(gap) ? MIN(cauchy_loss(gap / spread), expf(ov_tuned.off_support_cost)) : 1;
}

/* Nothing passes through the floor or a wall, and most things rest on something. */
static float room_penalty(const OvEnergy *energy, const OvSlabs *slabs)
{
    const OvRoomLayout *layout = &energy->evidence->layout;
    const float gap = slabs->low[2] - layout->floor_z;
    const float above = gap / (layout->floor_seen ? ov_tuned.floor_seen_sigma_m
                                                  : ov_tuned.floor_unseen_sigma_m / (gap > 0 ? 2.0f : 1.0f));
    float factor = cauchy_loss(above);

    if (above > 0 && energy->rests != OV_RESTS_FLOOR) {
        const bool may_stand = energy->rests == OV_RESTS_ANY || energy->rests == OV_RESTS_UNKNOWN;

        factor = may_stand ? MIN(factor, expf(ov_tuned.off_support_cost / 2)) : 1;
    }
    for (int k = 0; k < 2; k++) {
        const float through = MAX(slabs->high[k] - energy->wall_high[k], energy->wall_low[k] - slabs->low[k]);

        factor *= cauchy_loss(MAX(through, 0) / (ov_tuned.wall_sigma * energy->scale));
    }
    return logf(factor * support_loss(energy, slabs));
}

float ov_energy_of(const OvEnergy *energy, const OvSlabs *slabs)
{
    return depth_penalty(energy, *slabs) + frustum_penalty(energy, slabs) + size_penalty(energy, slabs) +
           room_penalty(energy, slabs);
}

float ov_energy_to_score(const OvEnergy *energy, const OvSlabs *slabs)
{
    return ov_tuned.score_depth_energy * depth_penalty(energy, *slabs) +
           ov_tuned.score_frustum_energy * frustum_penalty(energy, slabs) + size_penalty(energy, slabs) +
           ov_tuned.score_room_energy * room_penalty(energy, slabs);
}

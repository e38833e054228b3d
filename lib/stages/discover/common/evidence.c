#include "stages/discover/common/evidence.h"

#include "geom/quantile.h"
#include "geom/vector.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/mask.h"
#include "stages/discover/common/seen.h"

#include <math.h>
#include <string.h>

enum { RING_LAYERS = 4, RING_ALONG = OV_RING / OV_SIDES / RING_LAYERS, BESIDE_SAMPLES = 2 * RING_ALONG };
enum { MIN_READINGS = 6, MIN_PLANE_SAMPLES = 6 };

/* The ring's layers, as shares of the window's size beyond its sides. */
static const float RING_OFFSETS[RING_LAYERS] = {0.06f, 0.15f, 0.3f, 0.55f};

static float dot(const float a[3], const float b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static OvRoomLayout layout_at(const OvEvidence *evidence, const OvRoomLayout *of_view,
                              const OvDepthSample *sample)
{
    float point[3];

    for (int k = 0; k < 3; k++)
        point[k] = evidence->origin[k] + sample->depth * sample->ray[k];
    return ov_layout_at(of_view, point);
}

static bool is_floor(const OvEvidence *evidence, const OvDepthSample *sample)
{
    const OvRoomLayout layout = layout_at(evidence, &evidence->layout, sample);

    return layout.floor_seen && ov_sample_height(sample) < layout.floor_z + ov_tuned.floor_clearance_m;
}

static void find_sides(OvEvidence *evidence, const OvView *view)
{
    const OvPixelRect w = evidence->window;
    const float width = (float)view->camera.width, height = (float)view->camera.height;
    const float corners[OV_SIDES][2] = {{w.x0, w.y1}, {w.x0, w.y0}, {w.x1, w.y0}, {w.x1, w.y1}};
    const float margins[OV_SIDES] = {w.x0 / width, w.y0 / height, 1 - w.x1 / width, 1 - w.y1 / height};

    for (int s = 0; s < OV_SIDES; s++) {
        float a[3], b[3], normal[3];

        ov_view_ray(a, view, corners[s][0], corners[s][1]);
        ov_view_ray(b, view, corners[(s + 1) % OV_SIDES][0], corners[(s + 1) % OV_SIDES][1]);
        for (int k = 0; k < 3; k++)
            normal[k] = b[(k + 1) % 3] * a[(k + 2) % 3] - b[(k + 2) % 3] * a[(k + 1) % 3];
        for (int k = 0; k < 3; k++)
            evidence->side[s][k] = normal[k] / sqrtf(dot(normal, normal));
        evidence->truncated[s] = margins[s] < ov_tuned.truncation_margin;
    }
    ov_view_ray(evidence->centre_ray, view, (w.x0 + w.x1) / 2, (w.y0 + w.y1) / 2);
    evidence->image_share = ov_window_area(w) / (width * height);
    evidence->angle[0] = (w.x1 - w.x0) / view->camera.fx;
    evidence->angle[1] = (w.y1 - w.y0) / view->camera.fy;
}

static void sample_ring(OvEvidence *evidence, const OvView *view)
{
    const OvPixelRect w = evidence->window;

    for (int i = 0; i < OV_RING; i++) {
        const int side = i / (RING_LAYERS * RING_ALONG), layer = i / RING_ALONG % RING_LAYERS;
        const float offset = RING_OFFSETS[layer];
        const float along = ((float)(i % RING_ALONG) + 0.5f) / RING_ALONG * (1 + offset) - offset / 2;
        const float across = side == OV_LEFT || side == OV_TOP ? -offset : 1 + offset;
        const bool upright = side == OV_LEFT || side == OV_RIGHT;
        const float x = w.x0 + (upright ? across : along) * (w.x1 - w.x0);
        const float y = w.y0 + (upright ? along : across) * (w.y1 - w.y0);

        evidence->ring[i] =
            x >= 0 && y >= 0 && x < (float)view->camera.width && y < (float)view->camera.height
                ? ov_view_sample(view, x, y)
                : (OvDepthSample){.ray = {1, 1, 1}};
    }
}

/* The ring's samples that have a surface, as columns for the vector unit. */
typedef struct {
    float point[3][OV_RING], normal[3][OV_RING];
    int count;
} Surfaces;

static void list_surfaces(Surfaces *surfaces, const OvDepthSample *ring)
{
    surfaces->count = 0;
    for (int i = 0; i < OV_RING; i++) {
        if (!ov_sample_is_level(&ring[i]) && !ov_sample_is_upright(&ring[i]))
            continue;
        for (int k = 0; k < 3; k++) {
            surfaces->point[k][surfaces->count] = ring[i].depth * ring[i].ray[k];
            surfaces->normal[k][surfaces->count] = ring[i].normal[k];
        }
        surfaces->count++;
    }
}

/* How many of the ring's surfaces lie in the sample's plane. */
OV_VECTORISED static int count_coplanar(const Surfaces *surfaces, const OvDepthSample *sample)
{
    const float *n = sample->normal;
    const float p[3] = {sample->depth * sample->ray[0], sample->depth * sample->ray[1],
                        sample->depth * sample->ray[2]};
    const float tolerance = ov_min_side(sample->depth);
    int count = 0;

    for (int i = 0; i < surfaces->count; i++) {
        const float nx = surfaces->normal[0][i], ny = surfaces->normal[1][i], nz = surfaces->normal[2][i];
        const float dx = surfaces->point[0][i] - p[0], dy = surfaces->point[1][i] - p[1],
                    dz = surfaces->point[2][i] - p[2];
        const float apart = (dx * (nx + n[0]) + dy * (ny + n[1]) + dz * (nz + n[2])) / 2;

        count += (nx * n[0] + ny * n[1] + nz * n[2] > ov_tuned.parallel_cosine) &
                 (fabsf(apart) < tolerance + ov_tuned.plane_tilt * (fabsf(dx) + fabsf(dy) + fabsf(dz)));
    }
    return count;
}

/* Returns how many samples have depth. */
static int sample_inner(OvEvidence *evidence, const OvView *view, const OvMaskIndex *mask)
{
    const OvPixelRect w = evidence->window;
    Surfaces surfaces;
    float centrality[OV_GRID];
    int readings = 0;

    list_surfaces(&surfaces, evidence->ring);
    for (int i = 0; i < OV_GRID; i++) {
        const float place = ((float)(2 * i + 1) / OV_GRID - 1) / ov_tuned.centre_sigma;

        centrality[i] = expf(-place * place / 2);
    }
    for (int i = 0; i < OV_INNER; i++) {
        const int column = i % OV_GRID, row = i / OV_GRID;
        const float x = w.x0 + ((float)column + 0.5f) / OV_GRID * (w.x1 - w.x0);
        const float y = w.y0 + ((float)row + 0.5f) / OV_GRID * (w.y1 - w.y0);
        const OvDepthSample *sample = &evidence->inner[i];
        float weight = centrality[column] * centrality[row];

        evidence->inner[i] = ov_view_sample(view, x, y);
        if (evidence->masked)
            weight = ov_mask_covers(mask, x, y) ? 1 : ov_tuned.stray_weight;
        if (is_floor(evidence, sample))
            weight *= ov_tuned.stray_weight;
        else if (!evidence->masked)
            weight *= MAX(1 - (float)count_coplanar(&surfaces, sample) / MIN_PLANE_SAMPLES,
                          ov_tuned.background_weight);
        evidence->weight[i] = sample->depth > 0 ? weight : 0;
        readings += sample->depth > 0;
    }
    return readings;
}

static void draw_samples(OvEvidence *evidence)
{
    double total = 0, due = 0.5;
    int drawn = 0;

    for (int i = 0; i < OV_INNER; i++)
        total += evidence->weight[i];
    for (int i = 0; i < OV_INNER; i++) {
        due += evidence->weight[i] / total * OV_DRAWS;
        while (drawn + 1 <= due)
            evidence->draws[drawn++] = i;
        evidence->weight[i] /= (float)total;
    }
}

static void find_occlusion(OvEvidence *evidence)
{
    const float front = ov_evidence_depth(evidence, ov_tuned.front_quantile);

    for (int side = 0; side < OV_SIDES; side++) {
        const OvDepthSample *beside = evidence->ring + side * RING_LAYERS * RING_ALONG;
        int occluding = 0;

        for (int i = 0; i < BESIDE_SAMPLES; i++)
            occluding += beside[i].depth > 0 && beside[i].depth < front && !is_floor(evidence, &beside[i]);
        evidence->occluded[side] = (float)occluding / BESIDE_SAMPLES;
    }
}

static void find_support(OvEvidence *evidence)
{
    const float distance = ov_evidence_depth(evidence, 0.5f), height = distance * evidence->angle[1];
    const float reach = ov_tuned.support_reach * MAX(distance * evidence->angle[0], height);
    float heights[OV_RING];
    size_t count = 0;

    for (const OvDepthSample *sample = evidence->ring; sample < evidence->ring + OV_RING; sample++) {
        float away[3];

        for (int k = 0; k < 3; k++)
            away[k] = sample->depth * sample->ray[k] - distance * evidence->centre_ray[k];
        if (ov_sample_is_level(sample) && away[0] * away[0] + away[1] * away[1] < reach * reach &&
            away[2] > -height && away[2] < ov_min_side(distance))
            heights[count++] = ov_sample_height(sample);
    }
    evidence->support_z = count < MIN_PLANE_SAMPLES ? NAN : ov_quantile(heights, count, 0.5f);
}

/* The floor under most of the object. */
static void find_floor(OvEvidence *evidence)
{
    float heights[OV_DRAWS];
    size_t count = 0;

    for (int i = 0; i < OV_DRAWS; i++) {
        const OvRoomLayout layout =
            layout_at(evidence, &evidence->layout, &evidence->inner[evidence->draws[i]]);

        heights[count] = layout.floor_z;
        count += layout.floor_seen;
    }
    if (count > 0) {
        evidence->layout.floor_z = ov_quantile(heights, count, 0.5f);
        evidence->layout.floor_seen = true;
    }
}

bool ov_evidence_gather(OvEvidence *evidence, const OvView *view, const OvRoomLayout *layout,
                        const OvDetection *detection)
{
    g_auto(OvMaskIndex) mask = ov_mask_index(&detection->mask, view);

    evidence->layout = *layout;
    memcpy(evidence->origin, view->origin, sizeof evidence->origin);
    evidence->window = ov_view_window(view, detection->box);
    evidence->masked = detection->mask.n_runs > 0;
    if (ov_window_area(evidence->window) < 1)
        return false;
    find_sides(evidence, view);
    sample_ring(evidence, view);
    if (sample_inner(evidence, view, &mask) < MIN_READINGS)
        return false;
    draw_samples(evidence);
    find_occlusion(evidence);
    find_support(evidence);
    find_floor(evidence);
    return true;
}

float ov_evidence_depth(const OvEvidence *evidence, float share)
{
    float depths[OV_DRAWS];

    for (int i = 0; i < OV_DRAWS; i++)
        depths[i] = evidence->inner[evidence->draws[i]].depth;
    return ov_quantile(depths, OV_DRAWS, share);
}

float ov_evidence_wall(const OvEvidence *evidence, float direction_x, float direction_y)
{
    const float direction[3] = {direction_x, direction_y, 0};
    float offsets[OV_RING];
    size_t count = 0;

    for (int i = 0; i < OV_DRAWS; i++)
        offsets[i] = ov_sample_height(&evidence->inner[evidence->draws[i]]);
    /* Lower down, an upright surface beside the detection may well be the object's own front. */
    const float middle = ov_quantile(offsets, OV_DRAWS, 0.5f);

    for (int i = 0; i < OV_RING; i++) {
        const OvDepthSample *sample = &evidence->ring[i];

        if (dot(sample->normal, direction) < -ov_tuned.parallel_cosine && ov_sample_height(sample) > middle)
            offsets[count++] = sample->depth * dot(sample->ray, direction);
    }
    return count < MIN_PLANE_SAMPLES ? INFINITY : ov_quantile(offsets, count, 1 - ov_tuned.front_quantile);
}

#include "models/detector/tiling.h"

#include "base/random.h"

#include <math.h>

/* A room covers no more than this. Less than OTHER_FLOOR_M2 of its floor is over LEVEL_M from the rest. */
static const float ROOM_M2 = 100, OTHER_FLOOR_M2 = 3, LEVEL_M = 0.2F;
static const float STRAY_SHARE_MAX = 0.5F;

enum {
    ROOM_POINTS_MAX = 4000000,
    ROOM_REACH_VOXELS = 10000, /* from the origin */
    /* Whether a scene is a room is judged from one point in SAMPLE_RUN, and at least from SAMPLES_MIN; from 8
       times as many unless it is streamed. */
    SAMPLE_RUN = 24,
    SAMPLES_MIN = 12000
};

struct OvTiling {
    OvNetSettings settings;
    OvExample room;
    OvPoints *own_points;
    OvFloors *floors;
    OvSurvey *survey; /* NULL for a room */
};

void ov_tiling_free(OvTiling *tiling)
{
    if (!tiling)
        return;
    ov_example_clear(&tiling->room);
    ov_survey_free(tiling->survey);
    ov_floors_free(tiling->floors);
    ov_points_free(tiling->own_points);
    g_free(tiling);
}

static OvFloors *floors_of_sample(const OvPoints *points, gboolean streamed)
{
    const size_t count = MIN(MAX(points->n / SAMPLE_RUN, SAMPLES_MIN) * (streamed ? 1 : 8), points->n);
    g_autofree float(*sample)[3] = g_malloc_n(count + 1, sizeof *sample);
    OvRandom random = {0};

    for (size_t i = 0; i < count; i++) {
        const size_t first = i * points->n / count, end = (i + 1) * points->n / count;

        memcpy(sample[i], points->xyz[first + ov_random_below(&random, end - first)], sizeof *sample);
    }
    return ov_floors_of_points(*sample, count);
}

static gboolean is_one_level(const OvFloors *floors, const OvExample *room, float height)
{
    const gboolean floor_seen = ov_floors_area_off(floors, 0, -1) > 0;

    return ov_floors_area_off(floors, room->floor_z, LEVEL_M) < OTHER_FLOOR_M2 &&
           ov_floors_area_off(floors, room->floor_z, OV_STOREY_M) == 0 &&
           (floor_seen || height < 2 * OV_STOREY_M);
}

static gboolean cut_into_tiles(OvTiling *tiling, const OvPoints *points, GError **error)
{
    ov_example_clear(&tiling->room);
    tiling->survey = ov_survey_new(points, tiling->floors);
    return tiling->survey->stray_share <= STRAY_SHARE_MAX ||
           ov_fail(error,
                   "expected surfaces, found %.0f%% of the points far from all others; are they in metres?",
                   100 * tiling->survey->stray_share);
}

static gboolean is_one_frame(const OvScene *scene)
{
    return scene->n_stored_points == 0 && scene->n_frames == 1;
}

/* `scene` is NULL for a cloud. A scene's `points` may be a sample of it. */
static gboolean plan(OvTiling *tiling, const OvPoints *points, const OvScene *scene, GError **error)
{
    const OvNetSettings *settings = &tiling->settings;
    float low[3], high[3], reach = 0;

    if (points->n == 0)
        return TRUE;
    if (settings->colour && !settings->moments && !points->rgb)
        return ov_fail(error, "the model takes colour, but these points have none");
    tiling->room = ov_example_from_points(points, settings);
    ov_example_bounds(low, high, &tiling->room);
    for (int k = 0; k < 3; k++)
        reach = MAX(reach, MAX(high[k], -low[k]));
    const gboolean near = reach <= ROOM_REACH_VOXELS * settings->voxel;

    /* In one frame, reflections in a glossy floor look like a stairwell. */
    if (near && scene && is_one_frame(scene))
        return TRUE;
    g_autoptr(OvFloors) rough = floors_of_sample(points, !scene);
    const gboolean small = near && ov_floors_footprint(rough) <= ROOM_M2;

    if (small && is_one_level(rough, &tiling->room, high[2] - low[2]))
        return TRUE;
    if (scene && scene->n_stored_points > points->n) {
        ov_points_free(tiling->own_points);
        if (!(points = tiling->own_points = ov_scene_stored_points(scene, settings->colour, error)))
            return FALSE;
    }
    tiling->floors =
        scene ? ov_scene_floors(scene, points, error) : ov_floors_of_points(*points->xyz, points->n);
    return tiling->floors && ((small && is_one_level(tiling->floors, &tiling->room, high[2] - low[2])) ||
                              cut_into_tiles(tiling, points, error));
}

OvTiling *ov_tiling_of_points(const OvPoints *points, const OvNetSettings *settings, GError **error)
{
    g_autoptr(OvTiling) tiling = g_new0(OvTiling, 1);

    tiling->settings = *settings;
    return plan(tiling, points, NULL, error) ? g_steal_pointer(&tiling) : NULL;
}

OvTiling *ov_tiling_read(OvScenes *scenes, size_t index, const OvNetSettings *settings, GError **error)
{
    g_autoptr(OvTiling) tiling = g_new0(OvTiling, 1);
    g_autoptr(OvScene) scene = ov_scenes_get(scenes, index, error);

    if (!scene)
        return NULL;
    tiling->settings = *settings;
    tiling->own_points =
        ov_scene_points(scene, is_one_frame(scene) ? ov_example_frame_points(settings) : ROOM_POINTS_MAX,
                        settings->colour, error);
    if (!tiling->own_points)
        return NULL;
    if (!plan(tiling, tiling->own_points, scene, error)) {
        ov_fail_in(error, "%s: scene %s", ov_scenes_path(scenes), scene->name);
        return NULL;
    }
    if (!tiling->survey)
        g_clear_pointer(&tiling->own_points, ov_points_free);
    return g_steal_pointer(&tiling);
}

size_t ov_tiling_count(const OvTiling *tiling)
{
    return tiling->survey ? tiling->survey->tiles->len : 1;
}

static const OvTile *tile_at(const OvTiling *tiling, size_t tile)
{
    return &g_array_index(tiling->survey->tiles, OvTile, tile);
}

OvExample ov_tiling_take(OvTiling *tiling, size_t tile)
{
    OvExample example = tiling->room;

    tiling->room = (OvExample){0};
    if (tiling->survey) {
        g_autoptr(OvPoints) points = ov_survey_tile_points(tiling->survey, tile_at(tiling, tile));

        ov_points_thin(points, ROOM_POINTS_MAX);
        example = ov_example_from_points(points, &tiling->settings);
        if (!tile_at(tiling, tile)->floorless)
            example.floor_z = 0;
    }
    return example;
}

gboolean ov_tiling_box_in(OvBox *box, const OvTiling *tiling, size_t tile, float margin_m)
{
    return !tiling->survey || ov_tile_take_box(box, tile_at(tiling, tile), tiling->floors, margin_m);
}

gboolean ov_tiling_box_out(OvBox *box, const OvTiling *tiling, size_t tile)
{
    float offset[3];

    if (!tiling->survey)
        return TRUE;
    const gboolean owned = ov_tile_offset(offset, tile_at(tiling, tile), tiling->floors, box->x, box->y);

    box->x += offset[0];
    box->y += offset[1];
    box->z += offset[2];
    return owned;
}

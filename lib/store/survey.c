#include "store/survey.h"

#include "base/parallel.h"
#include "base/random.h"

#include <math.h>
#include <string.h>

static const float CUBE_M = 2;
static const float TALLEST_M = 8; /* a tile's points are no higher above its floor */

static const float NOWHERE[3] = {1e6F, 1e6F, 1e6F}; /* in no tile */

enum { SAMPLES_A_FRAME = 6000 };

typedef struct {
    const OvScene *scene;
    OvColumnsBuilder *columns;
} FramePass;

/* One pixel from each run, at a hashed place: whole rows would draw level lines on the walls. */
static OvPoints *sample_depth(const OvFrame *frame, const float *depth_m)
{
    const size_t width = (size_t)frame->depth.width, pixels = width * (size_t)frame->depth.height;
    const size_t run = pixels / SAMPLES_A_FRAME + 1;
    OvPoints *points = ov_points_new(pixels / run, FALSE);
    OvRandom random = {0};

    points->n = 0;
    for (size_t first = 0; first + run <= pixels; first += run) {
        const size_t pixel = first + ov_random_below(&random, run), row = pixel / width;
        float x_in_cam[3], *p = points->xyz[points->n];

        ov_camera_unproject(x_in_cam, &frame->depth, (float)(pixel % width), (float)row, depth_m[pixel]);
        ov_rigid_apply(p, &frame->world_from_cam, x_in_cam);
        points->n += depth_m[pixel] > 0;
    }
    return points;
}

static void *sample_frame(size_t item, void *context, GError **error)
{
    const OvScene *scene = ((const FramePass *)context)->scene;
    g_autofree float *depth_m = ov_scene_depth(scene, item, error);

    return depth_m ? sample_depth(&scene->frames[item], depth_m) : NULL;
}

static gboolean add_frame(size_t item, void *result, void *context, G_GNUC_UNUSED GError **error)
{
    const FramePass *pass = context;
    const OvPoints *points = result;

    ov_columns_add(pass->columns, *points->xyz, points->n,
                   (float)pass->scene->frames[item].world_from_cam.m[2][3]);
    return TRUE;
}

OvFloors *ov_scene_floors(const OvScene *scene, const OvPoints *points, GError **error)
{
    g_autoptr(OvColumnsBuilder) columns = ov_columns_begin();
    FramePass pass = {scene, columns};
    const OvJob job = {NULL, sample_frame, add_frame, (GDestroyNotify)ov_points_free, &pass};

    if (!ov_parallel(&job, 0, scene->n_frames, error))
        return NULL;
    if (points)
        ov_columns_add(columns, *points->xyz, points->n, NAN);
    return ov_floors_find(ov_columns_finish(columns));
}

/* A counting sort. */
static void group_points(OvSurvey *survey)
{
    const OvPoints *points = survey->points;
    g_autoptr(OvVoxels) cubes = ov_voxels_new(0);
    g_autoptr(GArray) bounds = g_array_new(FALSE, FALSE, sizeof(OvBox));
    g_autofree int32_t *cube = g_new(int32_t, points->n);

    for (size_t i = 0; i < points->n; i++) {
        const float *p = ov_point_in_range(points->xyz[i]) ? points->xyz[i] : NOWHERE;
        const OvBox around = {p[0], p[1], p[2], 2 * CUBE_M, 2 * CUBE_M, 2 * CUBE_M, 0};

        cube[i] = ov_voxels_add(cubes, ov_voxel_key(p, 1 / CUBE_M));
        if (cubes->count > bounds->len)
            g_array_append_val(bounds, around);
    }
    survey->cubes = ov_box_tree_new((const void *)bounds->data, bounds->len);
    survey->offsets = g_new0(size_t, cubes->count + 2);
    survey->order = g_new(uint32_t, points->n);
    for (size_t i = 0; i < points->n; i++)
        survey->offsets[cube[i] + 2]++;
    for (size_t c = 2; c < cubes->count + 2; c++)
        survey->offsets[c] += survey->offsets[c - 1];
    for (size_t i = 0; i < points->n; i++)
        survey->order[survey->offsets[cube[i] + 1]++] = (uint32_t)i;
}

OvSurvey *ov_survey_new(const OvPoints *points, const OvFloors *floors)
{
    OvSurvey *survey = g_new(OvSurvey, 1);

    *survey = (OvSurvey){.points = points, .floors = floors};
    survey->tiles = ov_tiles_plan(&survey->stray_share, floors);
    group_points(survey);
    return survey;
}

void ov_survey_free(OvSurvey *survey)
{
    if (!survey)
        return;
    g_array_unref(survey->tiles);
    ov_box_tree_free(survey->cubes);
    g_free(survey->offsets);
    g_free(survey->order);
    g_free(survey);
}

OvPoints *ov_survey_tile_points(const OvSurvey *survey, const OvTile *tile)
{
    const OvPoints *all = survey->points;
    const float *low = tile->low, high[3] = {tile->high[0], tile->high[1], tile->high[2] + TALLEST_M};
    const OvPrism prism =
        ov_prism(&(OvBox){(low[0] + high[0]) / 2, (low[1] + high[1]) / 2, (low[2] + high[2]) / 2,
                          high[0] - low[0], high[1] - low[1], high[2] - low[2], 0});
    g_autofree int32_t *near = g_new(int32_t, survey->cubes->n + 1);
    const size_t count = ov_box_tree_near(near, survey->cubes, &prism, 0);
    size_t room = 0;

    for (const int32_t *cube = near; cube < near + count; cube++)
        room += survey->offsets[*cube + 1] - survey->offsets[*cube];
    OvPoints *points = ov_points_new(room, all->rgb != NULL);

    points->n = 0;
    for (const int32_t *cube = near; cube < near + count; cube++)
        for (size_t i = survey->offsets[*cube]; i < survey->offsets[*cube + 1]; i++) {
            memcpy(points->xyz[points->n], all->xyz[survey->order[i]], sizeof *all->xyz);
            if (all->rgb)
                memcpy(points->rgb[points->n], all->rgb[survey->order[i]], sizeof *all->rgb);
            points->n += (size_t)ov_tile_take_point(points->xyz[points->n], tile, survey->floors);
        }
    return points;
}

/* A scene's points, prepared for drawing, and a place from which to see them. */
#include "geom/fit.h"
#include "geom/nms.h"
#include "geom/voxel.h"
#include "stages/view/show.h"

#define STRAY_SHARE 0.003F /* of the points, at each end of each axis */
#define ROOM_ELEVATION 0.8F
#define ROOM_TURN 0.6F          /* from the walls' direction */
#define DISTANCE_PER_SIZE 1.35F /* of the diagonal */

#define FINEST_CELL_M 0.006F
#define AREA_CELL_M 0.1F
#define SIZE_PER_SPACING 1.6F

enum { MOST_SAMPLES = 4096, READ_PER_SHOWN = 4 };

/* The voxels of this size, and in `first` (points->n), the first point of each. */
static size_t find_voxels(size_t *first, const OvPoints *points, float cell)
{
    g_autoptr(OvVoxels) voxels = ov_voxels_new(points->n / READ_PER_SHOWN + 1);

    for (size_t i = 0; i < points->n; i++) {
        const size_t count = voxels->count;

        if ((size_t)ov_voxels_add(voxels, ov_voxel_key(points->xyz[i], 1 / cell)) == count && first)
            first[count] = i;
    }
    return voxels->count;
}

static gboolean has_colour(const OvPoints *points)
{
    for (size_t i = 1; points->rgb && i < points->n; i++)
        if (memcmp(points->rgb[i], points->rgb[0], sizeof *points->rgb) != 0)
            return TRUE;
    return FALSE;
}

OvPoints *ov_shown_points(const OvScene *scene, size_t most, GError **error)
{
    g_autoptr(OvPoints) all = ov_scene_points(scene, READ_PER_SHOWN * most, TRUE, error);

    if (!all)
        return NULL;
    g_autofree size_t *kept = g_new(size_t, all->n + 1);
    const gboolean coloured = has_colour(all);
    float cell = FINEST_CELL_M;
    size_t n;

    while ((n = find_voxels(kept, all, cell)) > most)
        cell *= 1.15F * sqrtf((float)n / (float)most);
    OvPoints *points = ov_points_new(n, TRUE);

    for (size_t i = 0; i < n; i++)
        for (int k = 0; k < 3; k++) {
            points->xyz[i][k] = all->xyz[kept[i]][k];
            /* A ramp of colours that repeats about every two metres. */
            points->rgb[i][k] = coloured ? all->rgb[kept[i]][k]
                                         : (uint8_t)(150 + 70 * sinf(3 * all->xyz[kept[i]][2] + (float)k));
        }
    return points;
}

/* From a little behind and above the camera, so that depth shows. */
static void look_past_camera(OvOverview *overview, const OvRigid *world_from_cam, const float median[3])
{
    const float offset_in_cam[3] = {0.12F, -0.3F, -0.75F}; /* in distances to the scene's middle */
    float distance = 0;

    for (int k = 0; k < 3; k++) {
        overview->target[k] = median[k];
        distance = hypotf(distance, median[k] - (float)world_from_cam->m[k][3]);
    }
    for (int k = 0; k < 3; k++)
        overview->eye[k] = offset_in_cam[k] * MAX(distance, 1);
    ov_rigid_apply(overview->eye, world_from_cam, overview->eye);
}

/* From above a corner, with the longer wall running across the picture. */
static void look_into_room(OvOverview *overview, const float *samples, size_t count)
{
    const OvBox room = count ? ov_box_fit(samples, count, ov_min_area_yaw(samples, count), 0) : (OvBox){0};
    const float heading = room.yaw + ROOM_TURN + (room.l > room.w ? (float)G_PI_2 : 0);
    const float distance = MAX(DISTANCE_PER_SIZE * hypotf(hypotf(room.l, room.w), room.h), 1);
    float *target = overview->target;

    target[0] = room.x;
    target[1] = room.y;
    target[2] = overview->low[2] + room.h / 6;
    overview->eye[0] = target[0] - distance * cosf(ROOM_ELEVATION) * cosf(heading);
    overview->eye[1] = target[1] - distance * cosf(ROOM_ELEVATION) * sinf(heading);
    overview->eye[2] = target[2] + distance * sinf(ROOM_ELEVATION);
}

OvOverview ov_overview(const OvScene *scene, const OvPoints *points)
{
    const size_t count = MIN(points->n, MOST_SAMPLES), strays = (size_t)(STRAY_SHARE * (float)count);
    const float area_cells = (float)find_voxels(NULL, points, AREA_CELL_M);
    OvOverview overview = {.is_room = scene->n_frames != 1};
    float samples[MOST_SAMPLES][3], values[MOST_SAMPLES], median[3] = {0};
    int32_t order[MOST_SAMPLES];

    for (int axis = 0; axis < 3 && count > 0; axis++) {
        for (size_t i = 0; i < count; i++)
            values[i] = points->xyz[i * points->n / count][axis];
        ov_rank_scores(values, count, order);
        overview.high[axis] = values[order[strays]];
        overview.low[axis] = values[order[count - 1 - strays]];
        median[axis] = values[order[count / 2]];
        for (size_t i = 0; i < count; i++)
            samples[i][axis] = CLAMP(values[i], overview.low[axis], overview.high[axis]);
    }
    overview.point_size = SIZE_PER_SPACING * AREA_CELL_M * sqrtf(area_cells / (float)MAX(points->n, 1));
    if (overview.is_room)
        look_into_room(&overview, samples[0], count);
    else
        look_past_camera(&overview, &scene->frames[0].world_from_cam, median);
    return overview;
}

#include "stages/import/frame_choice.h"

#include "base/parallel.h"
#include "geom/voxel.h"

#include <math.h>

/* Only this many frames for each one kept have their depth read. */
enum { CANDIDATES_PER_FRAME = 3, SAMPLES_ACROSS = 64 };

static const float CELL_M = 0.15F;
/* Farther things are too small to name, and their depth is noisy enough to look like new surface. */
static const float USEFUL_RANGE_M = 4.5F;
/* A cell's worth falls by this with each chosen frame that shows it: a second view still helps. */
static const float NEXT_VIEW_WORTH = 0.3F;
/* Counted as motion for every frame, so that a still camera's frames are spread over time. */
static const double LEAST_MOTION = 1e-4;

typedef struct {
    OvScan *scan;
    OvVoxels *cells;
    GArray **shown; /* for each shot, its cells (int32_t) */
} Choice;

double ov_motion_between(const OvRigid *a, const OvRigid *b)
{
    double shift = 0, turn = 0;

    for (int i = 0; i < 3; i++) {
        shift += pow(a->m[i][3] - b->m[i][3], 2);
        turn += pow(a->m[i][2] - b->m[i][2], 2);
    }
    return MIN(sqrt(shift), 1) + sqrt(turn) + LEAST_MOTION;
}

/* Keeps `count` shots, at equal steps of the camera's motion as far as there are shots to take. */
static void thin_by_motion(OvScan *scan, size_t count)
{
    size_t n = scan->shots->len, kept = 0;
    g_autofree double *travelled = g_new0(double, n);
    g_autofree gboolean *keep = g_new0(gboolean, n);
    double next = 0;

    for (size_t i = 1; i < n; i++)
        travelled[i] = travelled[i - 1] + ov_motion_between(&ov_scan_shot(scan, i - 1)->frame.world_from_cam,
                                                            &ov_scan_shot(scan, i)->frame.world_from_cam);
    for (size_t i = 0; i < n && kept < count; i++) {
        keep[i] = travelled[i] >= next || n - i == count - kept;
        if (keep[i] && ++kept < count)
            next = travelled[i] + (travelled[n - 1] - travelled[i]) / (double)(count - kept);
    }
    ov_scan_keep_shots(scan, keep);
}

static void *find_cells(size_t item, void *context, GError **error)
{
    OvShot *shot = ov_scan_shot(((Choice *)context)->scan, item);
    g_autofree uint16_t *units = ov_shot_load_depth(shot, error);
    OvFrame near = shot->frame;

    if (!units)
        return NULL;
    ov_shot_unload(shot);
    near.max_depth_m = USEFUL_RANGE_M;

    g_autofree float *depth_m = ov_frame_metres(&near, units);
    g_autoptr(OvPoints) points =
        ov_frame_points(&near, depth_m, NULL, MAX(near.depth.width / SAMPLES_ACROSS, 1));
    OvVoxels *cells = ov_voxels_new(points->n);

    for (size_t i = 0; i < points->n; i++)
        ov_voxels_add(cells, ov_voxel_key(points->xyz[i], 1 / CELL_M));
    return cells;
}

static gboolean number_cells(size_t item, void *result, void *context, GError **error G_GNUC_UNUSED)
{
    Choice *choice = context;
    const OvVoxels *cells = result;

    for (size_t i = 0; i < cells->count; i++) {
        int32_t cell = ov_voxels_add(choice->cells, cells->keys[i]);

        g_array_append_val(choice->shown[item], cell);
    }
    return TRUE;
}

/* Greedy. A frame's gain never rises, so its last one bounds it and most need no new sum. */
static void keep_best(const Choice *choice, size_t budget)
{
    size_t n = choice->scan->shots->len;
    g_autofree double *worth = g_new(double, choice->cells->count + 1), *gain = g_new(double, n);
    g_autofree gboolean *keep = g_new0(gboolean, n);

    for (size_t c = 0; c < choice->cells->count; c++)
        worth[c] = 1;
    for (size_t i = 0; i < n; i++)
        gain[i] = INFINITY;
    for (size_t round = 0; round < budget; round++) {
        size_t best = n;

        for (size_t i = 0; i < n; i++) {
            if (keep[i] || (best < n && gain[i] <= gain[best]))
                continue;
            gain[i] = 0;
            for (guint k = 0; k < choice->shown[i]->len; k++)
                gain[i] += worth[g_array_index(choice->shown[i], int32_t, k)];
            if (best == n || gain[i] > gain[best])
                best = i;
        }
        keep[best] = TRUE;
        for (guint k = 0; k < choice->shown[best]->len; k++)
            worth[g_array_index(choice->shown[best], int32_t, k)] *= NEXT_VIEW_WORTH;
    }
    ov_scan_keep_shots(choice->scan, keep);
}

gboolean ov_choose_frames(OvScan *scan, size_t budget, GError **error)
{
    if (scan->shots->len <= budget)
        return TRUE;
    if (scan->shots->len > budget * CANDIDATES_PER_FRAME)
        thin_by_motion(scan, budget * CANDIDATES_PER_FRAME);

    g_autoptr(OvVoxels) cells = ov_voxels_new(0);
    g_autoptr(GPtrArray) shown = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

    for (size_t i = 0; i < scan->shots->len; i++)
        g_ptr_array_add(shown, g_array_new(FALSE, FALSE, sizeof(int32_t)));

    Choice choice = {scan, cells, (GArray **)shown->pdata};
    OvJob job = {NULL, find_cells, number_cells, (GDestroyNotify)ov_voxels_free, &choice};

    if (!ov_parallel(&job, 0, scan->shots->len, error))
        return FALSE;
    keep_best(&choice, budget);
    return TRUE;
}

/* ---- Chosen by the user ---- */

/* By the name that scene-export gives the frame's image, with or without folders. */
static gboolean lists_export(const OvImageNames *index, const OvScan *scan, size_t shot, const char *mark)
{
    g_autofree char *scene = ov_shot_scene_name(scan, shot);
    g_autofree char *name = g_strconcat(scene, scan->is_frame ? "" : mark, ".jpg", NULL);

    return ov_image_names_find(index, name) != OV_IMAGE_UNKNOWN ||
           ov_image_names_find(index, g_strdelimit(name, "/", '_')) != OV_IMAGE_UNKNOWN;
}

static gboolean is_indexed(const OvImageNames *index, const OvScan *scan, size_t position)
{
    OvShot *shot = ov_scan_shot(scan, position);

    if (ov_image_names_find(index, shot->frame.path) == OV_IMAGE_UNKNOWN)
        return lists_export(index, scan, position, shot->quarter_turns ? OV_UPRIGHT : "");
    shot->quarter_turns = 0; /* the detector saw the image as it is stored */
    return TRUE;
}

gboolean ov_keep_indexed_frames(OvScan *scan, const OvImageNames *index)
{
    g_autofree gboolean *keep = g_new(gboolean, scan->shots->len);
    gboolean any = FALSE;

    for (size_t i = 0; i < scan->shots->len; i++)
        any |= keep[i] = is_indexed(index, scan, i);
    if (any)
        ov_scan_keep_shots(scan, keep);
    return any;
}

void ov_keep_every_nth_frame(OvScan *scan, size_t stride)
{
    g_autofree gboolean *keep = g_new(gboolean, scan->shots->len);

    for (size_t i = 0; i < scan->shots->len; i++)
        keep[i] = i % stride == 0;
    ov_scan_keep_shots(scan, keep);
}

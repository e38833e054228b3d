#include "stages/import/frame_choice.h"

#include "base/parallel.h"
#include "geom/coverage.h"
#include "geom/voxel.h"
#include "stages/import/agreement.h"

#include <math.h>

/* Only this many frames for each one kept have their depth read. */
enum { CANDIDATES_PER_FRAME = 3, SAMPLES_ACROSS = 64 };
/* A budget by size is this, or a frame for each cube of CUBE_M in which a surface is seen. */
enum { LEAST_BUDGET = 100 };

static const float CELL_M = 0.15F, CUBE_M = 1.05F;
/* Farther things are too small to name, and their depth is noisy enough to look like new surface. */
static const float USEFUL_RANGE_M = 4.5F;
/* Counted as motion for every frame, so that a still camera's frames are spread over time. */
static const double LEAST_MOTION = 1e-4;

/* What is kept of a candidate's depth. */
typedef struct {
    OvVoxels *cells;
    OvDepthView small; /* where frames are checked */
} Glimpse;

typedef struct {
    OvScan *scan;
    gboolean with_cells;
    GArray *candidates; /* of guint: places in the scan, rising. The next two go by these. */
    GPtrArray *shown;   /* of GArrays of cells (int32_t) */
    GArray *views;
    OvVoxels *cells;
} Choice;

static void clear_choice(Choice *choice)
{
    g_clear_pointer(&choice->candidates, g_array_unref);
    g_clear_pointer(&choice->shown, g_ptr_array_unref);
    g_clear_pointer(&choice->views, g_array_unref);
    g_clear_pointer(&choice->cells, ov_voxels_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Choice, clear_choice)

static OvShot *candidate_shot(const Choice *choice, size_t candidate)
{
    return ov_scan_shot(choice->scan, g_array_index(choice->candidates, guint, candidate));
}

double ov_motion_between(const OvRigid *a, const OvRigid *b)
{
    double shift = 0, turn = 0;

    for (int i = 0; i < 3; i++) {
        shift += pow(a->m[i][3] - b->m[i][3], 2);
        turn += pow(a->m[i][2] - b->m[i][2], 2);
    }
    return MIN(sqrt(shift), 1) + sqrt(turn) + LEAST_MOTION;
}

/* Adds up to `count` of the shots with colour, or of those without, at equal steps of the camera's motion. */
static void add_by_motion(GArray *candidates, const OvScan *scan, gboolean with_color, size_t count)
{
    g_autofree guint *shots = g_new(guint, scan->shots->len);
    g_autofree double *travelled = g_new0(double, scan->shots->len);
    size_t n = 0, kept = 0;
    double next = 0;

    for (guint i = 0; i < scan->shots->len; i++)
        if ((ov_scan_shot(scan, i)->color_at.file != NULL) == with_color)
            shots[n++] = i;
    for (size_t i = 1; i < n; i++)
        travelled[i] =
            travelled[i - 1] + ov_motion_between(&ov_scan_shot(scan, shots[i - 1])->frame.world_from_cam,
                                                 &ov_scan_shot(scan, shots[i])->frame.world_from_cam);
    for (size_t i = 0; i < n && kept < count; i++) {
        if (travelled[i] < next && n - i > count - kept)
            continue;
        g_array_append_val(candidates, shots[i]);
        if (++kept < count)
            next = travelled[i] + (travelled[n - 1] - travelled[i]) / (double)(count - kept);
    }
}

static void free_glimpse(void *glimpse)
{
    ov_voxels_free(((Glimpse *)glimpse)->cells);
    g_free(((Glimpse *)glimpse)->small.units);
    g_free(glimpse);
}

static void *take_glimpse(size_t item, void *context, GError **error)
{
    const Choice *choice = context;
    OvShot *shot = candidate_shot(choice, item);
    g_autofree uint16_t *units = ov_shot_load_depth(shot, error);
    OvFrame near = shot->frame;

    if (!units)
        return NULL;
    ov_shot_unload(shot);
    near.max_depth_m = USEFUL_RANGE_M;

    g_autofree float *depth_m = choice->with_cells ? ov_frame_metres(&near, units) : NULL;
    g_autoptr(OvPoints) points =
        depth_m ? ov_frame_points(&near, depth_m, NULL, MAX(near.depth.width / SAMPLES_ACROSS, 1))
                : ov_points_new(0, FALSE);
    Glimpse glimpse = {.cells = ov_voxels_new(points->n)};

    for (size_t i = 0; i < points->n; i++)
        ov_voxels_add(glimpse.cells, ov_voxel_key(points->xyz[i], 1 / CELL_M));
    if (choice->scan->check_frames)
        glimpse.small =
            ov_view_shrunk(&(OvDepthView){near.depth, near.world_from_cam, units}, OV_AGREEMENT_SIDE);
    return g_memdup2(&glimpse, sizeof glimpse);
}

static gboolean keep_glimpse(size_t item G_GNUC_UNUSED, void *result, void *context,
                             GError **error G_GNUC_UNUSED)
{
    Choice *choice = context;
    Glimpse *glimpse = result;
    GArray *shown = g_array_sized_new(FALSE, FALSE, sizeof(int32_t), (guint)glimpse->cells->count);

    for (size_t i = 0; i < glimpse->cells->count; i++)
        g_array_append_vals(shown, &(int32_t){ov_voxels_add(choice->cells, glimpse->cells->keys[i])}, 1);
    g_ptr_array_add(choice->shown, shown);
    g_array_append_val(choice->views, glimpse->small);
    glimpse->small.units = NULL;
    return TRUE;
}

static int compare_places(const void *a, const void *b)
{
    return (*(const guint *)a > *(const guint *)b) - (*(const guint *)a < *(const guint *)b);
}

/* Reads the depth of up to `count` shots. Only those with colour can be named, so they come first. */
static gboolean read_candidates(Choice *choice, size_t count, GError **error)
{
    clear_choice(choice);
    *choice = (Choice){choice->scan,
                       choice->with_cells,
                       g_array_new(FALSE, FALSE, sizeof(guint)),
                       g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                       ov_views_new(),
                       ov_voxels_new(0)};
    add_by_motion(choice->candidates, choice->scan, TRUE, count);
    add_by_motion(choice->candidates, choice->scan, FALSE, count - choice->candidates->len);
    g_array_sort(choice->candidates, compare_places);
    return ov_parallel(&(OvJob){NULL, take_glimpse, keep_glimpse, free_glimpse, choice}, 0,
                       choice->candidates->len, error);
}

static size_t count_cubes(const OvVoxels *cells)
{
    const OvVoxelKey mask = (1 << OV_VOXEL_BITS) - 1, side = (OvVoxelKey)lroundf(CUBE_M / CELL_M);
    g_autoptr(OvVoxels) cubes = ov_voxels_new(0);

    for (size_t i = 0; i < cells->count; i++) {
        OvVoxelKey cube = 0;

        for (int shift = 0; shift < 3 * OV_VOXEL_BITS; shift += OV_VOXEL_BITS)
            cube |= (cells->keys[i] >> shift & mask) / side << shift;
        ov_voxels_add(cubes, cube);
    }
    return cubes->count;
}

/* The scan's size shows only as its depth is read, so the candidates at least double until they are enough.
 */
static gboolean find_budget(size_t *budget, Choice *choice, GError **error)
{
    *budget = LEAST_BUDGET;
    for (size_t count = 0; 2 * count < CANDIDATES_PER_FRAME * *budget && count < choice->scan->shots->len;) {
        count = CANDIDATES_PER_FRAME * *budget;
        if (!read_candidates(choice, count, error))
            return FALSE;
        *budget = MAX(*budget, count_cubes(choice->cells));
    }
    return TRUE;
}

/* Those with colour come first. Sets `keep`, by shot. */
static void pick_best(gboolean *keep, const Choice *choice, size_t budget)
{
    g_autofree double *worth = ov_cell_worths_new(choice->cells->count);
    g_autofree OvCoveringView *views = g_new(OvCoveringView, choice->candidates->len);

    for (int with_color = TRUE; with_color >= FALSE; with_color--) {
        size_t n = 0;

        for (size_t i = 0; i < choice->candidates->len; i++) {
            const OvShot *shot = candidate_shot(choice, i);

            if (!shot->contradicts && (shot->color_at.file != NULL) == with_color)
                views[n++] = (OvCoveringView){i, .cells = choice->shown->pdata[i]};
        }
        n = ov_cover_greedily(views, n, budget, worth, FALSE);
        for (size_t i = 0; i < n; i++)
            keep[g_array_index(choice->candidates, guint, views[i].frame)] = TRUE;
        budget -= n;
    }
}

static gboolean check_candidates(const Choice *choice, GError **error)
{
    g_autofree gboolean *fits = g_new(gboolean, choice->views->len);

    if (!ov_find_consensus(fits, choice->views, candidate_shot(choice, 0)->frame.units_per_m, error))
        return ov_fail_in(error, "%s", choice->scan->name);
    for (guint i = 0; i < choice->views->len; i++)
        candidate_shot(choice, i)->contradicts = !fits[i];
    return TRUE;
}

gboolean ov_choose_frames(OvScan *scan, int max_frames, GError **error)
{
    const size_t n = scan->shots->len;
    size_t budget = max_frames == OV_FRAMES_BY_SIZE ? LEAST_BUDGET
                    : max_frames == OV_ALL_FRAMES   ? n
                                                    : (size_t)max_frames;
    g_auto(Choice) choice = {.scan = scan, n > budget};
    g_autofree gboolean *keep = g_new0(gboolean, n);

    if (!n || (n <= budget && !scan->check_frames))
        return TRUE;
    if (!(max_frames == OV_FRAMES_BY_SIZE ? find_budget(&budget, &choice, error)
                                          : read_candidates(&choice, CANDIDATES_PER_FRAME * budget, error)) ||
        (scan->check_frames && !check_candidates(&choice, error)))
        return FALSE;
    pick_best(keep, &choice, budget);
    for (size_t i = 0; i < n; i++) {
        keep[i] |= ov_scan_shot(scan, i)->contradicts;
        if (!keep[i])
            ov_scan_skip(scan, "frames that add the least surface (--max-frames 0 keeps all)",
                         ov_scan_shot(scan, i)->frame.name);
    }
    ov_scan_keep_shots(scan, keep);
    ov_scan_drop_lost(scan);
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
        return lists_export(index, scan, position, ov_shot_mark(shot));
    /* The detector saw the image as it was recorded. */
    shot->quarter_turns = 0;
    if (*ov_shot_mark(shot))
        shot->frame.recorded_lens = shot->color_lens;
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

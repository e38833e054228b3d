#include "stages/import/import.h"

#include "base/log.h"
#include "base/output.h"
#include "base/parallel.h"
#include "formats/coco_records.h"
#include "formats/files.h"
#include "stages/import/frame_choice.h"
#include "stages/import/load.h"
#include "stages/import/own_boxes.h"
#include "stages/import/skips.h"

enum { BATCH_GROWTH = 4, MAX_BATCH_PER_THREAD = 16 };

typedef struct {
    const OvImportOptions *options;
    OvSource *source;
    char *boxes_path; /* of the boxes for all scans, or NULL */

    OvImageNames *index; /* the images that it lists; NULL without one */
    OvBoxes *own_boxes;

    OvScenesWriter *writer;
    OvBoxes *truth;     /* NULL if not asked for */
    GPtrArray *waiting; /* of Result: read, and not yet written */
    OvSkips *skips;
    size_t n_scenes, n_frames, n_colorless, n_own, n_held, n_unindexed;
    char *emptiest;  /* the first own boxes that mostly hold no points */
    char *first_own; /* the first file of own boxes */
    OvBoxVotes votes;
} Import;

/* Counted by reference. */
typedef struct {
    Import *import;
    OvScan *scan;
    gboolean unindexed, loaded;
    const char *boxes_path; /* that gave the user's own boxes, or NULL */
    GArray *unheld;         /* of OvBox: those in which no point has been found */
    size_t n_own;
} Result;

static void clear_import(Import *import)
{
    ov_skips_free(import->skips);
    g_ptr_array_unref(import->waiting);
    g_clear_pointer(&import->own_boxes, ov_boxes_free);
    g_clear_pointer(&import->truth, ov_boxes_free);
    ov_scenes_writer_free(import->writer);
    g_clear_pointer(&import->index, ov_image_names_free);
    ov_source_free(import->source);
    g_free(import->boxes_path);
    g_free(import->emptiest);
    g_free(import->first_own);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Import, clear_import)

char *ov_import_boxes_path(const OvSource *source, const OvImportOptions *options)
{
    return options->boxes ? g_strdup(options->boxes)
                          : ov_find_path(source->root, (const char *[]){OV_BOXES_FILE, NULL});
}

static gboolean select_scans(Import *import, const char *source_path, GError **error)
{
    const OvImportOptions *options = import->options;
    g_autoptr(OvNames) absent = ov_names_new();

    if (!(import->source = ov_source_open(source_path, &options->source, error)) ||
        !ov_source_choose(import->source, options->split, options->shard, absent, error))
        return FALSE;
    for (size_t i = 0; i < absent->n && options->shard.index == 0; i++)
        ov_skips_add(import->skips, "listed scans that are absent", absent->name[i]);
    import->boxes_path = ov_import_boxes_path(import->source, options);
    return TRUE;
}

/* ---- One scan, on any thread ---- */

static gboolean choose_frames(Result *result, const Import *import, GError **error)
{
    OvScan *scan = result->scan;
    gboolean indexed = import->index && ov_keep_indexed_frames(scan, import->index);

    result->unindexed = import->index && scan->shots->len && !indexed;
    if (!indexed)
        ov_keep_every_nth_frame(scan, (size_t)import->options->stride);
    ov_scan_drop_lost(scan);
    return ov_choose_frames(scan, indexed ? OV_ALL_FRAMES : import->options->max_frames, error);
}

static gboolean check_names(const OvScan *scan, GError **error)
{
    g_autoptr(OvNames) names = ov_names_new();

    for (size_t i = 0; i < scan->shots->len; i++) {
        const OvShot *shot = ov_scan_shot(scan, i);

        if (ov_names_add(names, shot->frame.name) != (int)i)
            return ov_fail(error, "%s: is a second frame named %s", shot->depth_at.file, shot->frame.name);
    }
    return TRUE;
}

static void take_scene(Result *result, const Import *import, const OvBoxes *boxes, const char *path,
                       gboolean alone)
{
    const char *coordinates = boxes->protocol.coordinates;
    int scene = alone && boxes->scenes->n == 1 ? 0 : ov_names_find(boxes->scenes, result->scan->name);

    g_clear_pointer(&result->scan->truth, ov_boxes_free);
    g_clear_pointer(&result->scan->point_label, g_free);
    if (scene < 0)
        return;
    ov_own_boxes_take(result->scan, boxes, (size_t)scene,
                      *coordinates ? !g_str_equal(coordinates, "world")
                                   : import->source->layout->boxes_in_source);
    result->boxes_path = path;
}

/* A file that goes with a single scan may call it anything. */
static gboolean take_own_boxes(Result *result, const Import *import, GError **error)
{
    const char *own_file = import->options->boxes ? NULL : result->scan->boxes_file;

    if (own_file) {
        g_autoptr(OvBoxes) boxes = ov_boxes_read(own_file, error);

        if (boxes)
            take_scene(result, import, boxes, own_file, !result->scan->is_frame);
        return boxes != NULL;
    }
    if (import->own_boxes)
        take_scene(result, import, import->own_boxes, import->boxes_path, import->source->scans->n == 1);
    return TRUE;
}

static void clear_result(void *result)
{
    ov_scan_free(((Result *)result)->scan);
    g_array_unref(((Result *)result)->unheld);
}

static void release_result(void *result)
{
    g_rc_box_release_full(result, clear_result);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Result, release_result)

static gboolean is_by_frames(const Result *result)
{
    return result->scan->is_frame || result->import->source->options.by_frames;
}

static gboolean load(Result *result, OvShotTaker take, GError **error)
{
    const Import *import = result->import;
    OvLoadOptions options = {import->source->options.by_frames,
                             import->truth != NULL,
                             (float)import->options->voxel_m,
                             import->source->label_table,
                             take,
                             result};

    return result->loaded = ov_scan_load(result->scan, &options, error);
}

/* A scan of several frames is left unloaded. */
static void *read_scan(size_t item, void *context, GError **error)
{
    Import *import = context;
    const OvSource *source = import->source;
    size_t index = source->chosen[item];
    OvScan *scan = ov_scan_new(source->scans->name[index]);
    g_autoptr(Result) result = g_rc_box_new(Result);

    *result = (Result){import, scan, .unheld = g_array_new(FALSE, FALSE, sizeof(OvBox))};
    if (!source->layout->read(scan, source, index, error) ||
        (import->truth && !take_own_boxes(result, import, error)) || !choose_frames(result, import, error) ||
        !check_names(scan, error))
        return NULL;
    if (result->boxes_path)
        result->n_own = g_array_append_vals(result->unheld, scan->truth->box, (guint)scan->truth->n)->len;
    return scan->shots->len > 1 || load(result, NULL, error) ? g_steal_pointer(&result) : NULL;
}

/* ---- Writing, in order ---- */

static gboolean write_frame(size_t position, void *context, GError **error)
{
    Result *result = context;
    Import *import = result->import;
    const OvScan *scan = result->scan;
    const OvShot *shot = ov_scan_shot(scan, position);

    ov_scenes_add_frame(import->writer, &shot->frame, shot->color, shot->depth);
    import->n_frames++;
    import->n_colorless += !shot->color;
    if (!is_by_frames(result))
        return TRUE;

    g_autofree char *name = ov_shot_scene_name(scan, position);

    import->n_scenes++;
    return (scan->points ||
            ov_own_boxes_test_shot(result->unheld, scan->is_frame ? &import->votes : NULL, shot, error)) &&
           ov_scenes_add_scene(import->writer, name, &scan->world_from_source, NULL, error);
}

static void count_scan(Import *import, const Result *result)
{
    const OvScan *scan = result->scan;

    if (import->truth && scan->truth)
        ov_boxes_append(import->truth, scan->truth);
    if (scan->points)
        ov_own_boxes_test(result->unheld, &import->votes, scan->points);

    size_t n_held = result->n_own - result->unheld->len;

    if (!import->emptiest && 2 * n_held < result->n_own)
        import->emptiest = g_strdup(result->boxes_path);
    if (!import->first_own)
        import->first_own = g_strdup(result->boxes_path);
    import->n_own += result->n_own;
    import->n_held += n_held;
    import->n_unindexed += result->unindexed != FALSE;
}

static gboolean write_scan(Import *import, Result *result, GError **error)
{
    const OvScan *scan = result->scan;
    gboolean by_frames = is_by_frames(result);

    if (result->loaded ? scan->shots->len && !write_frame(0, result, error)
                       : !load(result, write_frame, error))
        return FALSE;
    for (guint i = 0; i < scan->skips->len; i++)
        ov_skips_add(import->skips, g_array_index(scan->skips, OvSkip, i).what,
                     g_array_index(scan->skips, OvSkip, i).place);
    if (by_frames ? !scan->shots->len : !scan->points->n) {
        if (!scan->is_frame)
            ov_skips_add(import->skips,
                         by_frames ? "scans without a usable frame"
                                   : "scans without points or a usable frame",
                         scan->name);
        return TRUE;
    }
    count_scan(import, result);
    import->n_scenes += !by_frames;
    return by_frames ||
           ov_scenes_add_scene(import->writer, scan->name, &scan->world_from_source, scan->points, error);
}

static gboolean take_scan(size_t item G_GNUC_UNUSED, void *result, void *context, GError **error)
{
    Import *import = context;

    if (((Result *)result)->loaded && !import->waiting->len)
        return write_scan(import, result, error);
    g_ptr_array_add(import->waiting, g_rc_box_acquire(result));
    return TRUE;
}

/* The threads share out a batch of scans. Those of several frames wait for its end; then the threads share
 * out each one's frames, which go straight to the file. Batches grow while no scan waits. */
static gboolean import_scans(Import *import, GError **error)
{
    const size_t n = import->source->n_chosen, threads = (size_t)ov_threads();
    const OvJob job = {NULL, read_scan, take_scan, release_result, import};
    g_autoptr(OvProgress) progress = ov_progress_new("scans", n);

    for (size_t first = 0, batch = threads; first < n;) {
        size_t end = MIN(first + batch, n);

        if (!ov_parallel(&job, first, end, error))
            return FALSE;
        for (guint i = 0; i < import->waiting->len; i++)
            if (!write_scan(import, import->waiting->pdata[i], error))
                return FALSE;
        batch = import->waiting->len ? threads : MIN(BATCH_GROWTH * batch, MAX_BATCH_PER_THREAD * threads);
        g_ptr_array_set_size(import->waiting, 0);
        ov_progress_add(progress, end - first);
        first = end;
    }
    return TRUE;
}

static gboolean add_image(OvCocoSection section, const OvCocoRecord *record, void *context, GError **error)
{
    Import *import = context;

    if (section != OV_COCO_IMAGES)
        return TRUE;
    if (!*record->name)
        return ov_fail(error, "expected a file_name");
    if (!import->index)
        import->index = ov_image_names_new();
    ov_image_names_add(import->index, record->name, 0);
    return TRUE;
}

static gboolean read_index(Import *import, GError **error)
{
    const char *path = import->options->index;

    return ov_coco_visit(path, FALSE, add_image, import, error) &&
           (import->index ||
            ov_fail(error, "%s: expected a COCO index with a list of images, found none", path));
}

static gboolean read_own_boxes(Import *import, GError **error)
{
    const OvNames *scans = import->source->scans;

    if (!(import->own_boxes = ov_boxes_read(import->boxes_path, error)))
        return FALSE;

    const OvNames *scenes = import->own_boxes->scenes;

    if (scans->n == 1 && scenes->n == 1)
        return TRUE;
    if (scenes->n == 0)
        return ov_fail(error, "%s: expected boxes, found none", import->boxes_path);
    for (size_t i = 0; i < scenes->n && import->options->shard.index == 0; i++)
        if (ov_names_find(scans, scenes->name[i]) < 0)
            ov_skips_add(import->skips, "annotated scenes that name no scan", scenes->name[i]);
    return ov_check_scenes_shared(scenes, import->boxes_path, scans, import->source->root, error);
}

static gboolean check_result(const Import *import, GError **error)
{
    g_autoptr(GString) causes = g_string_new(NULL);
    g_auto(GStrv) skipped = ov_skips_describe(import->skips);

    if (2 * import->n_held < import->n_own)
        return ov_fail(error,
                       "%s: only %zu of %zu boxes hold any points; they must be in metres, in the scan's own "
                       "coordinates",
                       import->emptiest, import->n_held, import->n_own);
    if (!ov_box_votes_check(&import->votes, import->first_own, error))
        return FALSE;
    if (import->n_scenes || import->options->shard.count > 1)
        return TRUE;
    for (GStrv cause = skipped; *cause; cause++)
        g_string_append_printf(causes, "; %s", *cause);
    return ov_fail(error, "%s: found no usable scan%s", import->source->root, causes->str);
}

static void report(const Import *import)
{
    g_autofree char *protocol = ov_protocol_describe(&import->source->protocol);
    g_auto(GStrv) skipped = ov_skips_describe(import->skips);

    for (GStrv line = skipped; *line; line++)
        ov_note("%s", *line);
    if (import->n_colorless)
        ov_note("frames without colour, which give only points: %zu", import->n_colorless);
    if (import->n_unindexed)
        ov_note("scans with no frame in %s, imported as without it: %zu", import->options->index,
                import->n_unindexed);
    if (import->truth)
        ov_note("%zu scenes with %zu frames; %zu are annotated, with %zu boxes (%s)", import->n_scenes,
                import->n_frames, import->truth->scenes->n, import->truth->n, protocol);
    else
        ov_note("%zu scenes with %zu frames (%s)", import->n_scenes, import->n_frames, protocol);
}

gboolean ov_import(const char *scenes_path, const char *truth_path, const char *source_path,
                   const OvImportOptions *options, GError **error)
{
    g_auto(Import) import = {.options = options,
                             .waiting = g_ptr_array_new_with_free_func(release_result),
                             .skips = ov_skips_new()};

    if (!select_scans(&import, source_path, error))
        return FALSE;

    OvSource *source = import.source;

    if ((options->index && !read_index(&import, error)) ||
        (truth_path && import.boxes_path && !read_own_boxes(&import, error)) ||
        !source->layout->prepare(source, error) ||
        !(import.writer = ov_scenes_create(scenes_path, &source->protocol, error)))
        return FALSE;
    import.truth = truth_path ? ov_boxes_new(&source->protocol, NULL) : NULL;
    if (!import_scans(&import, error) || !check_result(&import, error))
        return FALSE;

    g_autoptr(OvOutputGroup) outputs = ov_output_group_begin();

    if ((truth_path && !ov_boxes_write(import.truth, truth_path, error)) ||
        !ov_scenes_commit(import.writer, error) || !ov_output_group_commit(outputs, error))
        return FALSE;
    report(&import);
    return TRUE;
}

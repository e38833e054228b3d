#include "formats/scans/import.h"

#include "base/log.h"
#include "base/output.h"
#include "base/parallel.h"
#include "formats/coco_records.h"
#include "formats/files.h"
#include "formats/image_names.h"
#include "formats/scans/frame_choice.h"
#include "formats/scans/load.h"
#include "formats/scans/own_boxes.h"

typedef struct {
    const char *what;
    char *first;
    size_t count;
} Tally;

typedef struct {
    const OvImportOptions *options;
    OvSource *source;
    char *boxes_path; /* of the boxes for all scans, or NULL */

    OvImageNames *index; /* the images that it lists; NULL without one */
    OvBoxes *own_boxes;

    OvScenesWriter *writer;
    OvBoxes *truth; /* NULL if not asked for */
    GArray *tallies;
    size_t n_scenes, n_frames, n_own, n_held, n_unindexed;
    char *emptiest; /* the first own boxes that mostly hold no points */
} Import;

typedef struct {
    OvScan *scan;
    const char *boxes_path;
    size_t n_own, n_held;
    gboolean unindexed;
} Result;

static void clear_import(Import *import)
{
    for (guint i = 0; import->tallies && i < import->tallies->len; i++)
        g_free(g_array_index(import->tallies, Tally, i).first);
    g_clear_pointer(&import->tallies, g_array_unref);
    g_clear_pointer(&import->own_boxes, ov_boxes_free);
    g_clear_pointer(&import->truth, ov_boxes_free);
    ov_scenes_writer_free(import->writer);
    g_clear_pointer(&import->index, ov_image_names_free);
    ov_source_free(import->source);
    g_free(import->boxes_path);
    g_free(import->emptiest);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Import, clear_import)

static void count_skip(Import *import, const char *what, const char *place)
{
    guint i = 0;

    while (i < import->tallies->len && !g_str_equal(g_array_index(import->tallies, Tally, i).what, what))
        i++;
    if (i == import->tallies->len)
        g_array_append_vals(import->tallies, &(Tally){what, g_strdup(place), 0}, 1);
    g_array_index(import->tallies, Tally, i).count++;
}

char *ov_import_boxes_path(const OvSource *source, const OvImportOptions *options)
{
    return options->boxes ? g_strdup(options->boxes)
                          : ov_find_path(source->root, (const char *[]){OV_BOXES_FILE, NULL});
}

static gboolean select_scans(Import *import, const char *source_path, GError **error)
{
    const OvImportOptions *options = import->options;
    g_autoptr(OvNames) absent = ov_names_new();

    import->tallies = g_array_new(FALSE, FALSE, sizeof(Tally));
    if (!(import->source = ov_source_open(source_path, &options->source, error)) ||
        !ov_source_choose(import->source, options->split, options->shard, absent, error))
        return FALSE;
    for (size_t i = 0; i < absent->n && options->shard.index == 0; i++)
        count_skip(import, "listed scans that are absent", absent->name[i]);
    import->boxes_path = ov_import_boxes_path(import->source, options);
    return TRUE;
}

/* ---- One scan, on any thread ---- */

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

static gboolean choose_frames(Result *result, const Import *import, GError **error)
{
    OvScan *scan = result->scan;
    size_t n = scan->shots->len, listed = 0;
    g_autofree gboolean *keep = g_new0(gboolean, n);

    for (size_t i = 0; import->index && i < n; i++) {
        keep[i] = is_indexed(import->index, scan, i);
        listed += keep[i] != FALSE;
    }
    result->unindexed = import->index && n && !listed;
    for (size_t i = 0; !listed && i < n; i++)
        keep[i] = i % (size_t)import->options->stride == 0;
    ov_scan_keep_shots(scan, keep);
    ov_scan_drop_lost(scan);
    return listed || !import->options->max_frames ||
           ov_choose_frames(scan, (size_t)import->options->max_frames, error);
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

static void free_result(Result *result)
{
    ov_scan_free(result->scan);
    g_free(result);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Result, free_result)

static void *read_scan(size_t item, void *context, GError **error)
{
    const Import *import = context;
    const OvSource *source = import->source;
    size_t index = source->chosen[item];
    OvLoadOptions load = {source->options.by_frames, import->truth != NULL, (float)import->options->voxel_m,
                          source->nyu_classes};
    g_autoptr(Result) result = g_new0(Result, 1);
    OvScan *scan = result->scan = ov_scan_new(source->scans->name[index]);

    if (!source->layout->read(scan, source, index, error) ||
        (import->truth && !take_own_boxes(result, import, error)) || !choose_frames(result, import, error) ||
        !check_names(scan, error))
        return NULL;

    g_autoptr(OvBoxes) own = ov_boxes_new(NULL, NULL); /* loading may cut the truth into frames */

    if (result->boxes_path)
        ov_boxes_append(own, scan->truth);
    if (!ov_scan_load(scan, &load, error) ||
        (own->n && !ov_own_boxes_count_held(&result->n_held, scan, own, error)))
        return NULL;
    result->n_own = own->n;
    return g_steal_pointer(&result);
}

/* ---- Writing, in order ---- */

static gboolean write_scenes(Import *import, const OvScan *scan, gboolean by_frames, GError **error)
{
    for (size_t i = 0; i < scan->shots->len; i++) {
        const OvShot *shot = ov_scan_shot(scan, i);
        g_autofree char *name = ov_shot_scene_name(scan, i);

        ov_scenes_add_frame(import->writer, &shot->frame, shot->color, shot->depth);
        if (by_frames && !ov_scenes_add_scene(import->writer, name, &scan->world_from_source, NULL, error))
            return FALSE;
    }
    import->n_frames += scan->shots->len;
    import->n_scenes += by_frames ? scan->shots->len : 1;
    return by_frames ||
           ov_scenes_add_scene(import->writer, scan->name, &scan->world_from_source, scan->points, error);
}

static gboolean write_scan(size_t item G_GNUC_UNUSED, void *work, void *context, GError **error)
{
    Import *import = context;
    const Result *result = work;
    const OvScan *scan = result->scan;
    gboolean by_frames = scan->is_frame || import->source->options.by_frames;

    for (guint i = 0; i < scan->skips->len; i++)
        count_skip(import, g_array_index(scan->skips, OvSkip, i).what,
                   g_array_index(scan->skips, OvSkip, i).place);
    if (by_frames ? !scan->shots->len : !scan->points->n) {
        if (!scan->is_frame)
            count_skip(import,
                       by_frames ? "scans without a usable frame" : "scans without points or a usable frame",
                       scan->name);
        return TRUE;
    }
    if (!write_scenes(import, scan, by_frames, error))
        return FALSE;
    if (import->truth && scan->truth)
        ov_boxes_append(import->truth, scan->truth);
    if (!import->emptiest && 2 * result->n_held < result->n_own)
        import->emptiest = g_strdup(result->boxes_path);
    import->n_own += result->n_own;
    import->n_held += result->n_held;
    import->n_unindexed += result->unindexed != FALSE;
    return TRUE;
}

static gboolean add_image(OvCocoSection section, const OvCocoRecord *record, void *context, GError **error)
{
    Import *import = context;

    if (section != OV_COCO_IMAGES)
        return TRUE;
    if (!record->name->len)
        return ov_fail(error, "expected a file_name");
    if (!import->index)
        import->index = ov_image_names_new();
    ov_image_names_add(import->index, record->name->str, 0);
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
    size_t known = 0;

    if (!(import->own_boxes = ov_boxes_read(import->boxes_path, error)))
        return FALSE;

    const OvNames *scenes = import->own_boxes->scenes;

    if (scans->n == 1 && scenes->n == 1)
        return TRUE;
    for (size_t i = 0; i < scenes->n; i++) {
        if (ov_names_find(scans, scenes->name[i]) >= 0)
            known++;
        else if (import->options->shard.index == 0)
            count_skip(import, "annotated scenes that name no scan", scenes->name[i]);
    }
    return known || ov_fail(error, "%s: none of its scenes is a scan of %s, whose names are like %s",
                            import->boxes_path, import->source->root, scans->name[0]);
}

static char *describe_tally(const Import *import, guint index)
{
    const Tally *tally = &g_array_index(import->tallies, Tally, index);

    return g_strdup_printf("skipped %s: %zu (%s%s)", tally->what, tally->count, tally->first,
                           tally->count > 1 ? ", ..." : "");
}

static gboolean check_result(const Import *import, GError **error)
{
    g_autoptr(GString) causes = g_string_new(NULL);

    if (2 * import->n_held < import->n_own)
        return ov_fail(error,
                       "%s: only %zu of %zu boxes hold any points; they must be in metres, in the scan's own "
                       "coordinates",
                       import->emptiest, import->n_held, import->n_own);
    if (import->n_scenes || import->options->shard.count > 1)
        return TRUE;
    for (guint i = 0; i < import->tallies->len; i++) {
        g_autofree char *cause = describe_tally(import, i);

        g_string_append_printf(causes, "; %s", cause);
    }
    return ov_fail(error, "%s: found no usable scan%s", import->source->root, causes->str);
}

static void report(const Import *import)
{
    g_autofree char *protocol = ov_protocol_describe(&import->source->protocol);

    for (guint i = 0; i < import->tallies->len; i++) {
        g_autofree char *line = describe_tally(import, i);

        ov_note("%s", line);
    }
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
    g_auto(Import) import = {.options = options};
    OvJob job = {"scans", read_scan, write_scan, (GDestroyNotify)free_result, &import};

    if (!select_scans(&import, source_path, error))
        return FALSE;

    OvSource *source = import.source;

    if ((options->index && !read_index(&import, error)) ||
        (truth_path && import.boxes_path && !read_own_boxes(&import, error)) ||
        !source->layout->prepare(source, error) ||
        !(import.writer = ov_scenes_create(scenes_path, &source->protocol, error)))
        return FALSE;
    import.truth = truth_path ? ov_boxes_new(&source->protocol, NULL) : NULL;
    if (!ov_parallel(&job, 0, source->n_chosen, error) || !check_result(&import, error))
        return FALSE;

    g_autoptr(OvOutputGroup) outputs = ov_output_group_begin();

    if ((truth_path && !ov_boxes_write(import.truth, truth_path, error)) ||
        !ov_scenes_commit(import.writer, error) || !ov_output_group_commit(outputs, error))
        return FALSE;
    report(&import);
    return TRUE;
}

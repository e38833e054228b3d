#include "stages/import2d/detection_import.h"

#include "base/input.h"
#include "base/log.h"
#include "base/path.h"

#include <fts.h>
#include <string.h>

#define SNIFF_BYTES 4096
#define NAMES_FILE "classes.txt"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FTS, fts_close)

typedef struct {
    OvCollector *collector;
    const OvDetectionImport *options;
    size_t n_inputs;
} Import;

static gboolean same_names(const OvNames *a, const OvNames *b)
{
    return g_strv_equal((const char *const *)a->name, (const char *const *)b->name);
}

/* `checked` is for the boxes of other programs. */
static gboolean collect_own_frame(OvCollector *collector, const char *scene, const OvFrameDetections *frame,
                                  const int *labels, gboolean checked, GError **error)
{
    OvSeenImage image = ov_collector_see_frame(collector, scene, frame->frame);

    for (size_t i = 0; i < frame->n; i++) {
        OvDetection row = frame->detections[i];
        const double box[] = {row.box[0], row.box[1], row.box[2], row.box[3]};

        row.label = labels[row.label];
        if (ov_collector_wants(collector, &image, checked ? box : NULL, row.label, row.score) &&
            !ov_collector_add(collector, &image, box, row, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean collect_own(Import *import, const char *path, GError **error)
{
    g_autoptr(OvDetections) file = ov_detections_open(path, error);

    if (!file)
        return FALSE;

    const OvDetectionsInfo *info = ov_detections_info(file);
    const OvNames *scenes = ov_detections_scenes(file);
    OvDetectionsInfo *out = ov_collector_info(import->collector);
    g_autofree int *labels = g_new(int, info->classes->n);

    for (size_t c = 0; c < info->classes->n; c++)
        labels[c] = ov_collector_label(import->collector, info->classes->name[c]);

    gboolean same_classes = same_names(info->classes, out->classes);

    if (import->n_inputs == 0) {
        out->detector = g_intern_string(info->detector);
        out->class_scores = info->class_scores && same_classes;
        out->vector_width = info->vector_width;
        out->quality = info->quality;
        out->objectness = info->objectness;
        out->distractor_score = info->distractor_score;
    }
    if ((out->class_scores && !(info->class_scores && same_classes)) ||
        (out->vector_width && out->vector_width != info->vector_width) || (out->quality && !info->quality) ||
        (out->objectness && !info->objectness) || (out->distractor_score && !info->distractor_score))
        return ov_fail(error, "%s: expected the classes and columns of the first input, found others", path);
    ov_collector_expect(import->collector, OV_BBOX_XYXY, OV_BBOX_PIXELS);
    for (size_t s = 0; s < scenes->n; s++) {
        g_autoptr(OvSceneDetections) scene = ov_detections_get(file, scenes->name[s], error);

        if (!scene)
            return FALSE;
        for (size_t f = 0; f < scene->n_frames; f++)
            if (!collect_own_frame(import->collector, scenes->name[s], &scene->frames[f], labels,
                                   g_str_equal(info->detector, "imported"), error))
                return ov_fail_in(error, "%s: scene %s", path, scenes->name[s]);
    }
    return TRUE;
}

/* Files, and the names of their images. */
typedef struct {
    GPtrArray *paths, *images;
    char *names;       /* a list of classes that lies among them, or NULL */
    char *first_other; /* of the files that are named after no frame */
    size_t n_others;
} YoloFiles;

static gboolean collect_yolo(Import *import, const char *input, const YoloFiles *files, GError **error)
{
    const char *names = import->options->names ? import->options->names : files->names;

    if (!names)
        return ov_misuse(error, "%s: YOLO text holds no class names: give the detector's with --names",
                         input);

    g_autoptr(GArray) labels = ov_collect_yolo_names(import->collector, names, error);
    OvYolo yolo = {labels, .boxes_given = import->options->bbox.form != OV_BBOX_USUAL};
    gboolean ok = labels != NULL;

    for (guint i = 0; ok && i < files->paths->len; i++)
        ok = ov_yolo_count_lines(&yolo, files->paths->pdata[i], error);
    for (guint i = 0; ok && i < files->paths->len; i++)
        ok =
            ov_collect_yolo(import->collector, &yolo, files->paths->pdata[i], files->images->pdata[i], error);
    if (ok && yolo.n_short && !yolo.n_four && !yolo.n_polygons)
        return ov_fail(error,
                       "%s: expected lines of a class and at least 4 coordinates, found %zu with fewer",
                       input, yolo.n_short);
    if (ok && yolo.n_short)
        ov_note("skipped %zu lines with no box and under three points%s", yolo.n_short,
                yolo.n_four && yolo.n_polygons >= yolo.n_four && !yolo.boxes_given
                    ? "; if four numbers among these polygons are a box, give --bbox cxcywh"
                    : "");
    return ok;
}

static gboolean is_grounded_sam(const char *path)
{
    g_autoptr(FILE) file = ov_input_open(path, NULL);
    char start[SNIFF_BYTES + 1] = "";

    return file && fread(start, 1, SNIFF_BYTES, file) && !strstr(start, "\"image_id\"") &&
           (strstr(start, "\"image_path\"") || strstr(start, "\"class_name\"") || strstr(start, "\"logit\""));
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* A file an image, named by its path below the folder. JSON is collected at once, and text is listed. */
static gboolean walk_folder(YoloFiles *text, OvCollector *collector, char *folder, GError **error)
{
    g_autoptr(FTS) tree = fts_open((char *[]){folder, NULL}, FTS_LOGICAL, by_name);
    size_t n_files = 0;

    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        const char *path = entry->fts_path, *below = path + strlen(folder);
        const gboolean json = ov_path_has_ending(path, ".json");

        if (entry->fts_errno)
            return ov_fail(error, "%s: %s", path, g_strerror(entry->fts_errno));
        if (entry->fts_info != FTS_F || entry->fts_name[0] == '.' ||
            !(json || ov_path_has_ending(path, ".txt")))
            continue;

        /* Grounded-SAM 1 calls every file mask.json, so its folder has the image's name. */
        g_autofree char *image =
            g_str_equal(entry->fts_name, "mask.json") ? g_path_get_dirname(below) : g_strdup(below);

        n_files++;
        if (entry->fts_level == 1 && g_str_equal(entry->fts_name, NAMES_FILE))
            text->names = g_strdup(path);
        if (!ov_collector_knows(collector, image) && !(json && is_grounded_sam(path))) {
            if (!text->n_others++)
                text->first_other = g_strdup(below + (*below == '/'));
        } else if (!json) {
            g_ptr_array_add(text->paths, g_strdup(path));
            g_ptr_array_add(text->images, g_steal_pointer(&image));
        } else if (!ov_collect_grounded_sam(collector, path, image, error)) {
            return FALSE;
        }
    }
    if (n_files && text->n_others == n_files)
        return ov_fail(error,
                       "%s: expected files that are named after frames, found none (the first is '%s')",
                       folder, text->first_other);
    return tree || ov_fail_errno(error, folder);
}

/* A folder, or one text file. */
static gboolean collect_files(Import *import, char *input, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) images = g_ptr_array_new_with_free_func(g_free);
    YoloFiles text = {.paths = paths, .images = images};
    const gboolean is_folder = g_file_test(input, G_FILE_TEST_IS_DIR);

    if (!is_folder) {
        g_ptr_array_add(paths, g_strdup(input));
        g_ptr_array_add(images, g_path_get_basename(input));
    }

    const gboolean ok = (!is_folder || walk_folder(&text, import->collector, input, error)) &&
                        (!paths->len || collect_yolo(import, input, &text, error));

    if (is_folder && paths->len)
        ov_collector_see_all(import->collector);
    if (ok && text.n_others)
        ov_note("skipped %zu files that are named after no frame, such as %s", text.n_others,
                text.first_other);
    g_free(text.names);
    g_free(text.first_other);
    return ok;
}

static gboolean collect(Import *import, char *input, GError **error)
{
    const OvDetectionsInfo *info = ov_collector_info(import->collector);
    g_autofree char *name = g_path_get_basename(input);

    if (ov_h5_is_hdf5(input) || ov_path_has_ending(input, ".h5"))
        return collect_own(import, input, error);
    if (info->class_scores || info->vector_width)
        return ov_fail(error, "%s: expected a detections file like the first input, found another format",
                       input);
    if (g_file_test(input, G_FILE_TEST_IS_DIR) || ov_path_has_ending(input, ".txt"))
        return collect_files(import, input, error);
    if (is_grounded_sam(input))
        return ov_collect_grounded_sam(import->collector, input, name, error);
    return ov_collect_coco(import->collector, input, import->options->index, import->options->numbers, error);
}

gboolean ov_import_detections(const char *output, const char *scenes_path, char *const *inputs,
                              const OvDetectionImport *options, GError **error)
{
    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_autoptr(OvVocab) vocab = NULL;

    if (!scenes || (options->vocab && !(vocab = ov_vocab_read(options->vocab, error))))
        return FALSE;

    g_autoptr(OvCollector) collector =
        ov_collector_new(output, scenes, vocab, options->min_score, options->bbox, error);
    Import import = {.collector = collector, .options = options};
    gboolean ok = collector != NULL;

    for (; ok && inputs[import.n_inputs]; import.n_inputs++)
        ok = collect(&import, inputs[import.n_inputs], error) &&
             (ov_collector_check_boxes(collector, error) || ov_fail_in(error, "%s", inputs[import.n_inputs]));
    return ok && ov_collector_commit(collector, inputs[0], error);
}

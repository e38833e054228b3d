#include "stages/import2d/detection_import.h"

#include "base/input.h"
#include "base/path.h"

#include <fts.h>
#include <string.h>

#define SNIFF_BYTES 4096

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FTS, fts_close)

typedef struct {
    OvCollector *collector;
    const OvDetectionImport *options;
    GArray *yolo_labels;
    size_t n_inputs;
} Import;

static gboolean same_names(const OvNames *a, const OvNames *b)
{
    return g_strv_equal((const char *const *)a->name, (const char *const *)b->name);
}

static gboolean collect_own_frame(OvCollector *collector, const char *scene, const OvFrameDetections *frame,
                                  const int *labels, GError **error)
{
    OvSeenImage image = ov_collector_see_frame(collector, scene, frame->frame);

    for (size_t i = 0; i < frame->n; i++) {
        OvDetection row = frame->detections[i];

        row.label = labels[row.label];
        if (ov_collector_wants(collector, &image, row.label, row.score) &&
            !ov_collector_add(collector, &image, (double[]){row.box[0], row.box[1], row.box[2], row.box[3]},
                              row, error))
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
    for (size_t s = 0; s < scenes->n; s++) {
        g_autoptr(OvSceneDetections) scene = ov_detections_get(file, scenes->name[s], error);

        if (!scene)
            return FALSE;
        for (size_t f = 0; f < scene->n_frames; f++)
            if (!collect_own_frame(import->collector, scenes->name[s], &scene->frames[f], labels, error))
                return ov_fail_in(error, "%s: scene %s", path, scenes->name[s]);
    }
    return TRUE;
}

static gboolean collect_yolo(Import *import, const char *path, const char *image_name, GError **error)
{
    if (!import->options->names)
        return ov_misuse(error, "%s: YOLO text holds no class names: give the detector's with --names", path);
    if (!import->yolo_labels &&
        !(import->yolo_labels = ov_collect_yolo_names(import->collector, import->options->names, error)))
        return FALSE;
    return ov_collect_yolo(import->collector, path, image_name, import->yolo_labels, error);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* A file an image, named by its path below the folder. */
static gboolean collect_folder(Import *import, char *folder, GError **error)
{
    g_autoptr(FTS) tree = fts_open((char *[]){folder, NULL}, FTS_LOGICAL, by_name);
    g_autofree char *names_file = g_path_get_basename(import->options->names ? import->options->names : "");

    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        const char *path = entry->fts_path, *below = path + strlen(folder);

        if (entry->fts_errno)
            return ov_fail(error, "%s: %s", path, g_strerror(entry->fts_errno));
        if (entry->fts_info != FTS_F || entry->fts_name[0] == '.' || g_str_equal(entry->fts_name, names_file))
            continue;
        if (ov_path_has_ending(path, ".txt") && !collect_yolo(import, path, below, error))
            return FALSE;
        if (ov_path_has_ending(path, ".json")) {
            /* Grounded-SAM 1 calls every file mask.json, so its folder has the image's name. */
            g_autofree char *image =
                g_str_equal(entry->fts_name, "mask.json") ? g_path_get_dirname(below) : g_strdup(below);

            if (!ov_collect_grounded_sam(import->collector, path, image, error))
                return FALSE;
        }
    }
    if (import->yolo_labels)
        ov_collector_see_all(import->collector);
    return tree || ov_fail_errno(error, folder);
}

static gboolean is_grounded_sam(const char *path)
{
    g_autoptr(FILE) file = ov_input_open(path, NULL);
    char start[SNIFF_BYTES + 1] = "";

    return file && fread(start, 1, SNIFF_BYTES, file) && !strstr(start, "\"image_id\"") &&
           (strstr(start, "\"image_path\"") || strstr(start, "\"class_name\"") || strstr(start, "\"logit\""));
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
    if (g_file_test(input, G_FILE_TEST_IS_DIR))
        return collect_folder(import, input, error);
    if (ov_path_has_ending(input, ".txt"))
        return collect_yolo(import, input, name, error);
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

    g_autoptr(OvCollector) collector = ov_collector_new(output, scenes, vocab, options->min_score, error);
    Import import = {.collector = collector, .options = options};
    gboolean ok = collector != NULL;

    for (; ok && inputs[import.n_inputs]; import.n_inputs++)
        ok = collect(&import, inputs[import.n_inputs], error);
    g_clear_pointer(&import.yolo_labels, g_array_unref);
    return ok && ov_collector_commit(collector, inputs[0], error);
}

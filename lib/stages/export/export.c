#include "base/log.h"
#include "base/parallel.h"
#include "stages/export/formats.h"
#include "stages/export/objects.h"

#define WAITING "annotations.part"

enum { JSON_STYLE = JSON_REAL_PRECISION(9) };

typedef struct {
    OvExport export;
    const OvFormat *format;
    OvScenes *scenes;
    FILE *list, *annotations;
    int n_entries, n_annotations;
    size_t n_skipped;
} Job;

static void job_clear(Job *job)
{
    g_clear_pointer(&job->list, fclose);
    g_clear_pointer(&job->annotations, fclose);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

/* In the order of OvExportFormat. */
static const OvFormat *const FORMATS[] = {&ov_format_frames, &ov_format_mmdet3d, &ov_format_points,
                                          &ov_format_cloud, &ov_format_coco};

json_t *ov_json_matrix(const double *values, size_t rows, size_t columns)
{
    json_t *matrix = json_array();

    for (size_t i = 0; i < rows; i++) {
        json_t *row = json_array();

        for (size_t j = 0; j < columns; j++)
            json_array_append_new(row, json_real(values[i * columns + j]));
        json_array_append_new(matrix, row);
    }
    return matrix;
}

const char *ov_export_color_ending(GBytes *color, const OvScene *scene, size_t frame, GError **error)
{
    OvImageInfo info;

    if (ov_image_info(&info, color, error))
        return info.format == OV_IMAGE_PNG ? ".png" : ".jpg";
    ov_scene_fail_in(error, scene, frame);
    return NULL;
}

static void *write_scene(size_t item, void *context, GError **error)
{
    const Job *job = context;
    g_autoptr(OvScene) scene = ov_scenes_get(job->scenes, item, error);
    g_autoptr(json_t) entries = json_array();

    return scene && job->format->write(entries, &job->export, scene, error) ? g_steal_pointer(&entries)
                                                                            : NULL;
}

static void put_entry(FILE *list, int count, const json_t *entry, size_t style)
{
    fputs(count ? ",\n" : "\n", list);
    json_dumpf(entry, list, style);
}

/* Moves an image's annotations to their own list. */
static void list_annotations(Job *job, json_t *image)
{
    size_t i;
    json_t *annotation;

    json_array_foreach (json_object_get(image, OV_ANNOTATIONS), i, annotation) {
        g_autoptr(json_t) entry =
            json_pack("{si sO}", "id", job->n_annotations + 1, "image_id", json_object_get(image, "id"));

        json_object_update(entry, annotation);
        put_entry(job->annotations, job->n_annotations++, entry, JSON_STYLE);
    }
    json_object_del(image, OV_ANNOTATIONS);
}

static gboolean list_entries(size_t item G_GNUC_UNUSED, void *entries, void *context,
                             GError **error G_GNUC_UNUSED)
{
    Job *job = context;
    const OvFormat *format = job->format;

    job->n_skipped += json_array_size(entries) == 0;
    for (size_t i = 0; i < json_array_size(entries); i++, job->n_entries++) {
        g_autoptr(json_t) entry =
            format->number_key ? json_pack("{si}", format->number_key, format->first_number + job->n_entries)
                               : json_object();

        json_object_update(entry, json_array_get(entries, i));
        if (format->annotated)
            list_annotations(job, entry);
        put_entry(job->list, job->n_entries, entry,
                  format->head ? JSON_STYLE : JSON_REAL_PRECISION(OV_JSON_DIGITS));
    }
    return TRUE;
}

/* The annotations wait in a file, since a dataset's may not fit in memory. */
static gboolean append_annotations(Job *job, GError **error)
{
    g_autofree char *path = g_build_filename(ov_folder_temporary(job->export.folder), WAITING, NULL);

    if (!ov_folder_close(job->export.folder, g_steal_pointer(&job->annotations), error))
        return FALSE;

    g_autoptr(FILE) waiting = fopen(path, "re");

    fputs("\n],\n\"info\": {},\n\"" OV_ANNOTATIONS "\": [", job->list);
    return (waiting && ov_copy_stream(job->list, waiting) && remove(path) == 0) ||
           ov_fail_errno(error, job->format->file);
}

static gboolean write_all(Job *job, GError **error)
{
    const OvFormat *format = job->format;

    if (!(job->list = ov_folder_create(job->export.folder, format->file, error)) ||
        (format->annotated && !(job->annotations = ov_folder_create(job->export.folder, WAITING, error))))
        return FALSE;
    if (format->head) {
        g_autoptr(json_t) head = format->head(&job->export);

        fprintf(job->list, "{\"%s\": ", format->head_key);
        json_dumpf(head, job->list, JSON_STYLE);
        fprintf(job->list, ",\n\"%s\": ", format->list_key);
    }
    fputc('[', job->list);
    if (!ov_parallel(&(OvJob){"scenes", write_scene, list_entries, ov_json_free, job}, 0,
                     ov_scenes_names(job->scenes)->n, error) ||
        (format->annotated && !append_annotations(job, error)))
        return FALSE;
    fputs(format->head ? "\n]}\n" : "\n]\n", job->list);
    if (format->head && !job->n_entries)
        return ov_fail(error, "%s: found nothing to export, only scenes %s", ov_scenes_path(job->scenes),
                       format->lacking);
    return ov_folder_close(job->export.folder, g_steal_pointer(&job->list), error);
}

static OvBoxes *read_boxes(const char *path, OvScenes *scenes, const OvVocab *vocab, GError **error)
{
    g_autoptr(OvBoxes) boxes = ov_boxes_read(path, error);

    if (!boxes ||
        !ov_protocol_check(&boxes->protocol, path, ov_scenes_protocol(scenes), ov_scenes_path(scenes), error))
        return NULL;
    return vocab ? ov_vocab_pick_truth(vocab, boxes, OV_PICK_ALL) : g_steal_pointer(&boxes);
}

gboolean ov_export(const char *folder_path, const char *scenes_path, const OvExportOptions *options,
                   GError **error)
{
    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_autoptr(OvVocab) vocab = NULL;
    g_autoptr(OvBoxes) boxes = NULL;
    g_autoptr(OvFolder) folder = NULL;

    if (!scenes || (options->vocab && !(vocab = ov_vocab_read(options->vocab, error))) ||
        (options->boxes && !(boxes = read_boxes(options->boxes, scenes, vocab, error))) ||
        (options->objects && !(boxes = ov_export_read_objects(options, scenes, vocab, error))) ||
        !(folder = ov_folder_open(folder_path, error)))
        return FALSE;

    g_auto(Job) job = {.export = {options, folder, ov_scenes_protocol(scenes), vocab, boxes},
                       .format = FORMATS[options->format],
                       .scenes = scenes};

    if (!write_all(&job, error) || !ov_folder_commit(folder, error))
        return FALSE;
    if (job.n_skipped)
        ov_note("skipped scenes %s: %zu", job.format->lacking, job.n_skipped);
    ov_note("%d %s, listed in %s/%s", job.n_entries, job.format->entries, folder_path, job.format->file);
    return TRUE;
}

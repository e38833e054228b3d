#include "base/log.h"
#include "base/parallel.h"
#include "stages/export/formats.h"

enum { JSON_STYLE = JSON_REAL_PRECISION(9) };

typedef struct {
    OvExport export;
    const OvFormat *format;
    OvScenes *scenes;
    FILE *list;
    int n_entries;
    size_t n_skipped;
} Job;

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

static gboolean list_entries(size_t item G_GNUC_UNUSED, void *entries, void *context,
                             GError **error G_GNUC_UNUSED)
{
    Job *job = context;

    job->n_skipped += json_array_size(entries) == 0;
    for (size_t i = 0; i < json_array_size(entries); i++, job->n_entries++) {
        g_autoptr(json_t) entry =
            json_pack("{si}", job->format->number_key, job->format->first_number + job->n_entries);

        json_object_update(entry, json_array_get(entries, i));
        fputs(job->n_entries ? ",\n" : "\n", job->list);
        json_dumpf(entry, job->list, JSON_STYLE);
    }
    return TRUE;
}

static gboolean write_all(Job *job, GError **error)
{
    const OvFormat *format = job->format;
    g_autoptr(FILE) list = job->list = ov_folder_create(job->export.folder, format->file, error);
    g_autoptr(json_t) head = format->head(&job->export);

    if (!list)
        return FALSE;
    fprintf(list, "{\"%s\": ", format->head_key);
    json_dumpf(head, list, JSON_STYLE);
    fprintf(list, ",\n\"%s\": [", format->list_key);
    if (!ov_parallel(&(OvJob){"scenes", write_scene, list_entries, ov_json_free, job}, 0,
                     ov_scenes_names(job->scenes)->n, error))
        return FALSE;
    fputs("\n]}\n", list);
    if (!job->n_entries)
        return ov_fail(error, "%s: found nothing to export, only scenes %s", ov_scenes_path(job->scenes),
                       format->lacking);
    return ov_folder_close(job->export.folder, g_steal_pointer(&list), error);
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
        !(folder = ov_folder_open(folder_path, error)))
        return FALSE;

    Job job = {.export = {options, folder, ov_scenes_protocol(scenes), vocab, boxes},
               .format = options->format == OV_EXPORT_FRAMES ? &ov_format_frames : &ov_format_mmdet3d,
               .scenes = scenes};

    if (!write_all(&job, error) || !ov_folder_commit(folder, error))
        return FALSE;
    if (job.n_skipped)
        ov_note("skipped scenes %s: %zu", job.format->lacking, job.n_skipped);
    ov_note("%d %s, listed in %s/%s", job.n_entries, job.format->entries, folder_path, job.format->file);
    return TRUE;
}

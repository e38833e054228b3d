#include "store/columns.h"
#include "store/detections.h"

#define MOST_PLAIN_CLASSES 16 /* with more, most of a row's scores are usually 0 */

enum {
    OFFSETS,
    BOX,
    LABEL,
    SCORE,
    CLASS_SCORES,
    VECTOR,
    QUALITY,
    OBJECTNESS,
    DISTRACTOR_SCORE,
    MASK_SIZE,
    MASK_OFFSETS,
    MASK_RLE,
    N_COLUMNS
};

struct OvDetectionsWriter {
    OvH5 *file;
    OvNames *scenes;
    GPtrArray *frames;
    GArray *frame_offsets; /* each scene's first frame */
    size_t n_rows, rle_bytes;
    OvColumns columns;
};

OvDetectionsWriter *ov_detections_create(const char *path, const OvDetectionsInfo *info, GError **error)
{
    const OvColumn columns[N_COLUMNS] = {
        [OFFSETS] = {"offsets", OV_H5_I64, .width = 0},
        [BOX] = {"box", OV_H5_F32, .width = 4},
        [LABEL] = {"label", OV_H5_I32, .width = 0},
        [SCORE] = {"score", OV_H5_F32, .width = 0},
        [CLASS_SCORES] = {info->class_scores ? "class_scores" : NULL, OV_H5_F32, .width = info->classes->n},
        [VECTOR] = {info->vector_width ? "vector" : NULL, OV_H5_F32, .width = info->vector_width},
        [QUALITY] = {info->quality ? "quality" : NULL, OV_H5_F32, .width = 0},
        [OBJECTNESS] = {info->objectness ? "objectness" : NULL, OV_H5_F32, .width = 0},
        [DISTRACTOR_SCORE] = {info->distractor_score ? "distractor_score" : NULL, OV_H5_F32, .width = 0},
        [MASK_SIZE] = {"mask_size", OV_H5_I32, .width = 2},
        [MASK_OFFSETS] = {"mask_offsets", OV_H5_I64, .width = 0},
        [MASK_RLE] = {"mask_rle", OV_H5_U8, .width = 0},
    };
    OvH5 *file = ov_h5_create(path, OV_DETECTIONS_KIND, OV_DETECTIONS_VERSION, error);

    if (!file)
        return NULL;

    OvDetectionsWriter *writer = g_new0(OvDetectionsWriter, 1);

    writer->file = file;
    writer->scenes = ov_names_new();
    writer->frames = g_ptr_array_new_with_free_func(g_free);
    writer->frame_offsets = g_array_new(FALSE, FALSE, sizeof(size_t));
    writer->columns = ov_columns_new(file, columns, N_COLUMNS);
    ov_h5_expect_bulk(file, columns[MASK_RLE].name, OV_H5_U8, 0);
    if (info->class_scores && info->classes->n > MOST_PLAIN_CLASSES)
        ov_h5_expect_sparse(file, columns[CLASS_SCORES].name, OV_H5_F32, info->classes->n);
    ov_columns_put(&writer->columns, OFFSETS, &writer->n_rows, 1);
    ov_columns_put(&writer->columns, MASK_OFFSETS, &writer->rle_bytes, 1);
    ov_protocol_write(file, &info->protocol);
    ov_h5_set_text(file, "detector", info->detector);
    ov_h5_write_strings(file, "classes", info->classes->name, info->classes->n);
    return writer;
}

void ov_detections_writer_free(OvDetectionsWriter *writer)
{
    if (!writer)
        return;
    ov_columns_clear(&writer->columns);
    ov_h5_free(writer->file);
    ov_names_free(writer->scenes);
    g_ptr_array_unref(writer->frames);
    g_array_unref(writer->frame_offsets);
    g_free(writer);
}

static void mark_scene(OvDetectionsWriter *writer)
{
    size_t first_frame = writer->frames->len;

    g_array_append_val(writer->frame_offsets, first_frame);
}

gboolean ov_detections_add_frame(OvDetectionsWriter *writer, const char *scene,
                                 const OvFrameDetections *frame, GError **error)
{
    size_t s = (size_t)ov_names_add(writer->scenes, scene);

    g_assert(s + 1 == writer->scenes->n);
    if (s == writer->frame_offsets->len)
        mark_scene(writer);
    g_ptr_array_add(writer->frames, g_strdup(frame->frame));
    for (const OvDetection *row = frame->detections; row < frame->detections + frame->n; row++) {
        writer->rle_bytes += row->mask.rle_length;
        ov_columns_put(&writer->columns, BOX, row->box, 1);
        ov_columns_put(&writer->columns, LABEL, &row->label, 1);
        ov_columns_put(&writer->columns, SCORE, &row->score, 1);
        ov_columns_put(&writer->columns, CLASS_SCORES, row->class_scores, 1);
        ov_columns_put(&writer->columns, VECTOR, row->vector, 1);
        ov_columns_put(&writer->columns, QUALITY, &row->quality, 1);
        ov_columns_put(&writer->columns, OBJECTNESS, &row->objectness, 1);
        ov_columns_put(&writer->columns, DISTRACTOR_SCORE, &row->distractor_score, 1);
        ov_columns_put(&writer->columns, MASK_SIZE, (int32_t[]){row->mask.width, row->mask.height}, 1);
        ov_columns_put(&writer->columns, MASK_OFFSETS, &writer->rle_bytes, 1);
        ov_columns_put(&writer->columns, MASK_RLE, row->mask.rle, row->mask.rle_length);
    }
    writer->n_rows += frame->n;
    ov_columns_put(&writer->columns, OFFSETS, &writer->n_rows, 1);
    return ov_h5_check(writer->file, error);
}

gboolean ov_detections_commit(OvDetectionsWriter *writer, GError **error)
{
    ov_columns_flush(&writer->columns);
    mark_scene(writer);
    ov_h5_write_strings(writer->file, "scenes", writer->scenes->name, writer->scenes->n);
    ov_h5_write(writer->file, "frame_offsets", OV_H5_I64, writer->frame_offsets->data,
                writer->frame_offsets->len, 0);
    ov_h5_write_strings(writer->file, "frames", (char **)writer->frames->pdata, writer->frames->len);
    return ov_h5_commit(writer->file, error);
}

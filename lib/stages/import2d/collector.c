#include "stages/import2d/collector.h"

#include "base/log.h"
#include "formats/image_names.h"
#include "formats/masks.h"
#include "stages/import2d/spool.h"
#include "stages/import2d/undistort.h"

#include <math.h>
#include <string.h>

#define MAX_ASPECT_CHANGE 1.2 /* more than rounding a resized image's sides can explain */

enum { MAX_NAMED_CLASSES = 100 };

/* Followed by its class scores, its vector and its mask's string, padded to the next Record. */
typedef struct {
    float box[4], score;
    int32_t label, mask_width, mask_height;
    uint32_t rle_length;
    float quality, objectness, distractor_score;
} Record;

typedef struct {
    OvDistortion distortion;
    OvCamera camera;
} Lens;

typedef struct {
    int scene, width, height;
    const char *name;
    const char *seen_as; /* NULL until the detector is known to have looked at it */
    const Lens *lens;    /* of the image that its name stands for, or NULL */
} Frame;

struct OvCollector {
    const char *output;
    OvScenes *scenes;
    const OvVocab *vocab;
    double min_score;
    OvBboxReading given_bbox, bbox;
    OvBboxCheck *check;
    OvDetectionsInfo info;
    OvNames *classes, *unknown_names;
    gboolean *looked_for; /* by class of the vocabulary: the detector has a name for it */
    GArray *frames;
    GPtrArray *lenses;
    GStringChunk *strings;
    OvImageNames *image_names;
    OvNames *own_names; /* "SCENE\nFRAME", in the order of frames */
    GString *rle;
    OvSpool *spool; /* of Records, by frame */
    size_t kept, unknown_class, too_weak, empty;
    const char *first_foreign;
};

static void add_frame(OvCollector *collector, const OvScene *scene, int scene_index, const OvFrame *frame)
{
    Frame entry = {scene_index, frame->color.width, frame->color.height,
                   .name = g_string_chunk_insert(collector->strings, frame->name)};
    g_autofree char *own = g_strconcat(scene->name, "\n", frame->name, NULL);
    int id = (int)collector->frames->len;

    if (ov_names_add(collector->own_names, own) != id)
        return;
    if (!ov_distortion_is_none(&frame->recorded_lens)) {
        Lens *lens = g_memdup2(&(Lens){frame->recorded_lens, frame->color}, sizeof *lens);

        g_ptr_array_add(collector->lenses, lens);
        entry.lens = lens;
    }
    g_array_append_val(collector->frames, entry);
    ov_image_names_add_frame(collector->image_names, ov_scenes_protocol(collector->scenes), scene, frame, id);
}

OvCollector *ov_collector_new(const char *output, OvScenes *scenes, const OvVocab *vocab, double min_score,
                              OvBboxReading bbox, GError **error)
{
    g_autoptr(OvCollector) collector = g_new(OvCollector, 1);

    *collector = (OvCollector){output,
                               scenes,
                               vocab,
                               min_score,
                               bbox,
                               .check = ov_bbox_check_new(),
                               .looked_for = g_new0(gboolean, vocab ? (size_t)vocab->n : 0),
                               .classes = ov_names_new(),
                               .unknown_names = ov_names_new(),
                               .frames = g_array_new(FALSE, FALSE, sizeof(Frame)),
                               .lenses = g_ptr_array_new_with_free_func(g_free),
                               .strings = g_string_chunk_new(1 << 16),
                               .image_names = ov_image_names_new(),
                               .own_names = ov_names_new(),
                               .rle = g_string_new(NULL)};
    collector->info =
        (OvDetectionsInfo){*ov_scenes_protocol(scenes), collector->classes, .detector = "imported"};
    for (int c = 0; vocab && c < vocab->n; c++)
        ov_names_add(collector->classes, vocab->classes[c].name);
    for (size_t s = 0; s < ov_scenes_names(scenes)->n; s++) {
        g_autoptr(OvScene) scene = ov_scenes_get(scenes, s, error);

        if (!scene)
            return NULL;
        for (size_t f = 0; f < scene->n_frames; f++)
            if (ov_scene_has_color(scene, f))
                add_frame(collector, scene, (int)s, &scene->frames[f]);
    }
    collector->spool = ov_spool_new(output, collector->frames->len, error);
    return collector->spool ? g_steal_pointer(&collector) : NULL;
}

void ov_collector_free(OvCollector *collector)
{
    ov_bbox_check_free(collector->check);
    g_free(collector->looked_for);
    ov_names_free(collector->classes);
    ov_names_free(collector->unknown_names);
    ov_names_free(collector->own_names);
    g_array_unref(collector->frames);
    g_ptr_array_unref(collector->lenses);
    g_string_chunk_free(collector->strings);
    ov_image_names_free(collector->image_names);
    g_string_free(collector->rle, TRUE);
    ov_spool_free(collector->spool);
    g_free(collector);
}

static Frame *frame_at(const OvCollector *collector, int frame)
{
    return &g_array_index(collector->frames, Frame, frame);
}

static gboolean same_shape(double width, double height, const Frame *frame)
{
    return fabs(log(width * frame->height / (height * frame->width))) <= log(MAX_ASPECT_CHANGE);
}

gboolean ov_collector_see(OvSeenImage *image, OvCollector *collector, const char *file_name, double width,
                          double height, GError **error)
{
    *image = (OvSeenImage){.frame = ov_image_names_find(collector->image_names, file_name)};
    if (image->frame == OV_IMAGE_AMBIGUOUS)
        return ov_fail(error, "image '%s' fits several frames: its name needs its scene's folder", file_name);
    if (image->frame < 0) {
        if (!collector->first_foreign)
            collector->first_foreign = g_string_chunk_insert(collector->strings, file_name);
        return TRUE;
    }

    Frame *frame = frame_at(collector, image->frame);

    if (frame->seen_as && *frame->seen_as && !g_str_equal(frame->seen_as, file_name))
        return ov_fail(error, "images '%s' and '%s' both fit one frame", frame->seen_as, file_name);
    frame->seen_as = g_string_chunk_insert(collector->strings, file_name);
    image->width = width > 0 ? width : frame->width;
    image->height = height > 0 ? height : frame->height;
    /* A stretch to a square is a usual way to feed a network; a turned image is not. */
    if (!same_shape(image->width, image->height, frame) && same_shape(image->height, image->width, frame))
        return ov_fail(error, "image '%s': expected the shape of its %dx%d frame, found %gx%g, as if turned",
                       file_name, frame->width, frame->height, image->width, image->height);
    return TRUE;
}

OvSeenImage ov_collector_see_frame(OvCollector *collector, const char *scene, const char *name)
{
    g_autofree char *own = g_strconcat(scene, "\n", name, NULL);
    int found = ov_names_find(collector->own_names, own);

    if (found < 0)
        return (OvSeenImage){.frame = OV_IMAGE_UNKNOWN};

    Frame *frame = frame_at(collector, found);

    frame->seen_as = "";
    return (OvSeenImage){found, frame->width, frame->height};
}

void ov_collector_see_all(OvCollector *collector)
{
    for (int f = 0; f < (int)collector->frames->len; f++)
        if (!frame_at(collector, f)->seen_as)
            frame_at(collector, f)->seen_as = "";
}

gboolean ov_collector_knows(const OvCollector *collector, const char *file_name)
{
    return ov_image_names_find(collector->image_names, file_name) != OV_IMAGE_UNKNOWN;
}

int ov_collector_label(OvCollector *collector, const char *name)
{
    if (!collector->vocab)
        return *name ? ov_names_add(collector->classes, name) : -1;

    /* LVIS qualifies some names: "monitor_(computer_equipment)". */
    g_autofree char *plain = g_strstrip(g_strdelimit(g_strndup(name, strcspn(name, "(")), "_", ' '));
    int label = ov_vocab_find(collector->vocab, name);

    if (label < 0)
        label = ov_vocab_find(collector->vocab, plain);
    if (label < 0)
        ov_names_add(collector->unknown_names, name);
    else
        collector->looked_for[label] = TRUE;
    return label;
}

OvDetectionsInfo *ov_collector_info(OvCollector *collector)
{
    return &collector->info;
}

OvBboxReading ov_collector_expect(OvCollector *collector, OvBboxForm form, double scale)
{
    return collector->bbox = ov_bbox_reading_or(collector->given_bbox, (OvBboxReading){form, {scale, scale}});
}

gboolean ov_collector_check_boxes(OvCollector *collector, GError **error)
{
    const gboolean passed =
        ov_bbox_check_finish(collector->check, collector->given_bbox.scale[0] != 0, error);

    ov_bbox_check_free(collector->check);
    collector->check = ov_bbox_check_new();
    return passed;
}

gboolean ov_collector_wants(OvCollector *collector, const OvSeenImage *image, const double *box, int label,
                            double score)
{
    if (image->frame < 0)
        return FALSE;
    if (box)
        ov_bbox_check_add(collector->check, box, collector->bbox, (double[]){image->width, image->height},
                          image->frame);
    collector->unknown_class += label < 0;
    collector->too_weak += label >= 0 && score >= 0 && score < collector->min_score;
    return label >= 0 &&
           !(score >= 0 && score < collector->min_score); /* a bad score is refused when added */
}

static size_t padding(size_t length)
{
    return -length % _Alignof(Record);
}

static size_t n_class_scores(const OvCollector *collector)
{
    return collector->info.class_scores ? collector->classes->n : 0;
}

static void spool_record(OvCollector *collector, size_t frame, const Record *record,
                         const OvDetection *detection)
{
    OvSpool *spool = collector->spool;

    ov_spool_add(spool, frame, record, sizeof *record);
    ov_spool_add(spool, frame, detection->class_scores, n_class_scores(collector) * sizeof(float));
    ov_spool_add(spool, frame, detection->vector, collector->info.vector_width * sizeof(float));
    ov_spool_add(spool, frame, detection->mask.rle, record->rle_length);
    ov_spool_add(spool, frame, &(Record){0}, padding(record->rle_length));
}

gboolean ov_collector_add(OvCollector *collector, const OvSeenImage *image, const double *box,
                          OvDetection detection, GError **error)
{
    Frame *frame = frame_at(collector, image->frame);
    OvMask *mask = &detection.mask;
    Record record = {.score = detection.score,
                     .label = detection.label,
                     .mask_width = mask->width,
                     .mask_height = mask->height,
                     .quality = detection.quality,
                     .objectness = detection.objectness,
                     .distractor_score = detection.distractor_score};
    double bounds[4], corners[4];

    if (!(detection.score >= 0 && detection.score <= 1))
        return ov_fail(error, "expected a score from 0 to 1, found %g", detection.score);
    if (!ov_mask_is_valid(mask))
        return ov_fail(error, "expected mask runs that fill its %dx%d pixels", mask->width, mask->height);
    if (!box && !mask->n_runs)
        return ov_fail(error, "expected a box or a mask, found neither");
    if (box) {
        ov_bbox_corners(corners, box, collector->bbox, (double[]){image->width, image->height});
    } else {
        ov_mask_bounds(bounds, mask);
        for (int i = 0; i < 4; i++)
            corners[i] = bounds[i] / (i % 2 ? mask->height : mask->width);
    }

    const Lens *lens = *frame->seen_as ? frame->lens : NULL; /* our own files are of the stored images */
    g_autoptr(GArray) runs = lens && mask->n_runs ? g_array_new(FALSE, FALSE, sizeof(uint32_t)) : NULL;

    if (lens)
        ov_undistort_box(corners, &lens->distortion, &lens->camera);
    if (runs)
        ov_undistort_mask(mask, runs, &lens->distortion, &lens->camera);
    for (int i = 0; i < 4; i++)
        record.box[i] = (float)(fmin(fmax(corners[i], 0), 1) * (i % 2 ? frame->height : frame->width));
    if (record.box[2] <= record.box[0] || record.box[3] <= record.box[1]) {
        collector->empty++;
        return TRUE;
    }
    if (!mask->rle)
        ov_mask_encode(mask, collector->rle);
    record.rle_length = (uint32_t)mask->rle_length;
    spool_record(collector, (size_t)image->frame, &record, &detection);
    collector->kept++;
    return TRUE;
}

static gboolean write_frame(OvDetectionsWriter *writer, const OvCollector *collector, int position,
                            GError **error)
{
    const Frame *frame = frame_at(collector, position);
    g_autoptr(GByteArray) bytes = ov_spool_read(collector->spool, (size_t)position, error);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(OvDetection));

    if (!bytes)
        return FALSE;
    for (size_t at = 0; at < bytes->len;) {
        const Record *record = (const Record *)(bytes->data + at);
        const float *class_scores = (const float *)(record + 1),
                    *vector = class_scores + n_class_scores(collector);
        const char *rle = (const char *)(vector + collector->info.vector_width);
        OvMask mask = {record->mask_width, record->mask_height, .rle = rle, record->rle_length};
        OvDetection row = {.label = record->label,
                           record->score,
                           mask,
                           class_scores,
                           vector,
                           record->quality,
                           record->objectness,
                           record->distractor_score};

        memcpy(row.box, record->box, sizeof row.box);
        at = (size_t)(rle - (const char *)bytes->data) + mask.rle_length + padding(mask.rle_length);
        g_array_append_val(rows, row);
    }
    return ov_detections_add_frame(writer, ov_scenes_names(collector->scenes)->name[frame->scene],
                                   &(OvFrameDetections){frame->name, rows->len, (OvDetection *)rows->data},
                                   error);
}

static void report_unsought(const OvCollector *collector, const char *source)
{
    g_autoptr(GString) names = g_string_new(NULL);
    int n = 0;

    for (int c = 0; collector->vocab && c < collector->vocab->n; c++)
        if (!collector->looked_for[c] && n++ < MAX_NAMED_CLASSES)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", collector->vocab->classes[c].name);
    if (n)
        ov_warn("%s: %d of the vocabulary's %d classes were never looked for, as the detector does not name "
                "them: %s%s",
                source, n, collector->vocab->n, names->str, n > MAX_NAMED_CLASSES ? ", ..." : "");
}

static gboolean report(const OvCollector *collector, const char *source, GError **error)
{
    const char *scenes = ov_scenes_path(collector->scenes);
    guint seen = 0, n = collector->frames->len;

    for (int f = 0; f < (int)n; f++)
        seen += frame_at(collector, f)->seen_as != NULL;
    if (!seen)
        return ov_fail(error, "%s: expected images that are frames of %s, found none (the first is '%s')",
                       source, scenes, collector->first_foreign ? collector->first_foreign : "");
    if (!collector->kept && collector->unknown_class) {
        ov_warn("%s: found none of the vocabulary's classes, only others such as '%s'", source,
                collector->unknown_names->n ? collector->unknown_names->name[0] : "");
        return TRUE;
    }
    report_unsought(collector, source);
    ov_note("%zu detections in %u of %u frames", collector->kept, seen, n);
    if (collector->unknown_class || collector->too_weak || collector->empty)
        ov_note(
            "skipped %zu of classes outside the vocabulary, %zu under --min-score and %zu with an empty box",
            collector->unknown_class, collector->too_weak, collector->empty);
    return TRUE;
}

gboolean ov_collector_commit(OvCollector *collector, const char *source, GError **error)
{
    if (!ov_spool_finish(collector->spool, error) || !report(collector, source, error))
        return FALSE;

    g_autoptr(OvDetectionsWriter) writer = ov_detections_create(collector->output, &collector->info, error);

    for (int f = 0; writer && f < (int)collector->frames->len; f++)
        if (frame_at(collector, f)->seen_as && !write_frame(writer, collector, f, error))
            return FALSE;
    return writer && ov_detections_commit(writer, error);
}

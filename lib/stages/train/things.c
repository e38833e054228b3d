#include "stages/train/things.h"

#include "base/log.h"
#include "base/parallel.h"
#include "geom/outline.h"
#include "stages/train/prototypes.h"
#include "store/detections.h"

static const float SAME_REGION_IOU = 0.99F;

enum { SAMPLE_MAX = 16384 }; /* things that the prototypes are fitted to */

typedef struct {
    const OvTrainOptions *options;
    OvTargets *targets;
    OvScenes *scenes;
    OvBoxes *boxes;
    const float *vector, *crops; /* the boxes' columns, if SigLIP embedded them */
    const float *frame, *box2d;  /* otherwise these, which point into the regions */
    OvDetections *regions;
    int width;
    size_t used; /* things in all scenes */
    OvRegions *prototypes;
} Reader;

static void reader_clear(Reader *reader)
{
    g_clear_pointer(&reader->boxes, ov_boxes_free);
    g_clear_pointer(&reader->regions, ov_detections_free);
    ov_regions_free(reader->prototypes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static const char *scene_name(const Reader *reader, const OvSceneTargets *scene)
{
    return ov_scenes_names(reader->scenes)->name[scene->index];
}

/* Until they have their prototypes, the things' labels are their rows in the file. */
static void add_things(Reader *reader, OvSceneTargets *scene, const float *weights)
{
    const OvBoxes *boxes = reader->boxes;
    size_t first, end;

    scene->things_complete = ov_boxes_find_scene(&first, &end, boxes, scene_name(reader, scene));
    scene->things = g_new(OvObject, end - first);
    for (size_t row = first; row < end; row++)
        if (weights[row] > 0 && (!reader->crops || reader->crops[row] > 0))
            scene->things[scene->n_things++] = (OvObject){ov_target_box(&boxes->box[row], reader->options),
                                                          .label = (int)row, .weight = weights[row]};
    reader->used += (size_t)scene->n_things;
}

/* The vector of the region that a row of the boxes was lifted from, or NULL. */
static const float *find_region(const Reader *reader, size_t row, const OvScene *scene,
                                const OvSceneDetections *regions)
{
    const float frame = reader->frame[row];

    if (!(frame >= 0 && frame < (float)scene->n_frames))
        return NULL;
    for (const OvFrameDetections *in = regions->frames; in < regions->frames + regions->n_frames; in++) {
        if (!g_str_equal(in->frame, scene->frames[(size_t)frame].name))
            continue;
        for (size_t i = 0; i < in->n; i++)
            if (ov_rectangle_iou(in->detections[i].box, reader->box2d + 4 * row) > SAME_REGION_IOU)
                return in->detections[i].vector;
    }
    return NULL;
}

static gboolean read_own_vectors(OvRegions *vectors, const Reader *reader, const OvSceneTargets *targets,
                                 int count, GError **error)
{
    const size_t width = (size_t)reader->width;
    g_autofree float *row = g_new0(float, width + OV_THING_TAIL);

    row[width + OV_THING_SCALE] = 1;
    for (int i = 0; i < count; i++) {
        memcpy(row, reader->vector + (size_t)targets->things[i].label * width, width * sizeof *row);
        if (!ov_unit_vectors(row, 1, reader->width) || !ov_thing_from_row(vectors, vectors->n++, row))
            return ov_fail(error, "%s: scene %s: expected a vector for each box that has crops",
                           reader->options->things, scene_name(reader, targets));
    }
    return TRUE;
}

static gboolean read_regions_vectors(OvRegions *vectors, const Reader *reader, const OvSceneTargets *targets,
                                     int count, GError **error)
{
    const OvTrainOptions *options = reader->options;
    g_autoptr(OvScene) scene = ov_scenes_get(reader->scenes, targets->index, error);
    g_autoptr(OvSceneDetections) regions =
        scene ? ov_detections_get(reader->regions, scene->name, error) : NULL;

    for (int i = 0; regions && i < count; i++) {
        const float *row = find_region(reader, (size_t)targets->things[i].label, scene, regions);

        if (!row)
            return ov_fail(error, "%s: scene %s: a box was not lifted from any region in %s", options->things,
                           scene->name, options->regions);
        if (!ov_thing_from_row(vectors, vectors->n++, row))
            return ov_fail(error, "%s: scene %s: expected unit vectors, each with a shift and a scale",
                           options->regions, scene->name);
    }
    return regions != NULL;
}

/* Appends the vectors of the scene's first `count` things to `vectors`, which has room for them. */
static gboolean read_vectors(OvRegions *vectors, const Reader *reader, const OvSceneTargets *targets,
                             int count, GError **error)
{
    return (reader->regions ? read_regions_vectors : read_own_vectors)(vectors, reader, targets, count,
                                                                       error);
}

/* The sample is the things of evenly spaced scenes. */
static gboolean fit_prototypes(Reader *reader, GError **error)
{
    const int room = (int)MIN(reader->used, SAMPLE_MAX);
    g_autoptr(OvRegions) sample = ov_regions_new(room, reader->width);
    g_autofree float *weights = g_new(float, (size_t)room);
    size_t passed = 0;

    sample->n = 0;
    for (size_t s = 0; s < reader->targets->n; s++) {
        const OvSceneTargets *scene = &reader->targets->scenes[s];
        const gboolean is_due = (size_t)sample->n * reader->used <= passed * (size_t)room;
        const int count = is_due ? MIN(scene->n_things, room - sample->n) : 0;

        for (int i = 0; i < count; i++)
            weights[sample->n + i] = scene->things[i].weight;
        if (count > 0 && !read_vectors(sample, reader, scene, count, error))
            return FALSE;
        passed += (size_t)scene->n_things;
    }
    reader->prototypes = ov_prototypes_fit(sample, weights);
    return TRUE;
}

static void *find_prototypes(size_t item, void *context, GError **error)
{
    const Reader *reader = context;
    const OvSceneTargets *scene = &reader->targets->scenes[item];
    g_autoptr(OvRegions) vectors = ov_regions_new(scene->n_things, reader->width);

    vectors->n = 0;
    return read_vectors(vectors, reader, scene, scene->n_things, error)
               ? ov_prototypes_nearest(reader->prototypes, vectors)
               : NULL;
}

static gboolean set_labels(size_t item, void *result, void *context, GError **error G_GNUC_UNUSED)
{
    const OvSceneTargets *scene = &((const Reader *)context)->targets->scenes[item];

    for (int i = 0; i < scene->n_things; i++)
        scene->things[i].label = ((const int *)result)[i];
    return TRUE;
}

static gboolean open_own_vectors(Reader *reader, GError **error)
{
    const OvBoxes *boxes = reader->boxes;

    for (size_t i = 0; i < boxes->n_columns; i++)
        if (g_str_equal(boxes->columns[i].name, OV_VECTOR))
            reader->width = (int)boxes->columns[i].width;
    reader->vector = ov_boxes_column(boxes, OV_VECTOR, (size_t)reader->width);
    reader->crops = ov_boxes_column(boxes, OV_CROPS, 1);
    return (reader->vector && reader->crops && boxes->encoder) ||
           ov_fail(error, "%s: expected the vectors that ov2d-detect --embed writes, or else --regions",
                   reader->options->things);
}

/* Leaves the width 0, with a warning, if the regions' vectors cannot be compared with the classes'. */
static gboolean open_regions(Reader *reader, const OvClasses *classes, GError **error)
{
    const OvTrainOptions *options = reader->options;

    if (!(reader->regions = ov_detections_open(options->regions, error)))
        return FALSE;

    const OvDetectionsInfo *info = ov_detections_info(reader->regions);

    reader->frame = ov_boxes_column(reader->boxes, "frame", 1);
    reader->box2d = ov_boxes_column(reader->boxes, "box2d", 4);
    if (reader->boxes->n > 0 && !(reader->frame && reader->box2d))
        return ov_fail(error, "%s: expected the columns frame and box2d, which backproject writes",
                       options->things);
    if (!g_str_has_prefix(info->detector, OV_THINGS_DETECTOR))
        return ov_fail(error, "%s: expected the regions that ov2d-detect --regions writes, found detections",
                       options->regions);

    const char *encoder = info->detector + strlen(OV_THINGS_DETECTOR);

    if (!g_str_equal(encoder, classes->encoder)) {
        ov_warn("%s is left out: its vectors are from %s, but those of %s from %s", options->regions, encoder,
                options->classes, classes->encoder);
        return TRUE;
    }
    reader->width = classes->width;
    return info->vector_width == (size_t)classes->width + OV_THING_TAIL ||
           ov_fail(error, "%s: expected vectors %d wide, found %zu", options->regions,
                   classes->width + OV_THING_TAIL, info->vector_width);
}

gboolean ov_things_read(OvPrototypes **prototypes, OvTargets *targets, OvScenes *scenes,
                        const OvClasses *classes, const OvTrainOptions *options, GError **error)
{
    g_auto(Reader) reader = {.options = options, .targets = targets, .scenes = scenes};
    const OvJob job = {"reading things", find_prototypes, set_labels, g_free, &reader};

    if (!(reader.boxes = ov_targets_read_agnostic(options->things, scenes, error)) ||
        !(options->regions ? open_regions(&reader, classes, error) : open_own_vectors(&reader, error)))
        return FALSE;
    if (!options->preset->learns_things)
        ov_warn("%s is left out: %s has no zero-shot head", options->things, options->preset->name);
    if (!options->preset->learns_things || reader.width == 0)
        return TRUE;

    g_autofree float *weights = ov_label_weights(reader.boxes, 1, &options->recipe);

    for (size_t s = 0; s < targets->n; s++)
        add_things(&reader, &targets->scenes[s], weights);
    if (reader.used > 0 && (!fit_prototypes(&reader, error) || !ov_parallel(&job, 0, targets->n, error)))
        return FALSE;
    ov_note("%zu things of %d prototypes; %zu others score too little or are in other scenes", reader.used,
            reader.prototypes ? reader.prototypes->n : 0, reader.boxes->n - reader.used);
    if (reader.prototypes) {
        *prototypes = g_new(OvPrototypes, 1);
        **prototypes = (OvPrototypes){g_steal_pointer(&reader.prototypes),
                                      reader.regions ? NULL : g_strdup(reader.boxes->encoder)};
    }
    return TRUE;
}

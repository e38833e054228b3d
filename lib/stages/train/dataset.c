#include "stages/train/dataset.h"

#include "base/log.h"
#include "base/parallel.h"
#include "base/random.h"
#include "models/detector/tiling.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <math.h>
#include <stdatomic.h>
#include <unistd.h>

static const float STANDS_WITHIN = 0.2F; /* metres between a piece's bottom and the floor */
static const float BOX_MARGIN = 0.03F;
static const float PIECE_WEIGHT_MIN = 0.7F, RAISED_WEIGHT_MIN = 0.5F;
/* Metres: an object on a wall is thinner than the first, and wider and taller than the second. */
static const float HUNG_DEPTH_MAX = 0.13F, HUNG_SIDE_MIN = 0.2F;
/* With more of the boxes empty than this, they must be in another coordinate system than the scenes. */
static const double EMPTY_SHARE_MAX = 0.5;

enum { PIECE_POINTS_MIN = 40, RAISED_POINTS_MIN = 20, BOXES_TO_JUDGE = 10 };

typedef struct {
    OvDatasetCache *dataset;
    OvScenes *scenes;
    const OvTrainOptions *options;
    _Atomic off_t size;
    atomic_bool coloured; /* some point is not grey */
    GArray *(*pieces_of_class)[2];
    size_t boxes, empty_boxes, empty_scenes;
} Builder;

/* A scene whose points are in the file. */
typedef struct {
    GArray *examples; /* OvStoredExample */
    GArray *pieces;   /* OvPiece */
    guint64 digest;
    size_t boxes, empty_boxes;
} Prepared;

guint64 ov_digest(guint64 digest, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof digest) {
        guint64 word = 0;

        memcpy(&word, (const char *)bytes + at, MIN(sizeof word, size - at));
        digest = ov_mix64(digest ^ word) + 1;
    }
    return ov_mix64(digest + size);
}

static OvExample cut_piece(const OvExample *scene, const OvObject *object, size_t points)
{
    OvExample piece = {.floor_z = scene->floor_z};

    ov_example_reserve(&piece, points, scene->rgb != NULL);
    for (int i = 0; i < scene->n_points && (size_t)piece.n_points < points; i++)
        if (ov_box_contains(&object->box, scene->xyz[i], BOX_MARGIN))
            ov_example_set_point(&piece, piece.n_points++, scene, i);
    return piece;
}

static void stored_example_clear(void *example)
{
    g_free(((OvStoredExample *)example)->targets.objects);
    g_free(((OvStoredExample *)example)->targets.things);
}

static GArray *stored_examples_new(void)
{
    GArray *examples = g_array_new(FALSE, FALSE, sizeof(OvStoredExample));

    g_array_set_clear_func(examples, stored_example_clear);
    return examples;
}

static void prepared_free(void *prepared)
{
    g_array_unref(((Prepared *)prepared)->examples);
    g_array_unref(((Prepared *)prepared)->pieces);
    g_free(prepared);
}

static gboolean fail_temporary(GError **error)
{
    return ov_fail(error, "%s: the temporary file of points: %s (TMPDIR names another folder)",
                   g_get_tmp_dir(), g_strerror(errno));
}

static gboolean write_bytes(int file, const void *bytes, size_t size, off_t at, GError **error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = pwrite(file, (const char *)bytes + done, size - done, at + (off_t)done);

        if (written < 0)
            return fail_temporary(error);
        done += (size_t)written;
    }
    return TRUE;
}

/* Any thread: where points lie in the file changes no result. */
static gboolean store_points(OvStoredPoints *cloud, Builder *builder, const OvExample *example,
                             GError **error)
{
    const size_t xyz_size = (size_t)example->n_points * sizeof *example->xyz;
    const size_t rgb_size = example->rgb ? (size_t)example->n_points * sizeof *example->rgb : 0;
    const off_t at = atomic_fetch_add(&builder->size, (off_t)(xyz_size + rgb_size));

    *cloud = (OvStoredPoints){at, example->n_points, example->floor_z};
    return write_bytes(builder->dataset->file, example->xyz, xyz_size, at, error) &&
           write_bytes(builder->dataset->file, example->rgb, rgb_size, at + (off_t)xyz_size, error);
}

/* Replaces the list by a copy of those in the tile. One whose centre lies just outside is ignored (weight 0).
 */
static void take_targets(OvObject **objects, int *count, const OvTiling *tiling, size_t tile)
{
    GArray *taken = g_array_new(FALSE, FALSE, sizeof(OvObject));

    for (int i = 0; i < *count; i++) {
        OvObject object = (*objects)[i];
        OvBox inside = object.box;

        if (!ov_tiling_box_in(&object.box, tiling, tile, MAX(object.box.l, object.box.w) / 2))
            continue;
        if (!ov_tiling_box_in(&inside, tiling, tile, 0))
            object.weight = 0;
        g_array_append_val(taken, object);
    }
    *count = (int)taken->len;
    *objects = (OvObject *)(void *)g_array_free(taken, FALSE);
}

/* What the object can be pasted onto; OV_RESTS_UNKNOWN if it is not to be pasted. A box of floor furniture
 * that floats is a poor one. */
static OvRests piece_support(const Builder *builder, const OvObject *object, float floor_z, size_t points)
{
    const OvVocab *vocab = builder->dataset->targets->vocab;
    const OvRests usual = vocab ? vocab->classes[object->label].rests : OV_RESTS_FLOOR;
    const OvRecipe *recipe = &builder->options->recipe;
    const OvBox *box = &object->box;
    const gboolean may_rise = usual != OV_RESTS_FLOOR && usual != OV_RESTS_CEILING &&
                              recipe->paste_raised > 0 && object->weight >= RAISED_WEIGHT_MIN &&
                              points >= RAISED_POINTS_MIN;

    if (may_rise && MIN(box->l, box->w) < HUNG_DEPTH_MAX && MIN(MAX(box->l, box->w), box->h) > HUNG_SIDE_MIN)
        return OV_RESTS_WALL;
    if (fabsf(box->z - box->h / 2 - floor_z) >= STANDS_WITHIN)
        return may_rise && usual != OV_RESTS_WALL ? OV_RESTS_FURNITURE : OV_RESTS_UNKNOWN;
    return recipe->paste > 0 && object->weight >= PIECE_WEIGHT_MIN && points >= PIECE_POINTS_MIN
               ? OV_RESTS_FLOOR
               : OV_RESTS_UNKNOWN;
}

static gboolean store_pieces(Prepared *prepared, Builder *builder, const OvExample *example,
                             const OvSceneTargets *targets, GError **error)
{
    for (int i = 0; i < targets->n_objects; i++) {
        OvPiece piece = {.object = targets->objects[i]};
        const OvBox *box = &piece.object.box;
        const size_t inside =
            ov_box_count_points(box, (const float *)example->xyz, (size_t)example->n_points, BOX_MARGIN);

        prepared->boxes++;
        prepared->empty_boxes += inside == 0;
        piece.rests = piece_support(builder, &piece.object, example->floor_z, inside);
        if (piece.rests != OV_RESTS_UNKNOWN) {
            g_auto(OvExample) cut = cut_piece(example, &piece.object, inside);

            if (!store_points(&piece.cloud, builder, &cut, error))
                return FALSE;
            g_array_append_val(prepared->pieces, piece);
        }
    }
    return TRUE;
}

static gboolean store_tile(Prepared *prepared, Builder *builder, const OvSceneTargets *scene,
                           OvTiling *tiling, size_t tile, GError **error)
{
    g_auto(OvExample) example = ov_tiling_take(tiling, tile);
    const size_t points = (size_t)example.n_points;
    OvStoredExample stored = {.targets = *scene};

    if (!store_points(&stored.cloud, builder, &example, error))
        return FALSE;
    for (size_t i = 0; example.rgb && i < 3 * points && !builder->coloured; i++)
        if (((const guint8 *)example.rgb)[i] != OV_NO_COLOR)
            builder->coloured = TRUE;
    take_targets(&stored.targets.objects, &stored.targets.n_objects, tiling, tile);
    take_targets(&stored.targets.things, &stored.targets.n_things, tiling, tile);
    g_array_append_val(prepared->examples, stored);
    prepared->digest = ov_digest(prepared->digest, example.xyz, points * sizeof *example.xyz);
    prepared->digest =
        ov_digest(prepared->digest, example.rgb, example.rgb ? points * sizeof *example.rgb : 0);
    return store_pieces(prepared, builder, &example, &stored.targets, error);
}

static void *prepare_scene(size_t item, void *context, GError **error)
{
    Builder *builder = context;
    const OvTargets *targets = builder->dataset->targets;
    const OvSceneTargets *scene = &targets->scenes[item];
    const char *name = builder->dataset->names->name[scene->index];
    g_autoptr(OvTiling) tiling = ov_tiling_read(builder->scenes, scene->index, &builder->options->net, error);

    if (!tiling)
        return NULL;
    Prepared *prepared = g_new(Prepared, 1);

    *prepared = (Prepared){.examples = stored_examples_new(),
                           .pieces = g_array_new(FALSE, FALSE, sizeof(OvPiece)),
                           .digest = ov_digest(0, name, strlen(name))};
    for (size_t tile = 0; tile < ov_tiling_count(tiling); tile++)
        if (!store_tile(prepared, builder, scene, tiling, tile, error)) {
            prepared_free(prepared);
            return NULL;
        }
    /* Boxes that lie in no tile hold no point. */
    prepared->empty_boxes += (size_t)scene->n_objects - MIN(prepared->boxes, (size_t)scene->n_objects);
    prepared->boxes = MAX(prepared->boxes, (size_t)scene->n_objects);
    prepared->digest =
        ov_digest(prepared->digest, scene->objects, (size_t)scene->n_objects * sizeof *scene->objects);
    prepared->digest = ov_digest(prepared->digest, scene->complete, (size_t)targets->classes);
    if (scene->things_complete)
        prepared->digest =
            ov_digest(prepared->digest, scene->things, (size_t)scene->n_things * sizeof *scene->things);
    return prepared;
}

static gboolean add_scene(G_GNUC_UNUSED size_t item, void *result, void *context,
                          G_GNUC_UNUSED GError **error)
{
    Builder *builder = context;
    OvDatasetCache *dataset = builder->dataset;
    Prepared *prepared = result;
    gsize count;
    g_autofree OvStoredExample *examples = g_array_steal(prepared->examples, &count);

    g_array_append_vals(dataset->examples, examples, (guint)count);
    for (guint i = 0; i < prepared->pieces->len; i++) {
        const OvPiece piece = g_array_index(prepared->pieces, OvPiece, i);
        const gboolean raised = piece.rests != OV_RESTS_FLOOR;
        GArray **pieces = &builder->pieces_of_class[piece.object.label][raised];

        if (!*pieces)
            g_ptr_array_add(dataset->pieces[raised], *pieces = g_array_new(FALSE, FALSE, sizeof piece));
        g_array_append_val(*pieces, piece);
        dataset->digest = ov_digest(dataset->digest, &piece.rests, sizeof piece.rests);
    }
    dataset->digest = ov_digest(dataset->digest, &prepared->digest, sizeof prepared->digest);
    builder->boxes += prepared->boxes;
    builder->empty_boxes += prepared->empty_boxes;
    builder->empty_scenes += examples[0].cloud.n_points == 0;
    return TRUE;
}

static gboolean check_boxes_hold_points(const Builder *builder, GError **error)
{
    const OvTrainOptions *options = builder->options;

    if (builder->empty_boxes == builder->boxes ||
        (builder->boxes >= BOXES_TO_JUDGE &&
         (double)builder->empty_boxes > EMPTY_SHARE_MAX * (double)builder->boxes))
        return ov_fail(error,
                       "%s%s%s: %zu of %zu boxes hold no point of %s, so they must be in another frame",
                       options->base ? options->base : "", options->base && options->novel ? " and " : "",
                       options->novel ? options->novel : "", builder->empty_boxes, builder->boxes,
                       ov_scenes_path(builder->scenes));
    if (builder->empty_scenes > 0)
        ov_note("%zu scenes have no points, and so give no supervision", builder->empty_scenes);
    if (builder->empty_boxes > 0)
        ov_note("%zu of %zu boxes hold no point", builder->empty_boxes, builder->boxes);
    return TRUE;
}

OvDatasetCache *ov_dataset_cache_new(OvScenes *scenes, const OvTargets *targets,
                                     const OvTrainOptions *options, GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "ov3d-points-XXXXXX", NULL);
    g_autofree GArray *(*pieces_of_class)[2] = g_malloc0_n((size_t)targets->classes, sizeof *pieces_of_class);
    g_autoptr(OvDatasetCache) dataset = g_new(OvDatasetCache, 1);
    Builder builder = {
        .dataset = dataset, .scenes = scenes, .options = options, .pieces_of_class = pieces_of_class};
    const OvJob job = {"reading scenes", prepare_scene, add_scene, prepared_free, &builder};

    *dataset = (OvDatasetCache){.targets = targets,
                                .names = ov_scenes_names(scenes),
                                .colour = options->net.colour,
                                .examples = stored_examples_new()};
    for (size_t i = 0; i < G_N_ELEMENTS(dataset->pieces); i++)
        dataset->pieces[i] = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    dataset->file = g_mkstemp(path);
    if (dataset->file < 0 || g_unlink(path) != 0) {
        fail_temporary(error);
        return NULL;
    }
    if (!ov_parallel(&job, 0, targets->n, error) || !check_boxes_hold_points(&builder, error))
        return NULL;
    dataset->colour &= builder.coloured || !options->net.moments;
    return g_steal_pointer(&dataset);
}

void ov_dataset_cache_free(OvDatasetCache *dataset)
{
    if (!dataset)
        return;
    if (dataset->file >= 0)
        close(dataset->file);
    g_array_unref(dataset->examples);
    for (size_t i = 0; i < G_N_ELEMENTS(dataset->pieces); i++)
        g_ptr_array_unref(dataset->pieces[i]);
    g_free(dataset);
}

const char *ov_dataset_cache_name(const OvDatasetCache *dataset, size_t scene)
{
    return dataset->names->name[g_array_index(dataset->examples, OvStoredExample, scene).targets.index];
}

gboolean ov_dataset_cache_append(OvExample *example, const OvDatasetCache *dataset,
                                 const OvStoredPoints *cloud, GError **error)
{
    const size_t first = (size_t)example->n_points, points = (size_t)cloud->n_points;
    const size_t xyz_size = points * sizeof *example->xyz, rgb_size = points * sizeof *example->rgb;

    if (points == 0)
        return TRUE;
    ov_example_reserve(example, first + points, dataset->colour);
    example->n_points += cloud->n_points;
    if (pread(dataset->file, example->xyz + first, xyz_size, cloud->at) != (ssize_t)xyz_size ||
        (dataset->colour && pread(dataset->file, example->rgb + first, rgb_size,
                                  cloud->at + (off_t)xyz_size) != (ssize_t)rgb_size))
        return fail_temporary(error);
    return TRUE;
}

gboolean ov_dataset_cache_read(OvExample *example, const OvDatasetCache *dataset, size_t scene,
                               GError **error)
{
    const OvStoredExample *stored = &g_array_index(dataset->examples, OvStoredExample, scene);
    const OvSceneTargets *targets = &stored->targets;

    example->floor_z = stored->cloud.floor_z;
    example->complete = targets->complete;
    example->n_objects = targets->n_objects;
    example->objects = g_memdup2(targets->objects, (size_t)targets->n_objects * sizeof *targets->objects);
    example->things_complete = targets->things_complete;
    example->n_things = targets->n_things;
    example->things = g_memdup2(targets->things, (size_t)targets->n_things * sizeof *targets->things);
    return ov_dataset_cache_append(example, dataset, &stored->cloud, error);
}

#include "stages/train/dataset.h"

#include "base/log.h"
#include "base/parallel.h"
#include "base/random.h"
#include "models/detector/example.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <math.h>
#include <unistd.h>

static const float STANDS_WITHIN = 0.2F; /* metres between a piece's bottom and the floor */
static const float BOX_MARGIN = 0.03F;
static const float PIECE_WEIGHT_MIN = 0.7F;
/* With more of the boxes empty than this, they must be in another coordinate system than the scenes. */
static const double EMPTY_SHARE_MAX = 0.5;

enum { PIECE_POINTS_MIN = 40, BOXES_TO_JUDGE = 10 };

typedef struct {
    OvDatasetCache *dataset;
    OvScenes *scenes;
    const OvTrainOptions *options;
    off_t size;
    GArray **pieces_of_class;
    size_t boxes, empty_boxes, empty_scenes;
} Builder;

/* A scene on its way to the file: its points, then each piece's, with the piece as its one object. */
typedef struct {
    GArray *parts; /* OvExample */
    guint64 digest;
    size_t empty_boxes;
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
    OvExample piece = {
        .floor_z = scene->floor_z, .n_objects = 1, .objects = g_memdup2(object, sizeof *object)};

    ov_example_reserve(&piece, points, scene->rgb != NULL);
    for (int i = 0; i < scene->n_points && (size_t)piece.n_points < points; i++)
        if (ov_box_contains(&object->box, scene->xyz[i], BOX_MARGIN))
            ov_example_set_point(&piece, piece.n_points++, scene, i);
    return piece;
}

static void prepared_free(void *prepared)
{
    g_array_unref(((Prepared *)prepared)->parts);
    g_free(prepared);
}

static void *prepare_scene(size_t item, void *context, GError **error)
{
    const Builder *builder = context;
    const OvTargets *targets = builder->dataset->targets;
    const OvSceneTargets *scene = &targets->scenes[item];
    const char *name = ov_dataset_cache_name(builder->dataset, item);
    OvExample example = {0};

    if (!ov_example_read(&example, builder->scenes, scene->index, &builder->options->net, error)) {
        ov_example_clear(&example);
        return NULL;
    }

    const size_t points = (size_t)example.n_points;
    Prepared *prepared = g_new0(Prepared, 1);

    prepared->parts = g_array_new(FALSE, FALSE, sizeof(OvExample));
    g_array_set_clear_func(prepared->parts, (GDestroyNotify)ov_example_clear);
    g_array_append_val(prepared->parts, example);
    for (const OvObject *object = scene->objects; object < scene->objects + scene->n_objects; object++) {
        const size_t inside =
            ov_box_count_points(&object->box, (const float *)example.xyz, points, BOX_MARGIN);

        prepared->empty_boxes += inside == 0;
        if (builder->options->recipe.paste > 0 && object->weight >= PIECE_WEIGHT_MIN &&
            inside >= PIECE_POINTS_MIN &&
            fabsf(object->box.z - object->box.h / 2 - example.floor_z) < STANDS_WITHIN) {
            const OvExample piece = cut_piece(&example, object, inside);

            g_array_append_val(prepared->parts, piece);
        }
    }
    prepared->digest = ov_digest(ov_digest(0, name, strlen(name)), example.xyz, points * sizeof *example.xyz);
    prepared->digest =
        ov_digest(prepared->digest, example.rgb, example.rgb ? points * sizeof *example.rgb : 0);
    prepared->digest =
        ov_digest(prepared->digest, scene->objects, (size_t)scene->n_objects * sizeof *scene->objects);
    prepared->digest = ov_digest(prepared->digest, scene->complete, (size_t)targets->classes);
    if (scene->things_complete)
        prepared->digest =
            ov_digest(prepared->digest, scene->things, (size_t)scene->n_things * sizeof *scene->things);
    return prepared;
}

static gboolean fail_temporary(GError **error)
{
    return ov_fail(error, "%s: the temporary file of points: %s (TMPDIR names another folder)",
                   g_get_tmp_dir(), g_strerror(errno));
}

static gboolean write_bytes(Builder *builder, const void *bytes, size_t size, GError **error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(builder->dataset->file, (const char *)bytes + done, size - done);

        if (written < 0)
            return fail_temporary(error);
        done += (size_t)written;
    }
    builder->size += (off_t)size;
    return TRUE;
}

static gboolean store_scene(size_t item, void *result, void *context, GError **error)
{
    Builder *builder = context;
    OvDatasetCache *dataset = builder->dataset;
    const Prepared *prepared = result;

    for (guint i = 0; i < prepared->parts->len; i++) {
        const OvExample *part = &g_array_index(prepared->parts, OvExample, i);
        const OvStoredPoints cloud = {builder->size, part->n_points, part->floor_z};
        const size_t points = (size_t)part->n_points;

        if (!write_bytes(builder, part->xyz, points * sizeof *part->xyz, error) ||
            !write_bytes(builder, part->rgb, dataset->colour ? points * sizeof *part->rgb : 0, error))
            return FALSE;
        if (i == 0) {
            dataset->clouds[item] = cloud;
            continue;
        }

        const OvPiece piece = {cloud, part->objects[0]};
        GArray **pieces = &builder->pieces_of_class[piece.object.label];

        if (!*pieces)
            g_ptr_array_add(dataset->pieces, *pieces = g_array_new(FALSE, FALSE, sizeof piece));
        g_array_append_val(*pieces, piece);
    }
    dataset->digest = ov_digest(dataset->digest, &prepared->digest, sizeof prepared->digest);
    builder->boxes += (size_t)dataset->targets->scenes[item].n_objects;
    builder->empty_boxes += prepared->empty_boxes;
    builder->empty_scenes += dataset->clouds[item].n_points == 0;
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
    g_autofree GArray **pieces_of_class = g_new0(GArray *, (size_t)targets->classes);
    g_autoptr(OvDatasetCache) dataset = g_new(OvDatasetCache, 1);
    Builder builder = {
        .dataset = dataset, .scenes = scenes, .options = options, .pieces_of_class = pieces_of_class};
    const OvJob job = {"reading scenes", prepare_scene, store_scene, prepared_free, &builder};

    *dataset = (OvDatasetCache){.targets = targets,
                                .names = ov_scenes_names(scenes),
                                .colour = options->net.colour,
                                .clouds = g_new(OvStoredPoints, targets->n),
                                .pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    dataset->file = g_mkstemp(path);
    if (dataset->file < 0 || g_unlink(path) != 0) {
        fail_temporary(error);
        return NULL;
    }
    if (!ov_parallel(&job, 0, targets->n, error) || !check_boxes_hold_points(&builder, error))
        return NULL;
    return g_steal_pointer(&dataset);
}

void ov_dataset_cache_free(OvDatasetCache *dataset)
{
    if (!dataset)
        return;
    if (dataset->file >= 0)
        close(dataset->file);
    g_free(dataset->clouds);
    g_ptr_array_unref(dataset->pieces);
    g_free(dataset);
}

const char *ov_dataset_cache_name(const OvDatasetCache *dataset, size_t scene)
{
    return dataset->names->name[dataset->targets->scenes[scene].index];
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
    const OvSceneTargets *targets = &dataset->targets->scenes[scene];

    example->floor_z = dataset->clouds[scene].floor_z;
    example->complete = targets->complete;
    example->n_objects = targets->n_objects;
    example->objects = g_memdup2(targets->objects, (size_t)targets->n_objects * sizeof *targets->objects);
    example->things_complete = targets->things_complete;
    example->n_things = targets->n_things;
    example->things = g_memdup2(targets->things, (size_t)targets->n_things * sizeof *targets->things);
    return ov_dataset_cache_append(example, dataset, &dataset->clouds[scene], error);
}

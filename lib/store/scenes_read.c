#include "base/overwrite.h"
#include "base/path.h"
#include "store/scenes.h"
#include "store/scenes_layout.h"

#include <math.h>

#define MAX_OPEN_SHARDS 128 /* each costs a descriptor and about half a megabyte */

/* One file of scenes, open. It is reference-counted, since a scene may outlive its place in the cache. */
typedef struct {
    OvH5 *file;
    size_t *frame_offsets, *point_offsets; /* (scenes + 1) */
    size_t *color_offsets, *depth_offsets; /* (frames + 1) */
} Shard;

struct OvScenes {
    char *path;
    OvProtocol protocol;
    OvNames *names;
    size_t n_shards;
    GStrv shard_paths;
    size_t *shard_offsets; /* (n_shards + 1), into names */
    Shard **shards;        /* NULL while closed */
    GQueue opened;         /* positions in shards, oldest first */
    GMutex lock;
};

struct OvSceneSource {
    Shard *shard;
    size_t first_frame, first_point;
    GStrv frame_names, frame_paths;
};

static void clear_shard(void *data)
{
    Shard *shard = data;

    ov_h5_free(shard->file);
    g_free(shard->frame_offsets);
    g_free(shard->point_offsets);
    g_free(shard->color_offsets);
    g_free(shard->depth_offsets);
}

static void release_shard(Shard *shard)
{
    if (shard)
        g_atomic_rc_box_release_full(shard, clear_shard);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shard, release_shard)

/* Takes `file`, which holds n scenes. */
static Shard *new_shard(OvH5 *file, size_t n, GError **error)
{
    static const char *const by_frame[] = {
        "frame_paths", "world_from_cam", "color_from_depth", "color_camera", "depth_camera", "depth_encoding",
        NULL};
    g_autoptr(Shard) shard = g_atomic_rc_box_new0(Shard);

    shard->file = file;
    if (!(shard->frame_offsets = ov_h5_read_offsets(file, "frame_offsets", n, "frames", error)) ||
        !(shard->point_offsets = ov_h5_read_offsets(file, "point_offsets", n, "points", error)))
        return NULL;

    size_t n_frames = shard->frame_offsets[n];

    if (!(shard->color_offsets = ov_h5_read_offsets(file, "color_offsets", n_frames, "color_bytes", error)) ||
        !(shard->depth_offsets = ov_h5_read_offsets(file, "depth_offsets", n_frames, "depth_bytes", error)) ||
        !ov_h5_check_rows(file, by_frame, n_frames, error) ||
        !ov_h5_check_rows(file, (const char *[]){"world_from_source", NULL}, n, error) ||
        !ov_h5_check_rows(file, (const char *[]){"point_colors", NULL}, shard->point_offsets[n], error))
        return NULL;
    return g_steal_pointer(&shard);
}

static Shard *open_shard(const OvScenes *scenes, size_t i, GError **error)
{
    size_t first = scenes->shard_offsets[i], n = scenes->shard_offsets[i + 1] - first;
    g_autoptr(OvH5) file = ov_h5_open(scenes->shard_paths[i], OV_SCENES_KIND, OV_SCENES_VERSION, error);
    g_auto(GStrv) names = file ? ov_h5_read_strings(file, "scenes", error) : NULL;

    if (!names)
        return NULL;

    gboolean same = g_strv_length(names) == n;

    for (size_t s = 0; same && s < n; s++)
        same = g_str_equal(names[s], scenes->names->name[first + s]);
    if (!same) {
        ov_fail(error, "%s: holds other scenes than the index lists", scenes->shard_paths[i]);
        return NULL;
    }
    return new_shard(g_steal_pointer(&file), n, error);
}

static Shard *acquire_shard(OvScenes *scenes, size_t i, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scenes->lock);

    if (!scenes->shards[i]) {
        if (!(scenes->shards[i] = open_shard(scenes, i, error))) {
            ov_fail_in(error, "%s: one of its shards", scenes->path);
            return NULL;
        }
        g_queue_push_tail(&scenes->opened, GSIZE_TO_POINTER(i));
        if (scenes->opened.length > MAX_OPEN_SHARDS)
            release_shard(
                g_steal_pointer(&scenes->shards[GPOINTER_TO_SIZE(g_queue_pop_head(&scenes->opened))]));
    }
    return g_atomic_rc_box_acquire(scenes->shards[i]);
}

static gboolean read_index(OvScenes *scenes, OvH5 *file, GError **error)
{
    g_autofree char *folder = ov_path_real_folder(scenes->path);

    if (!(scenes->shard_paths = ov_h5_read_strings(file, "shards", error)))
        return FALSE;
    scenes->n_shards = g_strv_length(scenes->shard_paths);
    scenes->shards = g_new0(Shard *, scenes->n_shards);
    for (GStrv path = scenes->shard_paths; *path; path++) {
        g_autofree char *relative = *path;

        *path = g_canonicalize_filename(relative, folder);
        if (!ov_overwrite_check_input(*path, error)) /* even a shard that this run will not open */
            return FALSE;
    }
    scenes->shard_offsets = ov_h5_read_offsets(file, "shard_offsets", scenes->n_shards, "scenes", error);
    return scenes->shard_offsets != NULL;
}

OvScenes *ov_scenes_open(const char *path, GError **error)
{
    g_autoptr(OvScenes) scenes = g_new0(OvScenes, 1);
    g_autoptr(OvH5) file = ov_h5_open(path, OV_SCENES_KIND, OV_SCENES_VERSION, error);

    scenes->path = g_strdup(path);
    if (!file || !(scenes->names = ov_h5_read_names(file, "scenes", error)))
        return NULL;
    scenes->protocol = ov_protocol_read(file);
    if (ov_h5_has(file, "shards"))
        return read_index(scenes, file, error) ? g_steal_pointer(&scenes) : NULL;
    scenes->n_shards = 1;
    scenes->shard_offsets = g_memdup2((size_t[]){0, scenes->names->n}, 2 * sizeof(size_t));
    scenes->shards = g_new0(Shard *, 1);
    scenes->shards[0] = new_shard(g_steal_pointer(&file), scenes->names->n, error);
    return scenes->shards[0] ? g_steal_pointer(&scenes) : NULL;
}

void ov_scenes_free(OvScenes *scenes)
{
    if (!scenes)
        return;
    for (size_t i = 0; i < scenes->n_shards; i++)
        release_shard(scenes->shards[i]);
    g_queue_clear(&scenes->opened);
    ov_names_free(scenes->names);
    g_strfreev(scenes->shard_paths);
    g_free(scenes->shard_offsets);
    g_free(scenes->shards);
    g_free(scenes->path);
    g_free(scenes);
}

const char *ov_scenes_path(const OvScenes *scenes)
{
    return scenes->path;
}

const OvNames *ov_scenes_names(const OvScenes *scenes)
{
    return scenes->names;
}

const OvProtocol *ov_scenes_protocol(const OvScenes *scenes)
{
    return &scenes->protocol;
}

static OvCamera camera_of(const float *v)
{
    return (OvCamera){(int)CLAMP(v[OV_CAM_WIDTH], 0, OV_CAMERA_MAX_SIDE + 1),
                      (int)CLAMP(v[OV_CAM_HEIGHT], 0, OV_CAMERA_MAX_SIDE + 1),
                      v[OV_CAM_FX],
                      v[OV_CAM_FY],
                      v[OV_CAM_CX],
                      v[OV_CAM_CY]};
}

static const char *frame_fault(const OvFrame *frame, gboolean has_color)
{
    if (!ov_rigid_is_valid(&frame->world_from_cam) || !ov_rigid_is_valid(&frame->color_from_depth))
        return "a rigid pose";
    if (!ov_camera_is_valid(&frame->depth) || (has_color && !ov_camera_is_valid(&frame->color)))
        return "positive image sizes and focal lengths";
    return frame->depth_codec > OV_DEPTH_ZLIB || frame->units_per_m <= 0 ? "a known depth encoding" : NULL;
}

static OvDistortion lens_of(const float *row)
{
    OvDistortion lens = {.fisheye = row[OV_LENS_FISHEYE] != 0};

    for (int k = 0; k < OV_LENS_FISHEYE; k++)
        lens.k[k] = row[k];
    return lens;
}

static gboolean read_frames(OvScene *scene, GError **error)
{
    struct OvSceneSource *source = scene->source;
    OvH5 *file = source->shard->file;
    size_t first = source->first_frame, n = scene->n_frames;
    g_autofree double *poses = NULL;
    g_autofree double *mounts = NULL;
    g_autofree float *color = NULL;
    g_autofree float *depth = NULL;
    g_autofree float *encodings = NULL;
    g_autofree float *lenses = NULL;

    if (!(source->frame_names = ov_h5_read_string_slice(file, "frames", first, n, error)) ||
        !(source->frame_paths = ov_h5_read_string_slice(file, "frame_paths", first, n, error)) ||
        !(poses = ov_h5_read_slice(file, "world_from_cam", OV_H5_F64, first, n, OV_RIGID_WIDTH, error)) ||
        !(mounts = ov_h5_read_slice(file, "color_from_depth", OV_H5_F64, first, n, OV_RIGID_WIDTH, error)) ||
        !(color = ov_h5_read_slice(file, "color_camera", OV_H5_F32, first, n, OV_CAM_COLUMNS, error)) ||
        !(depth = ov_h5_read_slice(file, "depth_camera", OV_H5_F32, first, n, OV_CAM_COLUMNS, error)) ||
        !(encodings =
              ov_h5_read_slice(file, "depth_encoding", OV_H5_F32, first, n, OV_ENCODING_COLUMNS, error)) ||
        (ov_h5_has(file, "recorded_lens") &&
         !(lenses = ov_h5_read_slice(file, "recorded_lens", OV_H5_F32, first, n, OV_LENS_COLUMNS, error))))
        return FALSE;
    scene->frames = g_new(OvFrame, n);
    for (size_t f = 0; f < n; f++) {
        const float *encoding = encodings + f * OV_ENCODING_COLUMNS;

        scene->frames[f] = (OvFrame){
            .name = source->frame_names[f],
            .path = source->frame_paths[f],
            .world_from_cam = ov_rigid_from_rows(poses + f * OV_RIGID_WIDTH),
            .color_from_depth = ov_rigid_from_rows(mounts + f * OV_RIGID_WIDTH),
            .color = camera_of(color + f * OV_CAM_COLUMNS),
            .depth = camera_of(depth + f * OV_CAM_COLUMNS),
            .depth_codec = (OvDepthCodec)fminf(fabsf(encoding[OV_ENCODING_CODEC]), UINT8_MAX),
            .units_per_m = encoding[OV_ENCODING_UNITS_PER_M],
            .max_depth_m = encoding[OV_ENCODING_MAX_M],
            .recorded_lens =
                lenses ? lens_of(lenses + f * OV_LENS_COLUMNS) : (OvDistortion){.fisheye = false},
        };

        const char *fault = frame_fault(&scene->frames[f], ov_scene_has_color(scene, f));

        if (fault) {
            ov_fail(error, "expected %s", fault);
            return ov_scene_fail_in(error, scene, f);
        }
    }
    return TRUE;
}

OvScene *ov_scenes_get(OvScenes *scenes, size_t index, GError **error)
{
    g_autoptr(OvScene) scene = g_new0(OvScene, 1);
    struct OvSceneSource *source = scene->source = g_new0(struct OvSceneSource, 1);
    double rows[OV_RIGID_WIDTH];
    size_t i = 0;

    g_assert(index < scenes->names->n);
    while (scenes->shard_offsets[i + 1] <= index)
        i++;

    const Shard *shard = source->shard = acquire_shard(scenes, i, error);
    size_t s = index - scenes->shard_offsets[i];

    if (!shard ||
        !ov_h5_read_rows(rows, shard->file, "world_from_source", OV_H5_F64, s, 1, OV_RIGID_WIDTH, error))
        return NULL;
    scene->name = scenes->names->name[index];
    scene->world_from_source = ov_rigid_from_rows(rows);
    source->first_frame = shard->frame_offsets[s];
    source->first_point = shard->point_offsets[s];
    scene->n_frames = shard->frame_offsets[s + 1] - source->first_frame;
    scene->n_stored_points = shard->point_offsets[s + 1] - source->first_point;
    return read_frames(scene, error) ? g_steal_pointer(&scene) : NULL;
}

void ov_scene_free(OvScene *scene)
{
    if (!scene)
        return;
    ov_scene_drop_depth(scene);
    release_shard(scene->source->shard);
    g_strfreev(scene->source->frame_names);
    g_strfreev(scene->source->frame_paths);
    g_free(scene->source);
    g_free(scene->frames);
    g_free(scene);
}

int ov_scene_find_frame(const OvScene *scene, const char *name)
{
    for (size_t f = 0; f < scene->n_frames; f++)
        if (g_str_equal(scene->frames[f].name, name))
            return (int)f;
    return -1;
}

gboolean ov_scene_fail_in(GError **error, const OvScene *scene, size_t frame)
{
    return ov_fail_in(error, "%s: scene %s, frame %s", ov_h5_path(scene->source->shard->file), scene->name,
                      scene->frames[frame].name);
}

static GBytes *read_bytes(const OvScene *scene, const char *name, const size_t *offsets, size_t frame,
                          GError **error)
{
    const size_t *range = offsets + scene->source->first_frame + frame;
    void *bytes =
        ov_h5_read_slice(scene->source->shard->file, name, OV_H5_U8, range[0], range[1] - range[0], 0, error);

    return bytes ? g_bytes_new_take(bytes, range[1] - range[0]) : NULL;
}

GBytes *ov_scene_color_bytes(const OvScene *scene, size_t frame, GError **error)
{
    return read_bytes(scene, "color_bytes", scene->source->shard->color_offsets, frame, error);
}

GBytes *ov_scene_depth_bytes(const OvScene *scene, size_t frame, GError **error)
{
    return read_bytes(scene, "depth_bytes", scene->source->shard->depth_offsets, frame, error);
}

gboolean ov_scene_has_color(const OvScene *scene, size_t frame)
{
    const size_t *range = scene->source->shard->color_offsets + scene->source->first_frame + frame;

    return range[1] > range[0];
}

OvPoints *ov_scene_stored_points(const OvScene *scene, gboolean with_color, GError **error)
{
    OvH5 *file = scene->source->shard->file;
    size_t first = scene->source->first_point, n = scene->n_stored_points;
    g_autoptr(OvPoints) points = g_new0(OvPoints, 1);

    points->n = n;
    if (!(points->xyz = ov_h5_read_slice(file, "points", OV_H5_F32, first, n, 3, error)) ||
        (with_color && !(points->rgb = ov_h5_read_slice(file, "point_colors", OV_H5_U8, first, n, 3, error))))
        return NULL;
    return g_steal_pointer(&points);
}

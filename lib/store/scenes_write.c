#include "base/path.h"
#include "store/columns.h"
#include "store/scenes.h"
#include "store/scenes_layout.h"

#include <string.h>

enum {
    WORLD_FROM_CAM,
    COLOR_FROM_DEPTH,
    COLOR_CAMERA,
    DEPTH_CAMERA,
    DEPTH_ENCODING,
    RECORDED_LENS,
    WORLD_FROM_SOURCE,
    COLOR_OFFSETS,
    DEPTH_OFFSETS,
    POINT_OFFSETS,
    FRAME_OFFSETS,
    N_COLUMNS
};

/* Images and points go straight to the file. */
static const OvColumn LAYOUT[N_COLUMNS] = {
    [WORLD_FROM_CAM] = {"world_from_cam", OV_H5_F64, .width = OV_RIGID_WIDTH},
    [COLOR_FROM_DEPTH] = {"color_from_depth", OV_H5_F64, .width = OV_RIGID_WIDTH},
    [COLOR_CAMERA] = {"color_camera", OV_H5_F32, .width = OV_CAM_COLUMNS},
    [DEPTH_CAMERA] = {"depth_camera", OV_H5_F32, .width = OV_CAM_COLUMNS},
    [DEPTH_ENCODING] = {"depth_encoding", OV_H5_F32, .width = OV_ENCODING_COLUMNS},
    [RECORDED_LENS] = {"recorded_lens", OV_H5_F32, .width = OV_LENS_COLUMNS},
    [WORLD_FROM_SOURCE] = {"world_from_source", OV_H5_F64, .width = OV_RIGID_WIDTH},
    [COLOR_OFFSETS] = {"color_offsets", OV_H5_I64, .width = 0},
    [DEPTH_OFFSETS] = {"depth_offsets", OV_H5_I64, .width = 0},
    [POINT_OFFSETS] = {"point_offsets", OV_H5_I64, .width = 0},
    [FRAME_OFFSETS] = {"frame_offsets", OV_H5_I64, .width = 0},
};

struct OvScenesWriter {
    OvH5 *file;
    OvColumns columns;
    OvNames *scenes;
    GPtrArray *frame_names, *frame_paths;
    size_t n_points, color_bytes, depth_bytes;
};

static void put_offset(OvScenesWriter *writer, int column, size_t offset)
{
    ov_columns_put(&writer->columns, column, &offset, 1);
}

static void put_rigid(OvScenesWriter *writer, int column, const OvRigid *rigid)
{
    double values[OV_RIGID_WIDTH];

    ov_rigid_to_rows(values, rigid);
    ov_columns_put(&writer->columns, column, values, 1);
}

static void put_camera(OvScenesWriter *writer, int column, const OvCamera *camera)
{
    const float values[] = {
        (float)camera->width, (float)camera->height, camera->fx, camera->fy, camera->cx, camera->cy};

    ov_columns_put(&writer->columns, column, values, 1);
}

static size_t append_bytes(OvH5 *file, const char *name, GBytes *bytes)
{
    size_t size = 0;
    const void *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;

    ov_h5_append(file, name, OV_H5_U8, data, size, 0);
    return size;
}

static size_t append_points(OvH5 *file, const OvPoints *points)
{
    size_t n = points->n;
    g_autofree uint8_t *grey = n && !points->rgb ? memset(g_malloc(3 * n), OV_NO_COLOR, 3 * n) : NULL;

    ov_h5_append(file, "points", OV_H5_F32, points->xyz, n, 3);
    ov_h5_append(file, "point_colors", OV_H5_U8, points->rgb ? *points->rgb : grey, n, 3);
    return n;
}

OvScenesWriter *ov_scenes_create(const char *path, const OvProtocol *protocol, GError **error)
{
    OvH5 *file = ov_h5_create(path, OV_SCENES_KIND, OV_SCENES_VERSION, error);

    if (!file)
        return NULL;

    OvScenesWriter *writer = g_new0(OvScenesWriter, 1);

    writer->file = file;
    writer->scenes = ov_names_new();
    writer->frame_names = g_ptr_array_new_with_free_func(g_free);
    writer->frame_paths = g_ptr_array_new_with_free_func(g_free);
    ov_protocol_write(file, protocol);
    ov_h5_expect_bulk(file, "color_bytes", OV_H5_U8, 0);
    ov_h5_expect_bulk(file, "depth_bytes", OV_H5_U8, 0);
    ov_h5_expect_bulk(file, "points", OV_H5_F32, 3);
    ov_h5_expect_bulk(file, "point_colors", OV_H5_U8, 3);
    writer->columns = ov_columns_new(file, LAYOUT, N_COLUMNS);
    for (int offsets = COLOR_OFFSETS; offsets <= FRAME_OFFSETS; offsets++)
        put_offset(writer, offsets, 0);
    return writer;
}

void ov_scenes_writer_free(OvScenesWriter *writer)
{
    if (!writer)
        return;
    ov_columns_clear(&writer->columns);
    ov_h5_free(writer->file);
    ov_names_free(writer->scenes);
    g_ptr_array_unref(writer->frame_names);
    g_ptr_array_unref(writer->frame_paths);
    g_free(writer);
}

void ov_scenes_add_frame(OvScenesWriter *writer, const OvFrame *frame, GBytes *color, GBytes *depth)
{
    const float encoding[] = {(float)frame->depth_codec, frame->units_per_m, frame->max_depth_m};
    float lens[OV_LENS_COLUMNS] = {[OV_LENS_FISHEYE] = frame->recorded_lens.fisheye};

    for (int k = 0; k < OV_LENS_FISHEYE; k++)
        lens[k] = (float)frame->recorded_lens.k[k];
    ov_columns_put(&writer->columns, RECORDED_LENS, lens, 1);
    g_ptr_array_add(writer->frame_names, g_utf8_make_valid(frame->name, -1));
    g_ptr_array_add(writer->frame_paths, g_utf8_make_valid(frame->path ? frame->path : "", -1));
    put_rigid(writer, WORLD_FROM_CAM, &frame->world_from_cam);
    put_rigid(writer, COLOR_FROM_DEPTH, &frame->color_from_depth);
    put_camera(writer, COLOR_CAMERA, &frame->color);
    put_camera(writer, DEPTH_CAMERA, &frame->depth);
    ov_columns_put(&writer->columns, DEPTH_ENCODING, encoding, 1);
    put_offset(writer, COLOR_OFFSETS,
               writer->color_bytes += append_bytes(writer->file, "color_bytes", color));
    put_offset(writer, DEPTH_OFFSETS,
               writer->depth_bytes += append_bytes(writer->file, "depth_bytes", depth));
}

gboolean ov_scenes_add_scene(OvScenesWriter *writer, const char *name, const OvRigid *world_from_source,
                             const OvPoints *points, GError **error)
{
    if (ov_names_find(writer->scenes, name) >= 0)
        return ov_fail(error, "%s: two scenes are named '%s'", ov_h5_path(writer->file), name);
    ov_names_add(writer->scenes, name);
    put_rigid(writer, WORLD_FROM_SOURCE, world_from_source);
    put_offset(writer, POINT_OFFSETS, writer->n_points += points ? append_points(writer->file, points) : 0);
    put_offset(writer, FRAME_OFFSETS, writer->frame_names->len);
    return ov_h5_check(writer->file, error);
}

gboolean ov_scenes_commit(OvScenesWriter *writer, GError **error)
{
    size_t n_frames = writer->frame_names->len;

    ov_columns_flush(&writer->columns);
    ov_h5_write_strings(writer->file, "scenes", writer->scenes->name, writer->scenes->n);
    ov_h5_write_strings(writer->file, "frames", (char **)writer->frame_names->pdata, n_frames);
    ov_h5_write_strings(writer->file, "frame_paths", (char **)writer->frame_paths->pdata, n_frames);
    return ov_h5_commit(writer->file, error);
}

static gboolean add_shard(OvNames *scenes, OvProtocol *protocol, char *const *shards, size_t i,
                          GError **error)
{
    g_autoptr(OvH5) shard = ov_h5_open(shards[i], OV_SCENES_KIND, OV_SCENES_VERSION, error);
    g_autoptr(OvNames) names = shard ? ov_h5_read_names(shard, "scenes", error) : NULL;

    if (!names)
        return FALSE;
    if (ov_h5_has(shard, "shards") || !g_file_test(shards[i], G_FILE_TEST_IS_REGULAR))
        return ov_fail(error, "%s: expected a file that holds scenes, found an index or a pipe", shards[i]);

    OvProtocol found = ov_protocol_read(shard);

    if (!scenes->n)
        *protocol = found;
    if (names->n && !ov_protocol_check(protocol, shards[0], &found, shards[i], error))
        return FALSE;
    for (size_t s = 0; s < names->n; s++) {
        if (ov_names_find(scenes, names->name[s]) >= 0)
            return ov_fail(error, "%s: scene %s is in an earlier file too", shards[i], names->name[s]);
        ov_names_add(scenes, names->name[s]);
    }
    return TRUE;
}

gboolean ov_scenes_write_index(const char *path, char *const *shards, GError **error)
{
    size_t n = g_strv_length((char **)shards);
    g_autoptr(OvH5) file = ov_h5_create(path, OV_SCENES_KIND, OV_SCENES_VERSION, error);
    g_autoptr(OvNames) scenes = ov_names_new();
    g_auto(GStrv) links = g_new0(char *, n + 1);
    g_autofree size_t *offsets = g_new0(size_t, n + 1);
    g_autofree char *folder = ov_path_real_folder(path);
    OvProtocol protocol = {0};

    if (!file)
        return FALSE;
    for (size_t i = 0; i < n; i++) {
        if (!add_shard(scenes, &protocol, shards, i, error))
            return FALSE;

        g_autofree char *shard = realpath(shards[i], NULL);

        links[i] = g_str_equal(path, "-") ? g_strdup(shard) : ov_path_relative(shard, folder);
        offsets[i + 1] = scenes->n;
    }
    if (!scenes->n)
        return ov_fail(error, "%s: expected at least one usable scene, found none", path);
    ov_protocol_write(file, &protocol);
    ov_h5_write_strings(file, "scenes", scenes->name, scenes->n);
    ov_h5_write_strings(file, "shards", links, n);
    ov_h5_write(file, "shard_offsets", OV_H5_I64, offsets, n + 1, 0);
    return ov_h5_commit(file, error);
}

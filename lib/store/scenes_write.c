#include "base/path.h"
#include "store/scenes.h"
#include "store/scenes_layout.h"

#include <string.h>

struct OvScenesWriter {
    OvH5 *file;
    OvNames *scenes;
    GPtrArray *frame_names, *frame_paths;
    size_t n_points, color_bytes, depth_bytes;
};

static void append_offset(OvH5 *file, const char *name, size_t offset)
{
    ov_h5_append(file, name, OV_H5_I64, &offset, 1, 0);
}

/* The append functions take 1 row, or 0 to make their datasets. */

static void append_rigid(OvH5 *file, const char *name, const OvRigid *rigid, size_t rows)
{
    double values[OV_RIGID_WIDTH];

    ov_rigid_to_rows(values, rigid);
    ov_h5_append(file, name, OV_H5_F64, values, rows, OV_RIGID_WIDTH);
}

static void append_camera(OvH5 *file, const char *name, const OvCamera *camera, size_t rows)
{
    const float values[] = {
        (float)camera->width, (float)camera->height, camera->fx, camera->fy, camera->cx, camera->cy};

    ov_h5_append(file, name, OV_H5_F32, values, rows, OV_CAM_COLUMNS);
}

static size_t append_bytes(OvH5 *file, const char *name, GBytes *bytes)
{
    size_t size = 0;
    const void *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;

    ov_h5_append(file, name, OV_H5_U8, data, size, 0);
    return size;
}

static void append_frame(OvScenesWriter *writer, const OvFrame *frame, GBytes *color, GBytes *depth,
                         size_t rows)
{
    const float encoding[] = {(float)frame->depth_codec, frame->units_per_m, frame->max_depth_m};
    OvH5 *file = writer->file;

    append_rigid(file, "world_from_cam", &frame->world_from_cam, rows);
    append_rigid(file, "color_from_depth", &frame->color_from_depth, rows);
    append_camera(file, "color_camera", &frame->color, rows);
    append_camera(file, "depth_camera", &frame->depth, rows);
    ov_h5_append(file, "depth_encoding", OV_H5_F32, encoding, rows, OV_ENCODING_COLUMNS);
    append_offset(file, "color_offsets", writer->color_bytes += append_bytes(file, "color_bytes", color));
    append_offset(file, "depth_offsets", writer->depth_bytes += append_bytes(file, "depth_bytes", depth));
}

static void append_scene(OvScenesWriter *writer, const OvRigid *world_from_source, const OvPoints *points,
                         size_t rows)
{
    size_t n = points ? points->n : 0;
    g_autofree uint8_t *grey = n && !points->rgb ? memset(g_malloc(3 * n), OV_NO_COLOR, 3 * n) : NULL;
    OvH5 *file = writer->file;

    append_rigid(file, "world_from_source", world_from_source, rows);
    ov_h5_append(file, "points", OV_H5_F32, n ? points->xyz : NULL, n, 3);
    ov_h5_append(file, "point_colors", OV_H5_U8, n && points->rgb ? *points->rgb : grey, n, 3);
    append_offset(file, "point_offsets", writer->n_points += n);
    append_offset(file, "frame_offsets", writer->frame_names->len);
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
    append_frame(writer, &(OvFrame){0}, NULL, NULL, 0);
    append_scene(writer, &OV_RIGID_IDENTITY, NULL, 0);
    return writer;
}

void ov_scenes_writer_free(OvScenesWriter *writer)
{
    if (!writer)
        return;
    ov_h5_free(writer->file);
    ov_names_free(writer->scenes);
    g_ptr_array_unref(writer->frame_names);
    g_ptr_array_unref(writer->frame_paths);
    g_free(writer);
}

void ov_scenes_add_frame(OvScenesWriter *writer, const OvFrame *frame, GBytes *color, GBytes *depth)
{
    g_ptr_array_add(writer->frame_names, g_utf8_make_valid(frame->name, -1));
    g_ptr_array_add(writer->frame_paths, g_utf8_make_valid(frame->path ? frame->path : "", -1));
    append_frame(writer, frame, color, depth, 1);
}

gboolean ov_scenes_add_scene(OvScenesWriter *writer, const char *name, const OvRigid *world_from_source,
                             const OvPoints *points, GError **error)
{
    if (ov_names_find(writer->scenes, name) >= 0)
        return ov_fail(error, "%s: two scenes are named '%s'", ov_h5_path(writer->file), name);
    ov_names_add(writer->scenes, name);
    append_scene(writer, world_from_source, points, 1);
    return ov_h5_check(writer->file, error);
}

gboolean ov_scenes_commit(OvScenesWriter *writer, GError **error)
{
    size_t n_frames = writer->frame_names->len;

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
    g_autofree char *replaced = realpath(path, NULL);
    OvProtocol protocol = {0};

    if (!file)
        return FALSE;
    for (size_t i = 0; i < n; i++) {
        if (!add_shard(scenes, &protocol, shards, i, error))
            return FALSE;

        g_autofree char *shard = realpath(shards[i], NULL);

        if (g_strcmp0(shard, replaced) == 0)
            return ov_fail(error, "%s: an index cannot replace a file that it refers to", path);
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

#include "formats/scan.h"

#include "base/input.h"
#include "geom/vector.h"

#include <string.h>

enum { IMAGE_MAX_MB = 256, MILLIMETRES = 1000 };

void ov_shot_unload(OvShot *shot)
{
    g_clear_pointer(&shot->color, g_bytes_unref);
    g_clear_pointer(&shot->depth, g_bytes_unref);
}

OvScan *ov_scan_new(const char *name)
{
    OvScan *scan = g_new(OvScan, 1);

    *scan = (OvScan){.world_from_source = OV_RIGID_IDENTITY,
                     .shots = g_array_new(FALSE, FALSE, sizeof(OvShot)),
                     .skips = g_array_new(FALSE, FALSE, sizeof(OvSkip)),
                     .text = g_string_chunk_new(1024)};
    scan->name = g_string_chunk_insert(scan->text, name);
    return scan;
}

void ov_scan_free(OvScan *scan)
{
    if (!scan)
        return;
    for (size_t i = 0; i < scan->shots->len; i++)
        ov_shot_unload(ov_scan_shot(scan, i));
    g_array_unref(scan->shots);
    g_array_unref(scan->skips);
    g_clear_pointer(&scan->points, ov_points_free);
    g_clear_pointer(&scan->truth, ov_boxes_free);
    g_free(scan->point_label);
    g_string_chunk_free(scan->text);
    g_free(scan);
}

const char *ov_scan_text(OvScan *scan, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    return g_string_chunk_insert(scan->text, text);
}

OvShot *ov_scan_add_shot(OvScan *scan)
{
    OvShot shot = {.frame = {.world_from_cam = OV_RIGID_IDENTITY,
                             .color_from_depth = OV_RIGID_IDENTITY,
                             .units_per_m = MILLIMETRES}};

    g_array_append_val(scan->shots, shot);
    return ov_scan_shot(scan, scan->shots->len - 1);
}

char *ov_shot_scene_name(const OvScan *scan, size_t shot)
{
    return g_strjoin("/", scan->name, scan->is_frame ? NULL : ov_scan_shot(scan, shot)->frame.name, NULL);
}

void ov_scan_keep_shots(OvScan *scan, const gboolean *keep)
{
    guint kept = 0;

    for (size_t i = 0; i < scan->shots->len; i++) {
        if (keep[i])
            *ov_scan_shot(scan, kept++) = *ov_scan_shot(scan, i);
        else
            ov_shot_unload(ov_scan_shot(scan, i));
    }
    g_array_set_size(scan->shots, kept);
}

void ov_scan_skip(OvScan *scan, const char *what, const char *frame)
{
    OvSkip skip = {what,
                   frame && !scan->is_frame ? ov_scan_text(scan, "%s/%s", scan->name, frame) : scan->name};

    g_array_append_val(scan->skips, skip);
}

void ov_scan_annotate(OvScan *scan)
{
    g_clear_pointer(&scan->truth, ov_boxes_free);
    g_clear_pointer(&scan->point_label, g_free);
    scan->truth = ov_boxes_new(NULL, NULL);
    ov_boxes_add_scene(scan->truth, scan->name);
}

void ov_scan_add_box(OvScan *scan, OvBox box, const char *label)
{
    if (ov_box_is_valid(&box))
        ov_boxes_add(scan->truth, box, label && *label ? ov_names_add(scan->truth->classes, label) : -1, 1);
    else
        ov_scan_skip(scan, "boxes without a finite, positive size", NULL);
}

void ov_scan_drop_lost(OvScan *scan)
{
    g_autofree gboolean *valid = g_new(gboolean, scan->shots->len);

    for (size_t i = 0; i < scan->shots->len; i++) {
        const OvFrame *frame = &ov_scan_shot(scan, i)->frame;

        valid[i] = ov_rigid_is_valid(&frame->world_from_cam);
        if (!valid[i])
            ov_scan_skip(scan, "frames with an invalid pose", frame->name);
    }
    ov_scan_keep_shots(scan, valid);
}

OV_VECTORISED static void move_points(float (*xyz)[3], size_t n, OvRigid rigid)
{
    for (size_t i = 0; i < n; i++)
        ov_rigid_apply(xyz[i], &rigid, xyz[i]);
}

void ov_scan_place(OvScan *scan, const OvRigid *world_from_source)
{
    scan->world_from_source = *world_from_source;
    for (size_t i = 0; i < scan->shots->len; i++) {
        OvRigid *pose = &ov_scan_shot(scan, i)->frame.world_from_cam;

        *pose = ov_rigid_compose(world_from_source, pose);
    }
    if (scan->points)
        move_points(scan->points->xyz, scan->points->n, *world_from_source);
}

/* ---- Images ---- */

gboolean ov_shot_fail_in(GError **error, const OvShot *shot, const OvStored *at)
{
    return at->inside ? ov_fail_in(error, "%s: frame %s", at->file, shot->frame.name)
                      : ov_fail_in(error, "%s", at->file);
}

static GBytes *read_stored(const OvStored *at, GError **error)
{
    if (!at->inside)
        return ov_input_bytes(at->file, IMAGE_MAX_MB, error);
    if (at->size > (uint64_t)IMAGE_MAX_MB << 20) {
        ov_fail(error, "%s: expected images of at most %d MiB, found one of %" G_GUINT64_FORMAT " bytes",
                at->file, IMAGE_MAX_MB, at->size);
        return NULL;
    }

    g_autoptr(FILE) file = ov_input_open(at->file, error);
    g_autofree char *bytes = g_malloc(at->size);

    if (!file)
        return NULL;
    if (fseeko(file, (off_t)at->offset, SEEK_SET) != 0 || fread(bytes, 1, at->size, file) != at->size) {
        ov_fail(error, "%s: cannot read %" G_GUINT64_FORMAT " bytes at byte %" G_GUINT64_FORMAT, at->file,
                at->size, at->offset);
        return NULL;
    }
    return g_bytes_new_take(g_steal_pointer(&bytes), at->size);
}

gboolean ov_image_file_size(int size[2], const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = ov_input_bytes(path, IMAGE_MAX_MB, error);
    OvImageInfo info;

    if (!bytes)
        return FALSE;
    if (!ov_image_info(&info, bytes, error))
        return ov_fail_in(error, "%s", path);
    size[0] = info.width;
    size[1] = info.height;
    return TRUE;
}

static gboolean read_header(OvImageInfo *info, OvCamera *camera, GBytes *bytes, GError **error)
{
    if (!ov_image_info(info, bytes, error))
        return FALSE;
    if (camera->width && (camera->width != info->width || camera->height != info->height))
        return ov_fail(error, "expected an image of %dx%d like the scan's others, found %dx%d", camera->width,
                       camera->height, info->width, info->height);
    camera->width = info->width;
    camera->height = info->height;
    return TRUE;
}

/* Replaces depth that a scenes file cannot hold as it is. */
static uint16_t *decode_depth(OvShot *shot, gboolean just_read, GError **error)
{
    OvFrame *frame = &shot->frame;
    OvImageInfo info = {.format = OV_IMAGE_PNG};
    gboolean raw = just_read && shot->depth_at.raw;

    if (just_read && !shot->depth_at.inside && !read_header(&info, &frame->depth, shot->depth, error))
        return NULL;

    int width = frame->depth.width, height = frame->depth.height;
    g_autofree uint16_t *units = g_new(uint16_t, (size_t)width * (size_t)height);

    if (!raw && info.format != OV_IMAGE_PGM)
        return ov_depth_decode(units, width, height, frame->depth_codec, shot->depth, error)
                   ? g_steal_pointer(&units)
                   : NULL;
    if (!(raw ? ov_depth_decode_raw : ov_depth_decode_pgm)(units, width, height, shot->depth, error))
        return NULL;
    g_bytes_unref(shot->depth);
    frame->depth_codec = OV_DEPTH_PNG;
    shot->depth = ov_depth_encode(units, width, height, frame->depth_codec);
    return g_steal_pointer(&units);
}

uint16_t *ov_shot_load_depth(OvShot *shot, GError **error)
{
    gboolean just_read = !shot->depth;

    if (just_read && !(shot->depth = read_stored(&shot->depth_at, error)))
        return NULL;

    uint16_t *units = decode_depth(shot, just_read, error);

    if (!units)
        ov_shot_fail_in(error, shot, &shot->depth_at);
    return units;
}

static gboolean check_color(OvShot *shot, GError **error)
{
    OvCamera *camera = &shot->frame.color;
    OvImageInfo info;
    size_t size = g_bytes_get_size(shot->color);

    if (!shot->color_at.raw)
        return read_header(&info, camera, shot->color, error) &&
               (info.format != OV_IMAGE_PGM || ov_fail(error, "expected a JPEG or PNG image, found a PGM"));
    if (size != (size_t)camera->width * (size_t)camera->height * 3)
        return ov_fail(error, "expected %dx%d RGB pixels, found %zu bytes", camera->width, camera->height,
                       size);

    g_autoptr(GBytes) pixels = shot->color;
    OvImage image = {camera->width, camera->height, (uint8_t *)g_bytes_get_data(pixels, NULL)};

    shot->color = ov_image_encode_jpeg(&image, OV_SHOT_JPEG_QUALITY);
    return TRUE;
}

gboolean ov_shot_load_color(OvShot *shot, GError **error)
{
    if (!shot->color_at.file)
        shot->frame.color = shot->frame.depth;
    if (!shot->color_at.file || shot->color)
        return TRUE;
    return (shot->color = read_stored(&shot->color_at, error)) &&
           (check_color(shot, error) || ov_shot_fail_in(error, shot, &shot->color_at));
}

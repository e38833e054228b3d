/* Loading a shot's images. */
#include "base/input.h"
#include "formats/scan.h"

enum { IMAGE_MAX_MB = 256 };

gboolean ov_shot_fail_in(GError **error, const OvShot *shot, const OvStored *at)
{
    return at->inside || at->load ? ov_fail_in(error, "%s: frame %s", at->file, shot->frame.name)
                                  : ov_fail_in(error, "%s", at->file);
}

static GBytes *read_stored(const OvStored *at, GError **error)
{
    if (at->load)
        return at->load(at, error);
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

gboolean ov_stored_size(int size[2], const OvStored *at, const OvCamera *camera, GError **error)
{
    g_autoptr(GBytes) bytes = at->raw ? NULL : read_stored(at, error);
    OvImageInfo info = {.width = camera->width, .height = camera->height};

    if (!at->raw && !bytes)
        return FALSE;
    if (bytes && !ov_image_info(&info, bytes, error))
        return ov_fail_in(error, "%s", at->file);
    size[0] = info.width;
    size[1] = info.height;
    return TRUE;
}

gboolean ov_image_file_size(int size[2], const char *path, GError **error)
{
    return ov_stored_size(size, &(OvStored){.file = path}, &(OvCamera){0}, error);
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

    if (just_read && !raw && !shot->depth_at.inside && !read_header(&info, &frame->depth, shot->depth, error))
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

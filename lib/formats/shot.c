/* Loading a shot's images. */
#include "base/input.h"
#include "formats/raster.h"
#include "formats/scan.h"
#include "geom/quantile.h"

#include <math.h>

enum { IMAGE_MAX_MB = 256, LARGEST_HALF = 65504 };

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
    const gboolean is_sized = at->raw || (at->inside && !at->load);
    g_autoptr(GBytes) bytes = is_sized ? NULL : read_stored(at, error);
    OvImageInfo info = {.width = camera->width, .height = camera->height};

    if (!is_sized && !bytes)
        return FALSE;

    g_autoptr(OvRaster) raster = NULL;

    if (bytes && !(ov_is_raster(bytes) ? (raster = ov_raster_decode(bytes, error)) != NULL
                                       : ov_image_info(&info, bytes, error)))
        return ov_fail_in(error, "%s", at->file);
    size[0] = raster ? raster->width : info.width;
    size[1] = raster ? raster->height : info.height;
    return TRUE;
}

gboolean ov_stored_median(double *median, const OvStored *at, GError **error)
{
    g_autoptr(GBytes) bytes = at->raw ? NULL : read_stored(at, error);

    *median = NAN;
    if (!bytes || !ov_is_raster(bytes))
        return at->raw || bytes;

    g_autoptr(OvRaster) raster = ov_raster_decode(bytes, error);
    size_t n = 0;

    if (!raster)
        return ov_fail_in(error, "%s", at->file);
    /* Renderers give the sky the largest half-precision number, or more. */
    for (size_t i = 0; i < (size_t)raster->width * (size_t)raster->height; i++)
        if (raster->values[i] > 0 && raster->values[i] < LARGEST_HALF)
            raster->values[n++] = raster->values[i];
    *median = n ? ov_quantile(raster->values, n, 0.5F) : 0;
    return TRUE;
}

gboolean ov_image_file_size(int size[2], const char *path, GError **error)
{
    return ov_stored_size(size, &(OvStored){.file = path}, &(OvCamera){0}, error);
}

static gboolean take_size(OvCamera *camera, int width, int height, GError **error)
{
    if (camera->width && (camera->width != width || camera->height != height))
        return ov_fail(error, "expected an image of %dx%d like the scan's others, found %dx%d", camera->width,
                       camera->height, width, height);
    camera->width = width;
    camera->height = height;
    return TRUE;
}

static gboolean read_header(OvImageInfo *info, OvCamera *camera, GBytes *bytes, GError **error)
{
    return ov_image_info(info, bytes, error) && take_size(camera, info->width, info->height, error);
}

/* Makes `units` the shot's depth, in a form that a scenes file holds. */
static uint16_t *replace_depth(OvShot *shot, uint16_t *units)
{
    OvFrame *frame = &shot->frame;

    g_bytes_unref(shot->depth);
    frame->depth_codec = OV_DEPTH_PNG;
    shot->depth = ov_depth_encode(units, frame->depth.width, frame->depth.height, frame->depth_codec);
    return units;
}

/* What is not finite, or does not fit 16 bits, is no reading. */
static uint16_t *decode_raster(OvShot *shot, GError **error)
{
    g_autoptr(OvRaster) raster = ov_raster_decode(shot->depth, error);

    if (!raster || !take_size(&shot->frame.depth, raster->width, raster->height, error))
        return NULL;

    const size_t n = (size_t)raster->width * (size_t)raster->height;
    uint16_t *units = g_new(uint16_t, n);

    for (size_t i = 0; i < n; i++) {
        float rounded = raster->values[i] * shot->depth_gain + 0.5F;

        units[i] = rounded >= 1 && rounded < UINT16_MAX ? (uint16_t)rounded : 0;
    }
    return replace_depth(shot, units);
}

static uint16_t *decode_depth(OvShot *shot, gboolean just_read, GError **error)
{
    OvFrame *frame = &shot->frame;
    OvImageInfo info = {.format = OV_IMAGE_PNG};
    gboolean raw = just_read && shot->depth_at.raw, is_file = just_read && !raw && !shot->depth_at.inside;

    if (is_file && ov_is_raster(shot->depth))
        return decode_raster(shot, error);
    if (is_file && !read_header(&info, &frame->depth, shot->depth, error))
        return NULL;

    int width = frame->depth.width, height = frame->depth.height;
    g_autofree uint16_t *units = g_new(uint16_t, (size_t)width * (size_t)height);

    if (!raw && info.format != OV_IMAGE_PGM)
        return ov_depth_decode(units, width, height, frame->depth_codec, shot->depth, error)
                   ? g_steal_pointer(&units)
                   : NULL;
    if (!(raw ? ov_depth_decode_raw : ov_depth_decode_pgm)(units, width, height, shot->depth, error))
        return NULL;
    return replace_depth(shot, g_steal_pointer(&units));
}

/* The map shows the depth's view, at any size. */
static gboolean drop_unconfident(OvShot *shot, uint16_t *units, GError **error)
{
    const size_t width = (size_t)shot->frame.depth.width, height = (size_t)shot->frame.depth.height;
    g_autoptr(GBytes) bytes = read_stored(&shot->confidence_at, error);
    g_autoptr(OvImage) map = NULL;
    OvImageInfo info;

    if (!bytes)
        return FALSE;
    if (!ov_image_info(&info, bytes, error) ||
        !(info.bits <= 8 || ov_fail(error, "expected a confidence map of 8 bits, found %d", info.bits)) ||
        !(map = ov_image_decode(bytes, error)))
        return ov_shot_fail_in(error, shot, &shot->confidence_at);
    for (size_t v = 0; v < height; v++) {
        const uint8_t *row =
            map->rgb + (2 * v + 1) * (size_t)map->height / (2 * height) * (size_t)map->width * 3;

        for (size_t u = 0; u < width; u++)
            if (row[(2 * u + 1) * (size_t)map->width / (2 * width) * 3] < shot->min_confidence)
                units[v * width + u] = 0;
    }
    return replace_depth(shot, units) != NULL;
}

/* Makes the depth a pinhole camera's z. */
static void rectify_depth(OvShot *shot, uint16_t *units)
{
    const gboolean is_distorted = !ov_distortion_is_none(&shot->depth_lens);

    if (is_distorted)
        ov_undistort_depth(units, &shot->depth_lens, &shot->frame.depth);
    ov_view_convert(&(OvDepthView){.camera = shot->frame.depth, .units = units}, shot->depth_kind,
                    shot->inverse_product);
    if (is_distorted || shot->depth_kind > OV_DEPTH_Z)
        replace_depth(shot, units);
}

uint16_t *ov_shot_load_depth(OvShot *shot, GError **error)
{
    gboolean just_read = !shot->depth;

    if (just_read && !(shot->depth = read_stored(&shot->depth_at, error)))
        return NULL;

    g_autofree uint16_t *units = decode_depth(shot, just_read, error);

    if (!units)
        ov_shot_fail_in(error, shot, &shot->depth_at);
    else if (just_read && shot->confidence_at.file && !drop_unconfident(shot, units, error))
        return NULL;
    else if (just_read)
        rectify_depth(shot, units);
    return g_steal_pointer(&units);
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

static gboolean rectify_color(OvShot *shot, GError **error)
{
    if (ov_distortion_is_none(&shot->color_lens))
        return TRUE;

    g_autoptr(OvImage) image = ov_image_decode(shot->color, error);

    if (!image)
        return FALSE;
    ov_undistort_color(image->rgb, &shot->color_lens, &shot->frame.color);
    g_bytes_unref(shot->color);
    shot->color = ov_image_encode_jpeg(image, OV_SHOT_JPEG_QUALITY);
    return TRUE;
}

gboolean ov_shot_load_color(OvShot *shot, GError **error)
{
    if (!shot->color_at.file)
        shot->frame.color = shot->frame.depth;
    if (!shot->color_at.file || shot->color)
        return TRUE;
    return (shot->color = read_stored(&shot->color_at, error)) &&
           ((check_color(shot, error) && rectify_color(shot, error)) ||
            ov_shot_fail_in(error, shot, &shot->color_at));
}

#include "base/image.h"

#include <png.h>
#include <string.h>
#include <turbojpeg.h>

#include "base/error.h"
#include "base/image_png.h"

#ifndef TJFLAG_LIMITSCANS /* new in libjpeg-turbo 2.1.0; RHEL 9 has 2.0.90 */
#define TJFLAG_LIMITSCANS 0
#endif

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

enum { SUN_ROTATION = 3, JPEG_MAX_REDUCTION = 8 };

typedef void Jpeg; /* what a tjhandle points to */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Jpeg, tjDestroy)

gboolean ov_image_check_size(int64_t width, int64_t height, GError **error)
{
    if (width < 1 || height < 1 || width > OV_IMAGE_MAX_SIDE || height > OV_IMAGE_MAX_SIDE ||
        width * height > OV_IMAGE_MAX_PIXELS)
        return ov_fail(error,
                       "expected an image of 1 to %d pixels a side and at most %d in all, found "
                       "%" G_GINT64_FORMAT "x%" G_GINT64_FORMAT,
                       OV_IMAGE_MAX_SIDE, OV_IMAGE_MAX_PIXELS, width, height);
    return TRUE;
}

/* ---- Headers ---- */

/* Steps from marker to marker, which passes over an embedded thumbnail. The compressed pixels never hold the
 * end marker, so finding one after their start shows that the file is whole. */
static gboolean parse_jpeg(OvImageInfo *info, const uint8_t *data, size_t size, GError **error)
{
    enum {
        FRAME_FIRST = 0xc0,
        FRAME_LAST = 0xcf,
        HUFFMAN = 0xc4,
        ARITHMETIC = 0xcc,
        SCAN = 0xda,
        END = 0xd9
    };
    enum { MARK = 0xff, FRAME_HEADER = 10 };
    size_t at = 2;

    *info = (OvImageInfo){.format = OV_IMAGE_JPEG};
    while (at + FRAME_HEADER <= size && !(data[at] == MARK && data[at + 1] == SCAN)) {
        const uint8_t *segment = data + at;
        uint8_t marker = segment[1];

        if (segment[0] != MARK || marker == MARK) {
            at++;
            continue;
        }
        if (marker >= FRAME_FIRST && marker <= FRAME_LAST && marker != HUFFMAN && marker != ARITHMETIC)
            *info = (OvImageInfo){OV_IMAGE_JPEG, segment[7] << 8 | segment[8], segment[5] << 8 | segment[6],
                                  segment[9], segment[4]};
        at += 2 + (size_t)(segment[2] << 8 | segment[3]);
    }
    for (size_t end = size; end > at + 2; end--)
        if (data[end - 2] == MARK && data[end - 1] == END)
            return ov_image_check_size(info->width, info->height, error);
    return ov_fail(error, "the JPEG is cut short at byte %zu", size);
}

static gboolean parse_pgm(OvImageInfo *info, size_t *start, const uint8_t *data, size_t size, GError **error)
{
    int64_t fields[3] = {0}; /* width, height, largest value */
    size_t at = 2;

    if (size < 2 || memcmp(data, "P5", 2) != 0)
        return ov_fail(error, "not a binary PGM image");
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        for (gboolean comment = FALSE; at < size && (comment || !g_ascii_isdigit(data[at])); at++)
            comment = data[at] == '#' || (comment && data[at] != '\n');
        for (; at < size && g_ascii_isdigit(data[at]) && fields[i] < G_MAXINT32; at++)
            fields[i] = fields[i] * 10 + (data[at] - '0');
    }
    if (!ov_image_check_size(fields[0], fields[1], error))
        return FALSE;
    *info = (OvImageInfo){OV_IMAGE_PGM, (int)fields[0], (int)fields[1], 1, fields[2] > UINT8_MAX ? 16 : 8};
    *start = at + 1;
    if (*start + (size_t)(fields[0] * fields[1] * info->bits / 8) > size)
        return ov_fail(error, "the PGM is cut short at byte %zu", size);
    return TRUE;
}

gboolean ov_image_info(OvImageInfo *info, GBytes *bytes, GError **error)
{
    size_t size, start;
    const uint8_t *data = g_bytes_get_data(bytes, &size);

    if (ov_png_has_signature(data, size))
        return ov_png_parse(info, NULL, bytes, error);
    if (size >= 2 && memcmp(data, "\xff\xd8", 2) == 0)
        return parse_jpeg(info, data, size, error);
    if (size >= 2 && memcmp(data, "P5", 2) == 0)
        return parse_pgm(info, &start, data, size, error);
    return ov_fail(error, "expected a JPEG, PNG or PGM image, found %s", size ? "other data" : "no data");
}

/* ---- Colour ---- */

OvImage *ov_image_new(int width, int height)
{
    OvImage *image = g_new(OvImage, 1);

    *image = (OvImage){width, height, g_malloc0_n((size_t)width * (size_t)height, 3)};
    return image;
}

void ov_image_free(OvImage *image)
{
    if (image)
        g_free(image->rgb);
    g_free(image);
}

static gboolean decode_jpeg(OvImage *image, GBytes *bytes, GError **error)
{
    g_autoptr(Jpeg) jpeg = tjInitDecompress();

    if (tjDecompress2(jpeg, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), image->rgb, image->width,
                      0, image->height, TJPF_RGB, TJFLAG_LIMITSCANS) == 0)
        return TRUE;
    /* Some cameras pad their segments; every other warning means lost pixels. */
    if (tjGetErrorCode(jpeg) == TJERR_WARNING && strstr(tjGetErrorStr2(jpeg), "extraneous bytes"))
        return TRUE;
    return ov_fail(error, "damaged JPEG: %s", tjGetErrorStr2(jpeg));
}

/* Alpha is dropped, not blended: some camera drivers leave it at 0. */
static gboolean decode_png(OvImage *image, GBytes *bytes, GError **error)
{
    const size_t pixels = (size_t)image->width * (size_t)image->height;
    png_image png = {.version = PNG_IMAGE_VERSION};

    if (!png_image_begin_read_from_memory(&png, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)))
        return ov_fail(error, "damaged PNG: %s", png.message);

    g_autofree uint8_t *rgba = png.format & PNG_FORMAT_FLAG_ALPHA ? g_malloc_n(pixels, 4) : NULL;

    png.format = rgba ? PNG_FORMAT_RGBA : PNG_FORMAT_RGB;
    png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    if (!png_image_finish_read(&png, NULL, rgba ? rgba : image->rgb, 0, NULL))
        return ov_fail(error, "damaged PNG: %s", png.message);
    for (size_t i = 0; rgba && i < pixels; i++)
        memcpy(image->rgb + 3 * i, rgba + 4 * i, 3);
    return TRUE;
}

OvImage *ov_image_decode_reduced(GBytes *bytes, int min_width, int min_height, GError **error)
{
    OvImageInfo info;
    int by = 1;

    if (!ov_image_info(&info, bytes, error))
        return NULL;
    if (info.format == OV_IMAGE_PGM) {
        (void)ov_fail(error, "expected a JPEG or PNG colour image, found a PGM");
        return NULL;
    }
    while (info.format == OV_IMAGE_JPEG && by < JPEG_MAX_REDUCTION &&
           info.width / (2 * by) >= MAX(min_width, 1) && info.height / (2 * by) >= MAX(min_height, 1))
        by *= 2;

    g_autoptr(OvImage) image = ov_image_new((info.width + by - 1) / by, (info.height + by - 1) / by);

    if (!(info.format == OV_IMAGE_JPEG ? decode_jpeg : decode_png)(image, bytes, error))
        return NULL;
    return g_steal_pointer(&image);
}

OvImage *ov_image_decode(GBytes *bytes, GError **error)
{
    return ov_image_decode_reduced(bytes, OV_IMAGE_MAX_SIDE, OV_IMAGE_MAX_SIDE, error);
}

GBytes *ov_image_encode_jpeg(const OvImage *image, int quality)
{
    g_autoptr(Jpeg) jpeg = tjInitCompress();
    unsigned long size = tjBufSize(image->width, image->height, TJSAMP_420);
    unsigned char *file = g_malloc(size);

    if (tjCompress2(jpeg, image->rgb, image->width, 0, image->height, TJPF_RGB, &file, &size, TJSAMP_420,
                    quality, TJFLAG_NOREALLOC) != 0)
        g_error("JPEG encoder: %s", tjGetErrorStr2(jpeg));
    return g_bytes_new_take(g_realloc(file, size), size);
}

static void append_png_bytes(png_structp png, png_bytep bytes, size_t size)
{
    g_byte_array_append(png_get_io_ptr(png), bytes, (guint)size);
}

static void flush_nothing(png_structp png G_GNUC_UNUSED)
{
}

/* Tuned for speed, as an export writes a depth image for every frame. Sizes are within our limits and the
 * destination is memory, so only a lack of memory can fail, on which libpng aborts as GLib does. */
static GBytes *encode_png(const void *samples, int width, int height, int color_type, int bits)
{
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    GByteArray *file = g_byte_array_new();

    png_set_write_fn(png, file, append_png_bytes, flush_nothing);
    png_set_IHDR(png, info, (png_uint_32)width, (png_uint_32)height, bits, color_type, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_SUB);
    png_set_compression_level(png, 1);
    png_write_info(png, info);
    png_set_swap(png); /* 16-bit samples become big-endian */
    for (size_t y = 0; y < (size_t)height; y++)
        png_write_row(png, (const uint8_t *)samples + y * png_get_rowbytes(png, info));
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    return g_byte_array_free_to_bytes(file);
}

GBytes *ov_image_encode_png(const OvImage *image)
{
    return encode_png(image->rgb, image->width, image->height, PNG_COLOR_TYPE_RGB, 8);
}

/* ---- Depth ---- */

static inline void rotate_right(uint16_t *samples, size_t count, int bits)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        samples[i] = (uint16_t)(samples[i] >> bits | samples[i] << (16 - bits));
}

static gboolean check_depth(const OvImageInfo *info, int width, int height, GError **error)
{
    if (info->channels != 1 || info->bits != 16)
        return ov_fail(error, "expected depth as one channel of 16 bits, found %d of %d", info->channels,
                       info->bits);
    if (info->width != width || info->height != height)
        return ov_fail(error, "expected depth of %dx%d, found %dx%d", width, height, info->width,
                       info->height);
    return TRUE;
}

gboolean ov_depth_decode(uint16_t *units, int width, int height, OvDepthCodec codec, GBytes *bytes,
                         GError **error)
{
    size_t count = (size_t)width * (size_t)height, size = g_bytes_get_size(bytes);
    OvImageInfo info;

    if (codec == OV_DEPTH_ZLIB)
        return ov_zlib_inflate(units, count * sizeof *units, g_bytes_get_data(bytes, NULL), size, error);

    g_autoptr(GByteArray) stream = g_byte_array_sized_new((guint)MIN(size, G_MAXINT32));

    if (!ov_png_parse(&info, stream, bytes, error) || !check_depth(&info, width, height, error) ||
        !ov_png_decode_grey16(units, width, height, stream, error))
        return FALSE;
    if (codec == OV_DEPTH_PNG_SUN)
        rotate_right(units, count, SUN_ROTATION);
    return TRUE;
}

gboolean ov_depth_decode_pgm(uint16_t *units, int width, int height, GBytes *bytes, GError **error)
{
    size_t count = (size_t)width * (size_t)height, size, start = 0;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    OvImageInfo info = {0};

    if (!parse_pgm(&info, &start, data, size, error) || !check_depth(&info, width, height, error))
        return FALSE;
    memcpy(units, data + start, count * sizeof *units);
    rotate_right(units, count, 8); /* from big-endian */
    return TRUE;
}

gboolean ov_depth_decode_raw(uint16_t *units, int width, int height, GBytes *bytes, GError **error)
{
    size_t size = (size_t)width * (size_t)height * sizeof *units;

    if (g_bytes_get_size(bytes) != size)
        return ov_fail(error, "expected %zu bytes of depth, found %zu", size, g_bytes_get_size(bytes));
    memcpy(units, g_bytes_get_data(bytes, NULL), size);
    return TRUE;
}

GBytes *ov_depth_encode(const uint16_t *units, int width, int height, OvDepthCodec codec)
{
    size_t count = (size_t)width * (size_t)height;

    if (codec == OV_DEPTH_ZLIB)
        return ov_zlib_deflate(units, count * sizeof *units);

    g_autofree uint16_t *samples = g_memdup2(units, count * sizeof *units);

    if (codec == OV_DEPTH_PNG_SUN)
        rotate_right(samples, count, 16 - SUN_ROTATION);
    return encode_png(samples, width, height, PNG_COLOR_TYPE_GRAY, 16);
}

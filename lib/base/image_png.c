#include "base/image_png.h"

#include <libdeflate.h>
#include <string.h>

#include "base/error.h"

static const uint8_t SIGNATURE[8] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};

enum { CHUNK_OVERHEAD = 12, HEADER_SIZE = 13, DEFLATE_LEVEL = 2 };
enum { COLOUR_GREY = 0, COLOUR_RGB = 2, COLOUR_PALETTE = 3, COLOUR_GREY_ALPHA = 4, COLOUR_RGBA = 6 };
enum { FILTER_NONE, FILTER_SUB, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH };

gboolean ov_zlib_inflate(void *out, size_t size, const void *stream, size_t stream_size, GError **error)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    enum libdeflate_result result =
        libdeflate_zlib_decompress(inflater, stream, stream_size, out, size, NULL);

    libdeflate_free_decompressor(inflater);
    if (result == LIBDEFLATE_BAD_DATA)
        return ov_fail(error, "the compressed pixels are damaged or cut short");
    if (result != LIBDEFLATE_SUCCESS)
        return ov_fail(error, "expected %zu bytes of pixels, found %s", size,
                       result == LIBDEFLATE_SHORT_OUTPUT ? "fewer" : "more");
    return TRUE;
}

GBytes *ov_zlib_deflate(const void *data, size_t size)
{
    struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(DEFLATE_LEVEL);
    size_t room = libdeflate_zlib_compress_bound(deflater, size);
    void *stream = g_malloc(room);
    size_t used = libdeflate_zlib_compress(deflater, data, size, stream, room);

    libdeflate_free_compressor(deflater);
    return g_bytes_new_take(g_realloc(stream, used), used);
}

/* ---- Chunks ---- */

static uint32_t load_be32(const uint8_t *at)
{
    uint32_t value;

    memcpy(&value, at, sizeof value);
    return GUINT32_FROM_BE(value);
}

gboolean ov_png_has_signature(const uint8_t *data, size_t size)
{
    return size >= sizeof SIGNATURE && memcmp(data, SIGNATURE, sizeof SIGNATURE) == 0;
}

static gboolean parse_header(OvImageInfo *info, const uint8_t *header, GError **error)
{
    static const int channels[] = {[COLOUR_GREY] = 1,
                                   [COLOUR_RGB] = 3,
                                   [COLOUR_PALETTE] = 3,
                                   [COLOUR_GREY_ALPHA] = 2,
                                   [COLOUR_RGBA] = 4};
    uint32_t width = load_be32(header), height = load_be32(header + 4);
    uint8_t bits = header[8], colour = header[9], interlaced = header[12];

    if (colour >= G_N_ELEMENTS(channels) || !channels[colour])
        return ov_fail(error, "PNG has no colour type %d", colour);
    if (interlaced && colour == COLOUR_GREY && bits == 16)
        return ov_fail(error, "an interlaced 16-bit PNG cannot be read; save it without interlacing");
    if (!ov_image_check_size(width, height, error))
        return FALSE;
    *info = (OvImageInfo){OV_IMAGE_PNG, (int)width, (int)height, channels[colour], bits};
    return TRUE;
}

gboolean ov_png_parse(OvImageInfo *info, GByteArray *stream, GBytes *bytes, GError **error)
{
    size_t size, at = sizeof SIGNATURE;
    const uint8_t *data = g_bytes_get_data(bytes, &size);

    if (!ov_png_has_signature(data, size))
        return ov_fail(error, "not a PNG image");
    if (size > G_MAXINT32)
        return ov_fail(error, "a PNG of %zu bytes is too large", size);
    while (size - at >= CHUNK_OVERHEAD && load_be32(data + at) <= size - at - CHUNK_OVERHEAD) {
        uint32_t length = load_be32(data + at);
        const uint8_t *type = data + at + 4, *body = type + 4;

        if (at == sizeof SIGNATURE) {
            if (memcmp(type, "IHDR", 4) != 0 || length != HEADER_SIZE)
                return ov_fail(error, "the PNG does not start with its header");
            if (!parse_header(info, body, error))
                return FALSE;
        } else if (memcmp(type, "IEND", 4) == 0) {
            return TRUE;
        } else if (stream && memcmp(type, "IDAT", 4) == 0) {
            g_byte_array_append(stream, body, length);
        }
        at += CHUNK_OVERHEAD + length;
    }
    return ov_fail(error, "the PNG is cut short at byte %zu", size);
}

/* ---- Undoing the filters ----
 *
 * A pixel is predicted from those to its left, above and above-left, so a row cannot be vectorised. A
 * diagonal can: in a band of eight rows, each one pixel behind the row above, a lane of the vector follows
 * each row. High and low bytes are predicted apart. */

enum { BAND = 8 };
typedef int16_t Lanes __attribute__((vector_size(2 * BAND)));
typedef uint16_t Samples __attribute__((vector_size(2 * BAND)));

/* GCC has Clang's builtin only from version 12. */
#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Lanes){__VA_ARGS__})
#endif

/* Which neighbours each row's filter looks at. With the others masked to 0, Paeth's predictor gives the
 * filters None, Sub and Up as well. */
typedef struct {
    Lanes left, above, corner, average;
} Filters;

/* One byte plane's last diagonal, and the pixels that were above it. */
typedef struct {
    Lanes left, corner;
} Plane;

static inline Lanes choose(Lanes mask, Lanes yes, Lanes no)
{
    return no ^ ((yes ^ no) & mask);
}

static inline Lanes advance(Plane *plane, const Filters *uses, Lanes residual, int16_t above_band)
{
    Lanes above = SHUFFLE(plane->left, (Lanes){0}, 8, 0, 1, 2, 3, 4, 5, 6) | (Lanes){above_band};
    Lanes a = plane->left & uses->left, b = above & uses->above, c = plane->corner & uses->corner;
    Lanes swap = (a ^ b) & (a > b), low = a ^ swap, high = b ^ swap, threshold = c + c + c - (a + b);
    Lanes paeth = choose(threshold > low, choose(high > threshold, c, low), high);

    plane->corner = above;
    plane->left = (residual + choose(uses->average, (a + b) >> 1, paeth)) & 0xff;
    return plane->left;
}

static inline void transpose(Lanes block[BAND])
{
#pragma GCC unroll 3
    for (int round = 0; round < 3; round++) {
        Lanes mixed[BAND];

#pragma GCC unroll 4
        for (size_t i = 0; i < BAND / 2; i++) {
            mixed[2 * i] = SHUFFLE(block[i], block[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
            mixed[2 * i + 1] = SHUFFLE(block[i], block[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < BAND; i++)
            block[i] = mixed[i];
    }
}

/* `band` is (BAND, stride), row r starting at column r. It arrives as filtered big-endian bytes and leaves as
 * numbers. `above` is the finished row over the band. */
#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
static void
unfilter_band(uint16_t *band, size_t stride, const uint16_t *above, Filters uses)
{
    Plane high = {0}, low = {0};

    for (size_t x = 0; x < stride; x += BAND) {
        Lanes block[BAND];

#pragma GCC unroll 8
        for (size_t r = 0; r < BAND; r++)
            memcpy(&block[r], band + r * stride + x, sizeof(Lanes));
        transpose(block);
#pragma GCC unroll 8
        for (size_t i = 0; i < BAND; i++)
            block[i] =
                (Lanes)((Samples)advance(&high, &uses, block[i] & 0xff, (int16_t)(above[x + i] >> 8)) << 8) |
                advance(&low, &uses, block[i] >> 8, (int16_t)(above[x + i] & 0xff));
        transpose(block);
#pragma GCC unroll 8
        for (size_t r = 0; r < BAND; r++)
            memcpy(band + r * stride + x, &block[r], sizeof(Lanes));
    }
}

gboolean ov_png_decode_grey16(uint16_t *units, int width, int height, const GByteArray *stream,
                              GError **error)
{
    size_t w = (size_t)width, h = (size_t)height, row = w * sizeof *units;
    size_t stride = (w / BAND + 2) * BAND;
    g_autofree uint8_t *filtered = g_malloc((row + 1) * h);
    g_autofree uint16_t *band = g_new0(uint16_t, BAND * stride);
    g_autofree uint16_t *above = g_new0(uint16_t, stride);

    if (!ov_zlib_inflate(filtered, (row + 1) * h, stream->data, stream->len, error))
        return FALSE;
    for (size_t y = 0; y < h; y += BAND) {
        size_t rows = MIN(BAND, h - y);
        Filters uses = {0};

        for (size_t r = 0; r < rows; r++) {
            const uint8_t *in = filtered + (y + r) * (row + 1);

            if (*in > FILTER_PAETH)
                return ov_fail(error, "row %zu of the PNG has the unknown filter %d", y + r, *in);
            uses.left[r] = *in == FILTER_SUB || *in >= FILTER_AVERAGE ? -1 : 0;
            uses.above[r] = *in >= FILTER_UP ? -1 : 0;
            uses.corner[r] = *in == FILTER_PAETH ? -1 : 0;
            uses.average[r] = *in == FILTER_AVERAGE ? -1 : 0;
            memcpy(band + r * stride + r, in + 1, row);
        }
        unfilter_band(band, stride, above, uses);
        for (size_t r = 0; r < rows; r++)
            memcpy(units + (y + r) * w, band + r * stride + r, row);
        memcpy(above, units + (y + rows - 1) * w, row);
    }
    return TRUE;
}

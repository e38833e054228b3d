#include "formats/ros/pixels.h"

#include "base/image.h"
#include "formats/number.h"

#define PNG_START "\x89PNG"

/* compressedDepth starts with an int32, then A and B. Of 32FC1, a value v stands for A / (v - B) metres. */
enum { DEPTH_HEADER_BYTES = 12 };

typedef enum { CHANNELS, YUV, BAYER, UINT16, FLOAT32 } Packing;

typedef struct {
    const char *name;
    OvPixelKind kind;
    Packing packing;
    uint32_t bytes; /* a pixel */
    /* CHANNELS: where red, green and blue are. YUV: the first y, u and v in two pixels. BAYER: red's x and y.
     */
    uint32_t at[3];
} Encoding;

static const Encoding ENCODINGS[] = {{"rgb8", OV_PIXELS_COLOR, CHANNELS, 3, {0, 1, 2}},
                                     {"bgr8", OV_PIXELS_COLOR, CHANNELS, 3, {2, 1, 0}},
                                     {"8UC3", OV_PIXELS_COLOR, CHANNELS, 3, {2, 1, 0}},
                                     {"rgba8", OV_PIXELS_COLOR, CHANNELS, 4, {0, 1, 2}},
                                     {"bgra8", OV_PIXELS_COLOR, CHANNELS, 4, {2, 1, 0}},
                                     {"8UC4", OV_PIXELS_COLOR, CHANNELS, 4, {2, 1, 0}},
                                     {"mono8", OV_PIXELS_GREY, CHANNELS, 1, {0, 0, 0}},
                                     {"8UC1", OV_PIXELS_GREY, CHANNELS, 1, {0, 0, 0}},
                                     {"yuv422", OV_PIXELS_COLOR, YUV, 2, {1, 0, 2}},
                                     {"uyvy", OV_PIXELS_COLOR, YUV, 2, {1, 0, 2}},
                                     {"yuv422_yuy2", OV_PIXELS_COLOR, YUV, 2, {0, 1, 3}},
                                     {"yuyv", OV_PIXELS_COLOR, YUV, 2, {0, 1, 3}},
                                     {"bayer_rggb8", OV_PIXELS_COLOR, BAYER, 1, {0, 0, 0}},
                                     {"bayer_grbg8", OV_PIXELS_COLOR, BAYER, 1, {1, 0, 0}},
                                     {"bayer_gbrg8", OV_PIXELS_COLOR, BAYER, 1, {0, 1, 0}},
                                     {"bayer_bggr8", OV_PIXELS_COLOR, BAYER, 1, {1, 1, 0}},
                                     {"16UC1", OV_PIXELS_DEPTH, UINT16, 2, {0}},
                                     {"mono16", OV_PIXELS_DEPTH, UINT16, 2, {0}},
                                     {"32FC1", OV_PIXELS_METRES, FLOAT32, 4, {0}}};

static const Encoding *find_encoding(const OvRosImage *image)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ENCODINGS); i++)
        if (g_ascii_strcasecmp(image->encoding, ENCODINGS[i].name) == 0)
            return &ENCODINGS[i];
    return NULL;
}

static gboolean describe_raw(OvPixels *pixels, const OvRosImage *image, GError **error)
{
    const Encoding *encoding = find_encoding(image);

    if (!encoding)
        return ov_fail(error, "cannot read the encoding '%s'", image->encoding);
    if (!ov_image_check_size(image->width, image->height, error))
        return FALSE;
    if (image->step < image->width * encoding->bytes ||
        (uint64_t)image->step * image->height > image->data.size ||
        (encoding->packing == YUV && image->width % 2))
        return ov_fail(error, "expected %ux%u pixels of %s, found %zu bytes in rows of %u", image->width,
                       image->height, encoding->name, image->data.size, image->step);
    *pixels = (OvPixels){encoding->kind, (int)image->width, (int)image->height, FALSE};
    return TRUE;
}

/* What follows compressedDepth's header. Some writers leave the header out. */
static OvSpan payload_of(const OvRosImage *image)
{
    OvCursor cursor = {.all = image->data};

    if (strstr(image->encoding, "compressedDepth") &&
        !ov_span_starts(image->data, PNG_START, strlen(PNG_START)))
        ov_cursor_bytes(&cursor, DEPTH_HEADER_BYTES);
    return ov_cursor_bytes(&cursor, ov_cursor_left(&cursor));
}

static gboolean is_rvl(const OvRosImage *image)
{
    return strstr(image->encoding, "compressedDepth rvl") != NULL;
}

gboolean ov_ros_describe(OvPixels *pixels, const OvRosImage *image, GError **error)
{
    if (!image->compressed)
        return describe_raw(pixels, image, error);

    const OvSpan payload = payload_of(image);
    const gboolean inverse = g_str_has_prefix(image->encoding, "32FC1");
    g_autoptr(GBytes) file = g_bytes_new_static(payload.data, payload.size);
    OvCursor cursor = {.all = payload};
    OvImageInfo info = {.bits = 16, .channels = 1};

    if (is_rvl(image)) {
        const uint32_t width = ov_cursor_u32(&cursor), height = ov_cursor_u32(&cursor);

        if (!ov_image_check_size(width, height, error))
            return FALSE;
        info.width = (int)width;
        info.height = (int)height;
    } else if (!ov_image_info(&info, file, error)) {
        return ov_fail_in(error, "format '%s'", image->encoding);
    }

    const gboolean is_depth = info.bits == 16 && info.channels == 1;

    if ((inverse || strstr(image->encoding, "16UC1")) && !is_depth)
        return ov_fail(error, "expected 16-bit depth in the format '%s', found an image of %d bits",
                       image->encoding, info.bits);
    if (inverse && payload.size == image->data.size)
        return ov_fail(error, "expected compressedDepth's header before the format '%s', found none",
                       image->encoding);
    *pixels = (OvPixels){inverse              ? OV_PIXELS_METRES
                         : is_depth           ? OV_PIXELS_DEPTH
                         : info.channels == 1 ? OV_PIXELS_GREY
                                              : OV_PIXELS_COLOR,
                         info.width, info.height, !inverse && !is_rvl(image)};
    return TRUE;
}

/* ---- Depth ---- */

static uint16_t to_units(double value)
{
    return value > 0 && value < UINT16_MAX - 0.5 ? (uint16_t)lrint(value) : 0;
}

typedef struct {
    OvCursor words;
    uint32_t word;
    int nibbles_left;
} Rvl;

/* Three bits a nibble, lowest first; a nibble's top bit says that more follow. */
static uint32_t next_number(Rvl *rvl)
{
    uint32_t value = 0;

    for (int shift = 0; shift < 30; shift += 3) {
        if (!rvl->nibbles_left) {
            rvl->word = ov_cursor_u32(&rvl->words);
            rvl->nibbles_left = 8;
        }

        const uint32_t nibble = rvl->word >> 4 * --rvl->nibbles_left;

        value |= (nibble & 7) << shift;
        if (!(nibble & 8))
            return value;
    }
    rvl->words.failed = TRUE;
    return 0;
}

/* Wilson's RVL: again and again, a count of zeros, a count of readings, and each reading's zigzag difference
 * from the last. `units` starts as zeros. */
static gboolean decode_rvl(uint16_t *units, size_t n, OvSpan payload, GError **error)
{
    Rvl rvl = {.words = {payload, .at = 2 * sizeof(uint32_t)}};
    uint16_t last = 0;

    for (size_t i = 0; i < n && !rvl.words.failed;) {
        i += next_number(&rvl);

        const size_t end = i + next_number(&rvl);

        for (rvl.words.failed |= end > n; i < end && !rvl.words.failed; i++) {
            const uint32_t zigzag = next_number(&rvl);

            units[i] = last = (uint16_t)(last + (zigzag >> 1 ^ -(zigzag & 1)));
        }
    }
    return !rvl.words.failed || ov_fail(error, "expected RVL runs that fill its %zu pixels", n);
}

static gboolean decode_compressed_depth(uint16_t *units, const OvRosImage *image, const OvPixels *pixels,
                                        double gain, GError **error)
{
    const size_t n = (size_t)pixels->width * (size_t)pixels->height;
    const OvSpan payload = payload_of(image);
    g_autoptr(GBytes) file = g_bytes_new_static(payload.data, payload.size);

    if (!(is_rvl(image) ? decode_rvl(units, n, payload, error)
                        : ov_depth_decode(units, pixels->width, pixels->height, OV_DEPTH_PNG, file, error)))
        return FALSE;
    if (pixels->kind != OV_PIXELS_METRES)
        return TRUE;

    const double a = ov_number_decode(image->data.data + 4, OV_FLOAT32, FALSE);
    const double b = ov_number_decode(image->data.data + 8, OV_FLOAT32, FALSE);

    for (size_t i = 0; i < n; i++)
        units[i] = units[i] && units[i] != b ? to_units(gain * a / (units[i] - b)) : 0;
    return TRUE;
}

static void copy_depth(uint16_t *units, const OvRosImage *image, const Encoding *encoding, double gain)
{
    for (size_t v = 0; v < image->height; v++) {
        const uint8_t *at = image->data.data + v * image->step;

        for (size_t u = 0; u < image->width; u++, at += encoding->bytes) {
            if (encoding->packing == FLOAT32)
                *units++ = to_units(gain * ov_number_decode(at, OV_FLOAT32, image->big_endian));
            else
                *units++ = (uint16_t)(image->big_endian ? at[0] << 8 | at[1] : at[1] << 8 | at[0]);
        }
    }
}

/* ---- Colour ---- */

/* BT.601 with limited range, as OpenCV reads it. */
static void from_yuv(uint8_t rgb[3], int y, int u, int v)
{
    const double luma = 1.164 * (y - 16) + 0.5, blue = u - 128, red = v - 128;
    const double values[] = {luma + 1.596 * red, luma - 0.392 * blue - 0.813 * red, luma + 2.017 * blue};

    for (int k = 0; k < 3; k++)
        rgb[k] = (uint8_t)CLAMP(values[k], 0, 255);
}

/* Bilinear: a pixel keeps its own colour, and takes each other from the mean of its neighbours that have it.
 */
static void from_bayer(uint8_t rgb[3], const OvRosImage *image, const Encoding *encoding, size_t u, size_t v)
{
    unsigned sum[3] = {0}, count[3] = {0};

    for (size_t y = v ? v - 1 : 0; y <= v + 1 && y < image->height; y++) {
        for (size_t x = u ? u - 1 : 0; x <= u + 1 && x < image->width; x++) {
            const size_t channel = (x + encoding->at[0]) % 2 + (y + encoding->at[1]) % 2;

            sum[channel] += image->data.data[y * image->step + x];
            count[channel]++;
        }
    }
    for (int k = 0; k < 3; k++)
        rgb[k] = (uint8_t)(count[k] ? sum[k] / count[k] : 0);
    rgb[(u + encoding->at[0]) % 2 + (v + encoding->at[1]) % 2] = image->data.data[v * image->step + u];
}

static void copy_color(uint8_t *rgb, const OvRosImage *image, const Encoding *encoding)
{
    const uint32_t *at = encoding->at;

    for (size_t v = 0; v < image->height; v++) {
        const uint8_t *row = image->data.data + v * image->step;

        for (size_t u = 0; u < image->width; u++, rgb += 3) {
            if (encoding->packing == BAYER)
                from_bayer(rgb, image, encoding, u, v);
            else if (encoding->packing == YUV)
                from_yuv(rgb, row[2 * u + at[0]], row[u / 2 * 4 + at[1]], row[u / 2 * 4 + at[2]]);
            else
                for (int k = 0; k < 3; k++)
                    rgb[k] = row[u * encoding->bytes + at[k]];
        }
    }
}

GBytes *ov_ros_pixels(const OvRosImage *image, const OvPixels *expected, double gain, GError **error)
{
    OvPixels pixels = {0};

    if (!ov_ros_describe(&pixels, image, error))
        return NULL;
    if (memcmp(&pixels, expected, sizeof pixels) != 0) {
        ov_fail(error, "expected an image of %dx%d in the encoding of its topic's first, found %dx%d in '%s'",
                expected->width, expected->height, pixels.width, pixels.height, image->encoding);
        return NULL;
    }
    if (pixels.is_file)
        return g_bytes_new(payload_of(image).data, payload_of(image).size);

    const gboolean is_depth = pixels.kind >= OV_PIXELS_DEPTH;
    const size_t size = (size_t)pixels.width * (size_t)pixels.height * (is_depth ? sizeof(uint16_t) : 3);
    g_autofree void *samples = g_malloc0(size);

    if (!image->compressed && is_depth)
        copy_depth(samples, image, find_encoding(image), gain);
    else if (!image->compressed)
        copy_color(samples, image, find_encoding(image));
    else if (!decode_compressed_depth(samples, image, &pixels, gain, error))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&samples), size);
}

#include "formats/exr.h"

#include "formats/number.h"

gboolean ov_is_exr(GBytes *bytes)
{
    return g_bytes_get_size(bytes) >= 4 && memcmp(g_bytes_get_data(bytes, NULL), "\x76\x2f\x31\x01", 4) == 0;
}

#ifndef OV_HAVE_OPENEXR

OvRaster *ov_exr_decode(GBytes *bytes G_GNUC_UNUSED, GError **error)
{
    ov_fail(error, "this ov3d was built without OpenEXR 3.1 or later, so it cannot read EXR; see install.md");
    return NULL;
}

#else

#include <openexr.h>

enum { MAX_CHANNELS = 64 };

typedef struct {
    GBytes *bytes;
    exr_context_t context;
    exr_decode_pipeline_t decoder;
    OvRaster *raster;
    int channel;
    int row, lines; /* the chunk's first row, and the most that a chunk has */
} Exr;

static void clear_exr(Exr *exr)
{
    if (exr->decoder.channels)
        exr_decoding_destroy(exr->context, &exr->decoder);
    exr_finish(&exr->context);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exr, clear_exr)

static int64_t give_size(exr_const_context_t context G_GNUC_UNUSED, void *exr)
{
    return (int64_t)g_bytes_get_size(((Exr *)exr)->bytes);
}

static int64_t give_bytes(exr_const_context_t context G_GNUC_UNUSED, void *exr, void *buffer, uint64_t wanted,
                          uint64_t offset, exr_stream_error_func_ptr_t complain G_GNUC_UNUSED)
{
    size_t size;
    const char *data = g_bytes_get_data(((Exr *)exr)->bytes, &size);

    if (offset >= size)
        return 0;
    wanted = MIN(wanted, size - offset);
    memcpy(buffer, data + offset, wanted);
    return (int64_t)wanted;
}

/* Without a handler, the library prints to stderr. */
static void stay_quiet(exr_const_context_t context G_GNUC_UNUSED, exr_result_t code G_GNUC_UNUSED,
                       const char *message G_GNUC_UNUSED)
{
}

static gboolean check(exr_result_t result, GError **error)
{
    return result == EXR_ERR_SUCCESS ||
           ov_fail(error, "the EXR file is cut short or damaged (%s)", exr_get_error_code_as_string(result));
}

static gboolean check_kind(exr_attr_box2i_t *window, exr_const_context_t context, GError **error)
{
    exr_storage_t storage;
    exr_compression_t compression;
    exr_attr_box2i_t shown;

    if (!check(exr_get_storage(context, 0, &storage), error) ||
        !check(exr_get_compression(context, 0, &compression), error) ||
        !check(exr_get_data_window(context, 0, window), error) ||
        !check(exr_get_display_window(context, 0, &shown), error))
        return FALSE;
    if (storage != EXR_STORAGE_SCANLINE)
        return ov_fail(error, "expected an EXR image of scan lines, found a tiled or deep one");
    if (compression > EXR_COMPRESSION_PXR24)
        return ov_fail(error, "expected EXR compression by ZIP, PIZ, RLE, PXR24 or none, found another");
    return memcmp(window, &shown, sizeof shown) == 0 ||
           ov_fail(error, "the EXR image is cropped: its data window is not its display window");
}

static gboolean find_channel(int *found, exr_const_context_t context, GError **error)
{
    static const char *const PATTERNS[] = {"(^|\\.)(z|depth)(\\.[vyr])?$", "^r$"};
    const exr_attr_chlist_t *channels;

    if (!check(exr_get_channels(context, 0, &channels), error))
        return FALSE;
    if (channels->num_channels > MAX_CHANNELS)
        return ov_fail(error, "expected at most %d channels, found %d", MAX_CHANNELS, channels->num_channels);
    for (int c = 0; c < channels->num_channels; c++)
        if (channels->entries[c].x_sampling != 1 || channels->entries[c].y_sampling != 1)
            return ov_fail(error, "expected depth, found an EXR image with subsampled channels");
    for (size_t p = 0; p < G_N_ELEMENTS(PATTERNS); p++)
        for (*found = 0; *found < channels->num_channels; ++*found)
            if (channels->num_channels == 1 ||
                g_regex_match_simple(PATTERNS[p], channels->entries[*found].name.str,
                                     G_REGEX_CASELESS | G_REGEX_RAW, 0))
                return TRUE;
    return ov_fail(error, "expected a channel named Z, depth or R among its %d", channels->num_channels);
}

/* A decompressed chunk holds each line's channels one after another. OpenEXR 3.1.5's own unpacking crashes
 * where only one of three half-precision channels is asked for. */
static exr_result_t take_channel(exr_decode_pipeline_t *decoder)
{
    static const OvNumberType TYPES[] = {
        [EXR_PIXEL_UINT] = OV_UINT32, [EXR_PIXEL_HALF] = OV_FLOAT16, [EXR_PIXEL_FLOAT] = OV_FLOAT32};
    const Exr *exr = decoder->decoding_user_data;
    const OvNumberType type = TYPES[decoder->channels[exr->channel].data_type];
    const size_t width = (size_t)exr->raster->width,
                 lines = (size_t)MIN(exr->lines, exr->raster->height - exr->row);
    float *values = exr->raster->values + (size_t)exr->row * width;
    size_t before = 0, line_size = 0;

    for (int c = 0; c < decoder->channel_count; c++) {
        before = c == exr->channel ? line_size : before;
        line_size += width * (size_t)decoder->channels[c].bytes_per_element;
    }
    if (decoder->chunk.unpacked_size != lines * line_size ||
        (decoder->chunk.compression == EXR_COMPRESSION_NONE &&
         decoder->chunk.packed_size != lines * line_size) ||
        !decoder->chunk.packed_size)
        return EXR_ERR_CORRUPT_CHUNK;
    for (size_t v = 0; v < lines; v++) {
        const char *line = (const char *)decoder->unpacked_buffer + v * line_size + before;

        for (size_t u = 0; u < width; u++)
            values[v * width + u] = (float)ov_number_decode(line + u * ov_number_size(type), type, FALSE);
    }
    return EXR_ERR_SUCCESS;
}

static gboolean decode_chunk(Exr *exr, int y, GError **error)
{
    exr_decode_pipeline_t *decoder = &exr->decoder;
    exr_chunk_info_t chunk;

    if (!check(exr_read_scanline_chunk_info(exr->context, 0, y, &chunk), error) ||
        !check((decoder->channels ? exr_decoding_update : exr_decoding_initialize)(exr->context, 0, &chunk,
                                                                                   decoder),
               error) ||
        !check(exr_decoding_choose_default_routines(exr->context, 0, decoder), error))
        return FALSE;
    decoder->unpack_and_convert_fn = take_channel;
    decoder->decoding_user_data = exr;
    return check(exr_decoding_run(exr->context, 0, decoder), error);
}

OvRaster *ov_exr_decode(GBytes *bytes, GError **error)
{
    g_auto(Exr) exr = {.bytes = bytes};
    exr_context_initializer_t source = EXR_DEFAULT_CONTEXT_INITIALIZER;
    exr_attr_box2i_t window;

    source.user_data = &exr;
    source.read_fn = give_bytes;
    source.size_fn = give_size;
    source.error_handler_fn = stay_quiet;
    if (!check(exr_start_read(&exr.context, "EXR", &source), error) ||
        !check_kind(&window, exr.context, error) || !find_channel(&exr.channel, exr.context, error) ||
        !check(exr_get_scanlines_per_chunk(exr.context, 0, &exr.lines), error))
        return NULL;

    g_autoptr(OvRaster) raster = ov_raster_new((gint64)window.max.x - window.min.x + 1,
                                               (gint64)window.max.y - window.min.y + 1, error);

    for (exr.raster = raster; raster && exr.row < raster->height; exr.row += exr.lines)
        if (!decode_chunk(&exr, window.min.y + exr.row, error))
            return NULL;
    return g_steal_pointer(&raster);
}

#endif

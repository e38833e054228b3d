/* The parts of PNG that image.c does itself, with libdeflate, because depth is decoded for every frame of
 * every stage and libpng takes several times as long. */
#pragma once

#include "base/image.h"

gboolean ov_png_has_signature(const uint8_t *data, size_t size);

/* Walks the chunks to the last. Unless `stream` is NULL, appends the compressed pixels to it. */
gboolean ov_png_parse(OvImageInfo *info, GByteArray *stream, GBytes *bytes, GError **error);

/* Fills `units` from a 16-bit greyscale image's compressed pixels. */
gboolean ov_png_decode_grey16(uint16_t *units, int width, int height, const GByteArray *stream,
                              GError **error);

/* `samples` are as PNG orders them: 8-bit RGB, or big-endian 16-bit grey. */
GBytes *ov_png_encode(const uint8_t *samples, int width, int height, int channels, int bits);

/* A zlib stream that must hold exactly `size` bytes. */
gboolean ov_zlib_inflate(void *out, size_t size, const void *stream, size_t stream_size, GError **error);
GBytes *ov_zlib_deflate(const void *data, size_t size);

/* Decoding 16-bit PNG with libdeflate, because depth is decoded for every frame of
 * every stage and libpng takes several times as long. */
#pragma once

#include "base/image.h"

gboolean ov_png_has_signature(const uint8_t *data, size_t size);

/* Walks the chunks to the last. Unless `stream` is NULL, appends the compressed pixels to it. */
gboolean ov_png_parse(OvImageInfo *info, GByteArray *stream, GBytes *bytes, GError **error);

/* Fills `units` from a 16-bit greyscale image's compressed pixels. */
gboolean ov_png_decode_grey16(uint16_t *units, int width, int height, const GByteArray *stream,
                              GError **error);

/* A zlib stream that must hold exactly `size` bytes. */
gboolean ov_zlib_inflate(void *out, size_t size, const void *stream, size_t stream_size, GError **error);
GBytes *ov_zlib_deflate(const void *data, size_t size);

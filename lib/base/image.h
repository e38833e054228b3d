/* Colour and depth images in memory, to and from the bytes of their files.
 *
 * Rows run from the top and have no padding. Every function is safe to call from several threads. Errors
 * give the cause alone: the caller knows the file and prefixes it. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Larger images are refused before anything is allocated. */
enum { OV_IMAGE_MAX_SIDE = 16384, OV_IMAGE_MAX_PIXELS = 1 << 26 };

typedef enum { OV_IMAGE_JPEG, OV_IMAGE_PNG, OV_IMAGE_PGM } OvImageFormat;

typedef struct {
    OvImageFormat format;
    int width, height;
    int channels, bits; /* as stored; depth has one channel of 16 bits */
} OvImageInfo;

/* Reads the header of a whole file and checks that its end is there, without decoding it. */
G_GNUC_WARN_UNUSED_RESULT gboolean ov_image_info(OvImageInfo *info, GBytes *bytes, GError **error);

/* Fails unless both sides are positive and within the limits above. */
G_GNUC_WARN_UNUSED_RESULT gboolean ov_image_check_size(int64_t width, int64_t height, GError **error);

/* ---- Colour ---- */

typedef struct {
    int width, height;
    uint8_t *rgb; /* (height, width, 3) */
} OvImage;

/* A black image. */
OvImage *ov_image_new(int width, int height);
void ov_image_free(OvImage *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvImage, ov_image_free)

/* Decodes a JPEG or a PNG. */
OvImage *ov_image_decode(GBytes *bytes, GError **error);

/* The same, but a JPEG is shrunk by 2, 4 or 8 while it is decoded, as far as leaves it at least this
 * large, which is several times faster. A PNG keeps its size. */
OvImage *ov_image_decode_reduced(GBytes *bytes, int min_width, int min_height, GError **error);

GBytes *ov_image_encode_jpeg(const OvImage *image, int quality /* 1 to 100 */);
GBytes *ov_image_encode_png(const OvImage *image);

/* ---- Depth: (height, width) sensor units, 0 where there is no reading ---- */

/* These numbers are stored in scenes files. */
typedef enum {
    OV_DEPTH_PNG = 0,     /* 16-bit greyscale */
    OV_DEPTH_PNG_SUN = 1, /* the same, with the bits rotated left by 3, as SUN RGB-D stores them */
    OV_DEPTH_ZLIB = 2,    /* a zlib stream of little-endian samples, as in ScanNet's .sens */
} OvDepthCodec;

/* Each fails unless the bytes hold an image of exactly this size. */
G_GNUC_WARN_UNUSED_RESULT gboolean ov_depth_decode(uint16_t *units, int width, int height, OvDepthCodec codec,
                                                   GBytes *bytes, GError **error);
G_GNUC_WARN_UNUSED_RESULT gboolean ov_depth_decode_pgm(uint16_t *units, int width, int height, GBytes *bytes,
                                                       GError **error);
/* Little-endian samples with no header. */
G_GNUC_WARN_UNUSED_RESULT gboolean ov_depth_decode_raw(uint16_t *units, int width, int height, GBytes *bytes,
                                                       GError **error);

GBytes *ov_depth_encode(const uint16_t *units, int width, int height, OvDepthCodec codec);

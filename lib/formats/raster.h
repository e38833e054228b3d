/* Images of one number a pixel, as EXR and NPY files hold depth. Errors give the cause alone. */
#pragma once

#include "base/error.h"

typedef struct {
    int width, height;
    float *values; /* (height, width), finite or not */
} OvRaster;

/* The size must be within the limits of base/image.h. */
OV_CHECKED OvRaster *ov_raster_new(gint64 width, gint64 height, GError **error);
void ov_raster_free(OvRaster *raster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvRaster, ov_raster_free)

/* Whether the bytes start as those of an EXR or NPY file do. */
gboolean ov_is_raster(GBytes *bytes);
OV_CHECKED OvRaster *ov_raster_decode(GBytes *bytes, GError **error);

/* Depth in OpenEXR files. */
#pragma once

#include "formats/raster.h"

gboolean ov_is_exr(GBytes *bytes);
/* The channel named Z or depth, in any layer; or else the only one, or R. Errors give the cause alone. */
OV_CHECKED OvRaster *ov_exr_decode(GBytes *bytes, GError **error);

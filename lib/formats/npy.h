/* NumPy's .npy files of plain numbers, as images and as point clouds. Nothing is ever unpickled. */
#pragma once

#include "formats/cloud.h"
#include "formats/raster.h"

gboolean ov_is_npy(GBytes *bytes);

/* Errors give the cause alone. Axes of length 1 do not count. */

/* (height, width). */
OV_CHECKED OvRaster *ov_npy_decode_raster(GBytes *bytes, GError **error);
/* (N, C) or (height, width, C), or (C, N), with x y z first. Red, green and blue may follow, to 1 or 255. */
OV_CHECKED OvCloud *ov_npy_decode_cloud(GBytes *bytes, GError **error);

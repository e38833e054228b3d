/* PLY point clouds and meshes. */
#pragma once

#include "formats/cloud.h"
#include "store/scenes.h"

enum { OV_PLY_MAX_MB = 4096 };

/* The vertices in the file's order, finite or not, from any of PLY's three encodings. */
OV_CHECKED OvPoints *ov_ply_read(const char *path, GError **error);
/* The same in double precision. */
OV_CHECKED OvCloud *ov_ply_read_cloud(const char *path, GError **error);

/* Binary, marked as having z up, with colour where the points have it. `triangles` (n_triangles, 3) index the
 * points. */
OV_CHECKED gboolean ov_ply_write(const char *path, const OvPoints *points, const int32_t (*triangles)[3],
                                 size_t n_triangles, GError **error);

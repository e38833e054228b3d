/* PLY point clouds and meshes. */
#pragma once

#include "formats/cloud.h"
#include "store/scenes.h"

#include <stdio.h>

enum { OV_PLY_MAX_MB = 4096 };

/* The vertices in the file's order, finite or not, from any of PLY's three encodings. */
OV_CHECKED OvPoints *ov_ply_read(const char *path, GError **error);
/* The same in double precision. */
OV_CHECKED OvCloud *ov_ply_read_cloud(const char *path, GError **error);

/* Binary, marked as having z up, with colour where the points have it. `triangles` (n_triangles, 3) index the
 * points. */
OV_CHECKED gboolean ov_ply_write(const char *path, const OvPoints *points, const int32_t (*triangles)[3],
                                 size_t n_triangles, GError **error);

typedef struct {
    const OvPoints *points;          /* with z up */
    const OvRigid *file_from_points; /* or NULL */
    const char *const *properties; /* the names of further integers of each point, NULL-terminated; or NULL */
    const int32_t *values;         /* (points, properties) */
    const int32_t (*triangles)[3];
    size_t n_triangles;
} OvPlyCloud;

/* The same to a stream. Coordinates are doubles where floats would lose a tenth of a millimetre. */
void ov_ply_put(FILE *file, const OvPlyCloud *cloud);

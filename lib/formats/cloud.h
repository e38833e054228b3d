/* A point cloud as its file holds it: in any unit, and at any distance from its origin. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    size_t n;
    double (*xyz)[3];  /* finite or not */
    uint8_t (*rgb)[3]; /* NULL without colour */
    gboolean z_is_up;  /* the file says so */
} OvCloud;

enum { OV_CLOUD_MAX_MB = 4096, OV_CLOUD_MAX_POINTS = 1 << 28 };

/* Fails unless there are points, and no more than the limit. */
OV_CHECKED gboolean ov_cloud_check_count(size_t n, GError **error);
OvCloud *ov_cloud_new(size_t n, gboolean with_color);
void ov_cloud_free(OvCloud *cloud);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvCloud, ov_cloud_free)

/* Of the files that ov_cloud_read() knows; NULL-terminated. */
extern const char *const ov_cloud_endings[];

/* By the file's ending. Any other is tried as PLY. */
OV_CHECKED OvCloud *ov_cloud_read(const char *path, GError **error);

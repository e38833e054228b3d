/* Files of many poses, and matching them to frames by time. */
#pragma once

#include "formats/scan.h"

typedef struct {
    double time; /* first, for ov_nearest_in_time(); NaN where the file has none */
    OvRigid pose;
    char *frame;                 /* the name or number that the file gives its frame, or NULL */
    gboolean is_bare_quaternion; /* no heading says where its w is; it is taken as last */
} OvStampedPose;

typedef struct {
    double time;
    const char *file;
} OvStampedFile;

/* A GArray of OvStampedPose in the file's order. A pose is a line of a 4x4 or 3x4 matrix or of
 * `tx ty tz qx qy qz qw`, any of them perhaps after a time, and with its image's name; or a matrix on lines
 * of its own, perhaps after Redwood's line of three integers. With `axis_angle`, a line is ARKitScenes' `time
 * rx ry rz tx ty tz`. */
OV_CHECKED GArray *ov_trajectory_read(const char *path, gboolean axis_angle, GError **error);

/* These two take a GArray of structs that begin with their time. */
void ov_sort_by_time(GArray *items);
/* NULL unless one is within `tolerance`. */
const void *ov_nearest_in_time(GArray *sorted, double time, double tolerance);

/* Gives each shot the pose that names it, and skips those that have none. Returns FALSE, and changes nothing,
 * unless that serves most of the shots or most of the poses. */
gboolean ov_trajectory_match_names(OvScan *scan, const GArray *poses);
/* Gives each shot the pose nearest to its entry of `times`, and skips those that have none. */
OV_CHECKED gboolean ov_trajectory_match(OvScan *scan, const double *times, GArray *poses, double tolerance,
                                        const char *path, GError **error);

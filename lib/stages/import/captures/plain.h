/* What the plain folder and TUM's lists share: finding poses, and pairing files with frames. */
#pragma once

#include "stages/import/captures/layouts.h"

#define OV_SAME_MOMENT_S 0.02

/* Of the files in a folder of poses; NULL-terminated. */
extern const char *const ov_pose_endings[];

/* A file or a folder: the one that is given, one of a usual name, or the only one that both sounds like
 * poses, or is a .log, and holds them. */
char *ov_find_poses(const OvCaptureFiles *capture);
gboolean ov_has_pose_file(const OvCaptureFiles *capture);
gboolean ov_may_hold_poses(const char *folder, const char *name);

/* A GArray of OvStampedPose. Sets capture->bare_quaternions. */
OV_CHECKED GArray *ov_read_pose_list(OvCaptureFiles *capture, const char *path, GError **error);
/* Gives each shot its pose, from a file or from a folder with a file for each. */
OV_CHECKED gboolean ov_read_poses(OvScan *scan, OvCaptureFiles *capture, const char *path, GError **error);

/* Files are paired in sorted order. Where the two kinds mostly share their names, they must all do. */
OV_CHECKED gboolean ov_check_pairing(const OvScan *scan, char **others, const char *kind, const char *place,
                                     GError **error);

/* Before frames are taken to have no poses, or no colour, anything that may hold them is named. */
OV_CHECKED gboolean ov_check_passed_over(const OvScan *scan, const OvCaptureFiles *capture,
                                         gboolean has_color, GError **error);

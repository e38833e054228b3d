/* All of detect3d. Running a detector is in models/detector/detect.h, which cagnostic3d uses too. */
#pragma once

#include "models/detector/detect.h"

typedef struct {
    OvDetectOptions detect; /* but for its classes and fold, which come from the two below */
    char *classes;          /* a classes file with the names to look for; NULL for those of training */
    char *fold;             /* I/N; NULL is every scene */
    char *up;               /* of a stream: an axis or a vector; NULL to find it */
} OvDetect3dOptions;

void ov_detect3d_options_clear(OvDetect3dOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvDetect3dOptions, ov_detect3d_options_clear)

OV_CHECKED gboolean ov_detect3d_files(const char *out, const char *model_path, const char *scenes_path,
                                      const OvDetect3dOptions *options, GError **error);
/* Answers each PLY cloud on stdin with a line of JSON on stdout. Fails if there are clouds, and all are bad.
 */
OV_CHECKED gboolean ov_detect3d_stream(const char *model_path, const OvDetect3dOptions *options,
                                       GError **error);

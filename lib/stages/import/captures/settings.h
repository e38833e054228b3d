/* What is known about a capture: from its capture.yaml, or by its layout's custom. */
#pragma once

#include "base/tree.h"
#include "geom/gravity.h"

typedef enum { OV_POSES_UNKNOWN, OV_CAMERA_TO_WORLD, OV_WORLD_TO_CAMERA, OV_POSES_NONE } OvPoseDirection;
/* OpenGL's camera has y up and z backwards. */
typedef enum { OV_AXES_UNKNOWN, OV_AXES_OPENCV, OV_AXES_OPENGL } OvCameraAxes;

/* How to read a capture's numbers. Zero is "not known". */
typedef struct {
    double units_per_m;
    OvPoseDirection direction;
    OvCameraAxes axes;
} OvConvention;

/* Zero is "not given". */
typedef struct {
    OvCamera intrinsics, depth_intrinsics;
    OvRigid color_from_depth;
    gboolean has_color_from_depth;
    OvConvention convention;
    double up[3]; /* of unit length, in the source's coordinates */
    OvImageEdge image_up;
    double max_depth_m;
    json_t *own; /* an object of the layout's own settings, by their lower-case keys */
} OvCaptureSettings;

/* `path` may be NULL, for no settings, and so may `own_keys`. Clear the settings even after a failure. */
OV_CHECKED gboolean ov_capture_settings_read(OvCaptureSettings *settings, const char *path,
                                             const char *const *own_keys, GError **error);
void ov_capture_settings_clear(OvCaptureSettings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvCaptureSettings, ov_capture_settings_clear)

/* As capture.yaml would say it. */
char *ov_convention_describe(const OvConvention *convention);
/* The depth camera's pose, from one as the capture gives it. */
OvRigid ov_convention_pose(const OvConvention *convention, const OvRigid *given);

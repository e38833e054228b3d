/* What is known about a capture: from its capture.yaml, or by its layout's custom. */
#pragma once

#include "base/tree.h"
#include "geom/distortion.h"
#include "geom/gravity.h"

typedef enum { OV_POSES_UNKNOWN, OV_CAMERA_TO_WORLD, OV_WORLD_TO_CAMERA, OV_POSES_NONE } OvPoseDirection;
/* Where the camera's x, y and z point. The last two are left-handed. */
typedef enum {
    OV_AXES_UNKNOWN,
    OV_AXES_OPENCV,    /* right, down, forward */
    OV_AXES_OPENGL,    /* right, up, back */
    OV_AXES_ROS,       /* forward, left, up */
    OV_AXES_PYTORCH3D, /* left, up, forward */
    OV_AXES_UNITY,     /* right, up, forward */
    OV_AXES_UNREAL     /* forward, right, up */
} OvCameraAxes;
typedef enum { OV_ORDER_UNKNOWN, OV_ORDER_XYZW, OV_ORDER_WXYZ } OvQuaternionOrder;

/* How to read a capture's numbers. Zero is "not known". */
typedef struct {
    double units_per_m; /* of depth */
    OvPoseDirection direction;
    OvCameraAxes axes;
    OvQuaternionOrder order; /* of the poses' quaternions, which readers take as x y z w */
    double pose_units_per_m;
    OvDepthKind depth_kind;
    double depth_gain;               /* units_per_m is depth_scale times this, as for OvShot; 0 for 1 */
    const OvRigid *body_from_camera; /* where poses are those of what carries the camera; or NULL */
} OvConvention;

/* The parts of the check of the outcome, as bits. */
typedef enum {
    OV_CHECK_FRAMES = 1,
    OV_CHECK_SIZES = 2,
    OV_CHECK_DEPTH = 4,
    OV_CHECK_COLOR = 8,
    OV_CHECK_UP = 16
} OvCheck;

/* What a setting is about, as bits. */
typedef enum {
    OV_ABOUT_FRAMES = 1,
    OV_ABOUT_POSES = 2,
    OV_ABOUT_QUATERNIONS = 4,
    OV_ABOUT_FOLDERS = 8,
    OV_ABOUT_POSE_FILE = 16
} OvSettingTopic;

/* Zero is "not given". */
typedef struct {
    OvCamera intrinsics, depth_intrinsics;
    OvDistortion lens, depth_lens;
    gboolean has_lens, has_depth_lens, is_fisheye;
    OvRigid color_from_depth, body_from_camera;
    gboolean has_color_from_depth;
    OvConvention convention;
    double up[3]; /* of unit length, in the source's coordinates */
    OvImageEdge image_up;
    double max_depth_m;
    const char *color_folder, *depth_folder, *pose_file, *intrinsics_file; /* from the capture's folder */
    unsigned unchecked;                                                    /* of OvCheck */
    json_t *own;      /* an object of the layout's own settings, by their lower-case keys */
    json_t *given;    /* the same of the others */
    const char *path; /* of capture.yaml, or NULL */
} OvCaptureSettings;

/* The names of capture.yaml; NULL-terminated. */
extern const char *const ov_settings_files[];

/* `path` may be NULL, for no settings, and so may `own_keys`. Clear the settings even after a failure. */
OV_CHECKED gboolean ov_capture_settings_read(OvCaptureSettings *settings, const char *path,
                                             const char *const *own_keys, GError **error);
void ov_capture_settings_clear(OvCaptureSettings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvCaptureSettings, ov_capture_settings_clear)

/* Fails if a setting is given that is about any of the `topics`, for which the capture has no use `because`.
 */
OV_CHECKED gboolean ov_capture_settings_refuse(const OvCaptureSettings *settings, unsigned topics,
                                               const char *because, GError **error);

/* Each part of `first` that is known, and otherwise that of `second`. */
OvConvention ov_convention_merged(const OvConvention *first, const OvConvention *second);
/* As capture.yaml would say it. */
char *ov_convention_describe(const OvConvention *convention);
/* The depth camera's pose in metres, from one as the capture gives it. A left-handed world has its x negated.
 */
OvRigid ov_convention_pose(const OvConvention *convention, const OvRigid *given);

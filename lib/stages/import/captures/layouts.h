/* The ways in which people lay out a capture's files. */
#pragma once

#include "formats/scan.h"
#include "stages/import/captures/settings.h"
#include "stages/import/inputs.h"

/* A capture, as its layout gets it. */
typedef struct {
    const char *path;                  /* a folder; or a file, if the layout matches files */
    const OvCaptureSettings *settings; /* the user's */
    gboolean posed;
    /* What the files themselves settle. These start as the layout's, and `read` may set them. */
    OvConvention fixed;
    double fixed_up[3];
    gboolean bare_quaternions; /* `read` sets it if nothing says where their w is */
} OvCaptureFiles;

/* A layout only lists frames. Choosing among them, conventions, the check of the outcome, gravity and writing
 * are shared. */
typedef struct {
    const char *name;
    gboolean (*matches)(const char *path);
    gboolean (*has_poses)(const OvCaptureFiles *capture);
    /* Adds the shots, with their images and, if posed, their poses as the capture gives them. It adds none
     * only where it has skipped the capture. A shot with intrinsics of its own has them in frame.color, and
     * in frame.depth if that is another camera. */
    gboolean (*read)(OvScan *scan, OvCaptureFiles *capture, GError **error);
    /* Adds every file that `read` and `annotate` use. */
    gboolean (*inputs)(OvInputs *files, const OvCaptureFiles *capture, GError **error);
    /* Reads the layout's own boxes, once the scan is placed in the world. May be NULL. */
    gboolean (*annotate)(OvScan *scan, const char *folder, GError **error);
    /* Zero is "not known". What is usual settles only what the data leaves open. What is fixed is not
     * searched for, though the outcome is still checked, and capture.yaml can replace it. */
    OvConvention usual;
    double usual_up[3];
    OvConvention fixed;
    double fixed_up[3];
    unsigned topics; /* of OvSettingTopic: whether it obeys settings about folders, and about the pose file */
    gboolean matches_files;          /* `matches` is also asked about files */
    const char *const *own_settings; /* keys of capture.yaml that only this layout reads; NULL-terminated */
} OvCaptureLayout;

extern const OvCaptureLayout ov_layout_arkit, ov_layout_tum, ov_layout_numbered, ov_layout_plain,
    ov_layout_scannet;
extern const OvCaptureLayout ov_layout_scanner_app, ov_layout_polycam, ov_layout_record3d,
    ov_layout_nerfstudio, ov_layout_rtabmap, ov_layout_replica, ov_layout_bag;

/* A file that capture.yaml names. */
char *ov_capture_path(const char *folder, const char *given);

/* Adds a shot named after its colour image, or after its depth if `color` is NULL. Both are below `folder`.
 */
OvShot *ov_capture_add_shot(OvScan *scan, const char *folder, const char *color, const char *depth);

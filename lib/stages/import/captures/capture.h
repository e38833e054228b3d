/* One capture: a folder of frames, or a PLY file. */
#pragma once

#include "stages/import/captures/layouts.h"

typedef struct {
    const OvCaptureLayout *layout; /* NULL for a PLY file */
    char *path;
    char *below; /* its path from the source's root; empty for the root itself */
    char *settings_path, *intrinsics_path, *distortion_path; /* or NULL */
    gboolean is_seven_scenes;
    OvCaptureSettings settings;
    OvCaptureFiles files;
    OvScan *loose_frames;   /* where there are no poses, so that each is a scan; otherwise NULL */
    OvImageEdge loose_edge; /* that is up in those, once prepared */
} OvCapture;

/* Reads the settings, and lists frames without poses. `settings_path` takes the place of a capture.yaml. */
OV_CHECKED OvCapture *ov_capture_open(const OvCaptureLayout *layout, const char *root, const char *below,
                                      const char *settings_path, GError **error);
void ov_capture_free(OvCapture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvCapture, ov_capture_free)

/* Points are single precision, so a far-off origin is moved: to this, on an axis where the scene lies at
 * `position_m`. */
static inline double ov_near_origin(double position_m)
{
    return fabs(position_m) > 100 ? round(position_m) : 0;
}

/* Gives every shot its two cameras, at the sizes of its images. */
OV_CHECKED gboolean ov_capture_calibrate(OvScan *scan, const OvCapture *capture, GError **error);

/* Describes a capture with poses, or a PLY file. */
OV_CHECKED gboolean ov_capture_read(OvScan *scan, const OvCapture *capture, GError **error);

/* Its part for a point cloud. */
OV_CHECKED gboolean ov_capture_read_cloud(OvScan *scan, const OvCapture *capture, GError **error);

/* Calibrates loose_frames, once, for the call below. */
OV_CHECKED gboolean ov_capture_prepare_frames(OvCapture *capture, GError **error);
/* Describes one of them. Its camera's coordinates are the source's. */
OV_CHECKED gboolean ov_capture_read_frame(OvScan *scan, const OvCapture *capture, size_t frame,
                                          GError **error);

/* What the layouts of apps share: the files of a frame are named by one key, a number or a time. */
#pragma once

#include "stages/import/captures/layouts.h"

/* What comes before the key, below the capture's folder: "depth/", "results/frame". */
typedef struct {
    const char *color, *depth;
    const char *confidence; /* or NULL */
    int high_confidence;    /* maps hold 0 for low, this for high, and half of it for medium */
    const char *camera;     /* of a file that describes the frame, or NULL */
    const char *camera_ending;
} OvKeyedFiles;

/* The endings of the depth images in a folder. Its 16-bit images count if it has any, and otherwise its EXR
 * or NPY files, beside which people keep pictures of them. */
const char *const *ov_depth_endings(const char *folder);

/* The own_settings of a layout with confidence maps. */
extern const char *const ov_confidence_settings[];
/* The least value that they keep, of maps in which high confidence is `high`. */
OV_CHECKED gboolean ov_min_confidence(int *least, const OvCaptureFiles *capture, int high, GError **error);

/* The has_poses of a layout that always has them. */
gboolean ov_always_posed(const OvCaptureFiles *capture);

/* Whether any file in `folder` has the prefix and one of the NULL-terminated endings. */
gboolean ov_keyed_exists(const char *folder, const char *prefix, const char *const *endings);

/* Adds a shot for each depth image, with its colour and confidence if they are there. A frame that lacks
 * depth or its camera file is skipped. Adding none is an error. */
OV_CHECKED gboolean ov_keyed_add_shots(OvScan *scan, const OvCaptureFiles *capture, const OvKeyedFiles *files,
                                       GError **error);
const char *ov_keyed_key(const OvKeyedFiles *files, const OvShot *shot);
char *ov_keyed_camera_path(const OvCaptureFiles *capture, const OvKeyedFiles *files, const OvShot *shot);

OV_CHECKED gboolean ov_keyed_inputs(OvInputs *inputs, const OvCaptureFiles *capture,
                                    const OvKeyedFiles *files, GError **error);

/* The numbers under the NULL-terminated `keys` of an object. */
OV_CHECKED gboolean ov_members_numbers(double *values, const json_t *object, const char *const *keys,
                                       GError **error);

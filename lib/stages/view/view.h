/* Visualising scenes with their boxes. */
#pragma once

#include "base/error.h"

#include <math.h>

typedef struct {
    char *truth_path, *detections_path, *vocab_path, *edits_path; /* each may be NULL */
    char **scene_names, **frame_names;                            /* NULL to choose them */
    int max_scenes;
    double min_score; /* NaN for a threshold that suits each file */
    double iou;
} OvViewOptions;

#define OV_VIEW_DEFAULTS                                                                                     \
    {                                                                                                        \
        .max_scenes = 40, .min_score = NAN, .iou = 0.25                                                      \
    }

/* A page, a picture, a mesh or a folder of frames, by the ending of `output`; "-" gets a page. `box_paths` is
 * NULL-terminated. */
OV_CHECKED gboolean ov_view(const char *output, const char *scenes_path, char *const *box_paths,
                            const OvViewOptions *options, GError **error);

/* AP, precision-recall curves and error analysis of any number of boxes files, as a page or as text. */
#pragma once

#include "eval/match.h"

typedef struct {
    OvEvalOptions eval;
    char *scenes_path, *detections_path; /* both or neither */
    char **log_paths;                    /* or NULL */
} OvReportOptions;

/* A page at `output`, or with NULL, text on stdout. `box_paths` is NULL-terminated. */
OV_CHECKED gboolean ov_report(const char *output, const char *truth_path, char *const *box_paths,
                              const OvReportOptions *options, GError **error);

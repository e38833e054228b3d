/* All of eval-ap. */
#pragma once

#include "eval/match.h"

typedef struct {
    OvEvalOptions scoring; /* but for its IoU */
    GStrv ious;            /* numbers, or lists of them with commas; NULL for the usual one */
    GStrv names;           /* one for each result; NULL for their files' names */
    char *format;          /* NULL to go by the output's ending */
    gboolean json, per_class;
} OvEvalAp;

/* `results` is NULL-terminated; `output` may be NULL for stdout. */
OV_CHECKED gboolean ov_eval_ap(const char *output, const char *truth_path, char *const *results,
                               const OvEvalAp *options, GError **error);

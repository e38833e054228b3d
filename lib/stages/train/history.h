/* The losses of a run, step by step, and their logs: CSV and TensorBoard. */
#pragma once

#include "base/error.h"
#include "models/detector/loss.h"
#include "stages/train/validation.h"

/* One step. Only floats, so that a run's records are a matrix in its checkpoint. */
typedef struct {
    float total, terms[OV_TERMS];
    float matches, sigma_base, sigma_novel, gradient_norm, learning_rate;
    float things;
} OvRecord;

enum { OV_RECORD_VALUES = sizeof(OvRecord) / sizeof(float) };

typedef struct OvHistory OvHistory;

/* Starts the CSV file and TensorBoard's folder afresh; either may be NULL. A row is the mean of as many steps
 * as gives a few hundred rows, and has the terms that `shown` names, with `sigma` the mean uncertainties, and
 * with `things` the zero-shot head's loss. Unless `validation` is NULL, each of its steps ends a row, which
 * has its scores. */
OV_CHECKED OvHistory *ov_history_open(const char *csv_path, const char *tensorboard_folder, gint64 steps,
                                      const gboolean shown[OV_TERMS], gboolean sigma, gboolean things,
                                      const OvValidation *validation, GError **error);
void ov_history_free(OvHistory *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvHistory, ov_history_free)

/* Takes each step in turn. */
OV_CHECKED gboolean ov_history_add(OvHistory *log, const OvRecord *record, GError **error);

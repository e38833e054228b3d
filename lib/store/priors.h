/* What backproject learns from a whole dataset before it lifts any part of it. */
#pragma once

#include "store/vocab.h"

/* Score calibration: a detection with an average fit is a true positive with log-odds of slope * log(score /
 * even_score). */
typedef struct {
    float even_score, slope;
} OvCalibration;

/* Holds the calibration, and the size of each class of the vocabulary. */
OV_CHECKED gboolean ov_priors_write(const char *path, const OvCalibration *calibration, const OvVocab *vocab,
                                    GError **error);

/* Gives the file's sizes to the classes that have none. The file must list every class. */
OV_CHECKED gboolean ov_priors_read(OvCalibration *calibration, OvVocab *vocab, const char *path,
                                   GError **error);

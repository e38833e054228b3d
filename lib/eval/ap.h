/* All-point average precision and final recall. Equal scores rank in the order of the file's rows. */
#pragma once

#include "eval/match.h"

typedef struct {
    double ap, ar;             /* fractions; NaN where there is no ground truth */
    size_t truth, boxes, hits; /* counts of ground truth, predictions and true positives */
} OvScore;

typedef struct {
    const OvMatching *matching;
    size_t n_classes;
    OvScore *classes; /* by the ground truth's labels */
    /* By predicted class; when agnostic, all are in the first. */
    guint *false_positives;
    /* (classes) of guint: for each true positive, best first, the false positives that rank before it. */
    GArray **false_before;
} OvScores;

/* Rows to score without, to see what a kind of mistake costs. Either may be NULL. True positives always
 * count. */
typedef struct {
    const guint8 *predictions, *truth;
} OvIgnored;

OvScores *ov_scores_new(const OvMatching *matching, OvIgnored ignored);
void ov_scores_free(OvScores *scores);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvScores, ov_scores_free)

/* Some of the classes. Without a vocabulary only the whole, {0}, has any. */
typedef struct {
    OvPick pick;
    OvRests rests; /* OV_RESTS_UNKNOWN for all */
} OvGroup;

gboolean ov_group_has(OvGroup group, const OvTruth *truth, size_t class_id);

/* The unweighted mean over the group's classes. When agnostic, their ground truth is pooled instead, and a
 * prediction that matches ground truth outside the group is ignored. */
OvScore ov_scores_mean(const OvScores *scores, OvGroup group);

/* The interpolated precision at each of a class's true positives, as doubles; entry k has recall (k + 1) /
 * truth. */
GArray *ov_scores_curve(const OvScores *scores, size_t class_id);

/* All-point average precision and final recall. Equal scores rank in the order of the file's rows. */
#pragma once

#include "eval/match.h"

typedef struct {
    double ap, ar;             /* fractions; NaN where there is no truth to score */
    size_t truth, boxes, hits; /* counts */
} OvScore;

typedef struct {
    const OvMatching *matching;
    size_t n_classes;
    OvScore *classes; /* by the truth's labels */
    struct OvHits *hits;
} OvScores;

/* Rows to score without, to see what a kind of mistake costs. Either may be NULL. Hits always count. */
typedef struct {
    const guint8 *found, *truth;
} OvForgiven;

OvScores *ov_scores_new(const OvMatching *matching, OvForgiven forgiven);
void ov_scores_free(OvScores *scores);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvScores, ov_scores_free)

/* Some of the classes. Without a vocabulary only the whole, {0}, has any. */
typedef struct {
    OvPick pick;
    OvRests rests; /* OV_RESTS_UNKNOWN for all */
} OvGroup;

gboolean ov_group_has(OvGroup group, const OvTruth *truth, size_t class_id);

/* The unweighted mean over the group's classes. When classes are ignored their truth is pooled instead, and a
 * box that finds truth outside the group is neither right nor wrong. */
OvScore ov_scores_mean(const OvScores *scores, OvGroup group);

/* The interpolated precision at each of a class's hits, as doubles; hit k has recall (k + 1) / truth. */
GArray *ov_scores_curve(const OvScores *scores, size_t class_id);

/* Scores as a table or as JSON, always with the protocol that gave them. */
#pragma once

#include "base/tree.h"
#include "eval/ap.h"

/* The means that every summary shows; the names are JSON's keys. */
typedef struct {
    const char *name;
    OvGroup group;
} OvNamedGroup;

enum { OV_MAIN_GROUPS = 3 };
extern const OvNamedGroup ov_main_groups[OV_MAIN_GROUPS];

/* One line: the dataset, what a scene is, the kind of boxes, and every option that changes a score. */
char *ov_matching_describe(const OvMatching *matching);

/* Says on stderr what was left out, and which classes have no ground truth. */
void ov_scores_warn(const OvScores *scores);

json_t *ov_scores_json(const OvScores *scores);
void ov_scores_print(const OvScores *scores);

/* All of eval-ap. */
OV_CHECKED gboolean ov_eval_files(const char *truth_path, const char *predictions_path,
                                  const OvEvalOptions *options, gboolean json, GError **error);

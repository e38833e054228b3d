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
/* The same with this text for its IoU. */
char *ov_matching_describe_at(const OvMatching *matching, const char *ious);

/* "base" or "novel"; "" without a vocabulary. */
const char *ov_class_kind(const OvTruth *truth, size_t class_id);

/* Says on stderr what was left out, and which classes have no ground truth. Each note starts with the
 * name `result`, unless that is NULL. */
void ov_scores_warn(const OvScores *scores, const char *result);

json_t *ov_scores_json(const OvScores *scores);
void ov_scores_print(FILE *stream, const OvScores *scores);

/* The scores of several results, each at several IoUs, side by side. */
#pragma once

#include "eval/ap.h"
#include "eval/table.h"

typedef struct {
    size_t n_results, n_ious;
    char **names;      /* (n_results) */
    OvScores **scores; /* (n_results, n_ious), all against one ground truth */
} OvComparison;

/* A row for each result, with the AP and AR of the novel, the base and all classes. */
OvTable *ov_table_of_results(const OvComparison *comparison);
/* A row for each class, and then for those means. */
OvTable *ov_table_of_classes(const OvComparison *comparison);

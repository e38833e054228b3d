/* All that the report says of one stage, as a tree for the page and as text. */
#pragma once

#include "base/tree.h"
#include "eval/stage.h"

/* ov_scores_json()'s tree, with
 *   name
 *   classes.NAME.kind      "base" or "novel", with a vocabulary
 *   classes.NAME.curve     precision at evenly spaced recalls from 0 to 1
 *   classes.NAME.mistakes  a count for each entry of `mistakes`
 *   mistakes               [{side, name, meaning, base, novel, mean}], each group being {count, gain}
 *   confusions             [{truth, found, count}], the commonest first */
json_t *ov_breakdown(const OvStage *stage);

void ov_breakdown_print(FILE *stream, const json_t *breakdown);

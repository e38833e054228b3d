/* One label for each object, from the lifted boxes of all its views. Lists are GArrays of OvLabel. */
#pragma once

#include "discover/label.h"

/* Replaces each group of one class's boxes that lie in one place by their consensus, scored by their votes.
 */
void ov_fuse_views(GArray *labels, bool seen_extent);

/* Lowers the scores of labels that give different names to one object, and of parts of a better label. */
void ov_settle_names(GArray *labels);

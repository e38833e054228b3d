/* One label for each object, from the lifted boxes of all its views. Lists are GArrays of OvLabel. */
#pragma once

#include "stages/discover/common/label.h"

/* Replaces each group of one class's boxes that lie in one place by their consensus, scored by their votes.
 */
void ov_fuse_views(GArray *labels, bool seen_extent);

/* Where labels give one object different names, lowers the scores of all but the best. */
OV_CHECKED gboolean ov_demote_runner_ups(GArray *labels, GError **error);

/* What a pair makes of its two boxes and of their agreement. Lists are GArrays of OvLabel. */
#pragma once

#include "stages/discover/common/label.h"
#include "store/scenes.h"
#include "store/vocab.h"

/* For proposals that are instances, merged from masks. One that several views agree on draws its label's
 * faces towards its own. The odds rise with its objectness. */
void ov_settle_with_instances(GArray *labels, const OvBoxes *instances, const char *scene);

/* For any other proposals. Each paired label takes the box of lower energy in its best frame; with `scene`
 * NULL, or no known detection, the more confident one. The odds rise with IoU * s3D. */
OV_CHECKED gboolean ov_settle_with_boxes(GArray *labels, const OvScene *scene, const OvVocab *vocab,
                                         GError **error);

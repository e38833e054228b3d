/* What a pair makes of its two boxes and of their agreement. Lists are GArrays of OvLabel. */
#pragma once

#include "stages/discover/common/label.h"
#include "store/scenes.h"
#include "store/vocab.h"

/* For proposals that are instances, merged from masks, where boxes cover what was seen. Each draws its
 * label's faces towards its own, and the odds rise with its objectness. An amodal label knows its class's
 * size, which an instance does not, and gains by neither. */
void ov_settle_with_instances(GArray *labels);

/* For any other proposals. Each paired label takes the box of lower energy in its best frame; with `scene`
 * NULL, or no known detection, the more confident one. The odds rise with IoU * s3D. */
OV_CHECKED gboolean ov_settle_with_boxes(GArray *labels, const OvScene *scene, const OvVocab *vocab,
                                         GError **error);

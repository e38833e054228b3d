/* Objects as a frame shows them: COCO instance masks, from its depth. */
#pragma once

#include "base/tree.h"
#include "stages/export/instances.h"
#include "store/scenes.h"

/* An array of COCO annotations without `id` and `image_id`. `depth_m` is what `view`, the colour camera at
 * any size, sees. `scene` is the scene's position in `objects`, all of which have a class. */
json_t *ov_frame_annotations(const OvBoxes *objects, size_t scene, const OvInstances *instances,
                             const OvFrame *frame, const OvCamera *view, const float *depth_m);

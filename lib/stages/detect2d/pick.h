/* From the patches of one image to its detections. */
#pragma once

#include "stages/detect2d/objectness.h"

/* Which of a frame's boxes are kept. */
typedef struct {
    double min_score, nms_iou;
    size_t most;
} OvLimits;

/* A frame's detections, best first, and the memory that they point into. */
typedef struct {
    OvFrameDetections frame;
    int32_t *sources; /* the patch of each */
    float *scores, *vectors;
    GStrv masks;
} OvPicked;

void ov_picked_clear(OvPicked *picked);

/* Each patch stands for its best class. Takes over `scores` (patches->n, classes). */
OvPicked ov_pick_by_patch(const OvRegions *patches, float *scores, size_t classes, OvLimits limits,
                          const OvFrame *frame);

/* A detection for each class that a region may be, judged against that class's distractors alone, with the
 * region's mask. Patches that lie on no region are judged likewise, and have no mask. */
OvPicked ov_pick_by_region(const OvRegions *patches, const OvPicked *regions, OvImageEncoder *encoder,
                           const OvFixedNames *fixed_names, OvLimits limits, const OvFrame *frame);

/* A room's ground truth, for each of its frames as a scene by itself. */
#pragma once

#include "formats/scan.h"
#include "formats/scannet/labels.h"

typedef struct OvFrameTruth OvFrameTruth;

/* NULL if the scan is not annotated. `label_table` names the values of its label images, if it has any. */
OvFrameTruth *ov_frame_truth_new(const OvScan *scan, const OvLabelTable *label_table);
void ov_frame_truth_free(OvFrameTruth *truth);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvFrameTruth, ov_frame_truth_free)

/* Looks at one of the scan's shots. Any thread, once for each. */
OV_CHECKED gboolean ov_frame_truth_look(OvFrameTruth *truth, size_t shot, const float *depth_m,
                                        GError **error);

/* A scene, named SCAN/FRAME, for each shot that was looked at. */
OvBoxes *ov_frame_truth_boxes(const OvFrameTruth *truth);

/* SAM, ready for any thread's frames, with its cache. */
#pragma once

#include "stages/detect2d/device.h"
#include "stages/detect2d/frame_image.h"
#include "store/detections.h"

typedef struct OvSegmenter OvSegmenter;

/* The pool must outlive it. The weights are loaded for the first frame that the cache lacks. */
OV_CHECKED OvSegmenter *ov_segmenter_new(OvDevicePool *pool, const OvDetect2dOptions *options,
                                         GError **error);
void ov_segmenter_free(OvSegmenter *segmenter);

/* Sets the mask (as a string) and the quality of the first `wanted` of the frame's n detections from their
 * boxes. Returns the memory that the masks point into, for g_strfreev(). The cache's key is the image and the
 * wanted boxes; an entry for all n serves too. */
OV_CHECKED GStrv ov_segment_detections(OvSegmenter *segmenter, OvFrameImage *image, OvDetection *detections,
                                       size_t n, size_t wanted, GError **error);

void ov_segmenter_report(const OvSegmenter *segmenter);

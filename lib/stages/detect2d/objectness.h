/* Scores against the shipped table of classes, which do not depend on what else the user asks for: how much a
 * region looks like an object, and how much like something other than its label. */
#pragma once

#include "stages/detect2d/encoder.h"
#include "store/detections.h"

typedef struct OvFixedNames OvFixedNames;

/* The encoder must outlive it. */
OV_CHECKED OvFixedNames *ov_fixed_names_new(const OvImageEncoder *encoder, const OvDetect2dOptions *options,
                                            GError **error);
void ov_fixed_names_free(OvFixedNames *names);

/* (regions->n) for all of an image's regions, through the cache. */
OV_CHECKED float *ov_objectness(OvFixedNames *names, const OvFrameImage *image, const OvRegions *regions,
                                GError **error);

/* Sets `objectness` and `distractor_score` for n detections of the encoder's classes, which came from the
 * regions `sources` (n). Those of one region are quicker if they come together. */
void ov_score_against_fixed_names(OvDetection *detections, const int32_t *sources, size_t n,
                                  const OvFixedNames *names, const OvRegions *regions);

/* Renders the RGB-D scan of one generated room. */
#pragma once

#include "geom/camera.h"
#include "stages/synth/synth.h"
#include "store/boxes.h"

#include <stdio.h>

typedef struct {
    OvBoxes *truth;   /* one scene: the amodal boxes of the objects that some frame shows */
    GString *results; /* as ov_simulate_detections() appends them */
} OvSynthScan;

/* Writes the frames to `sens` in ScanNet's format. Their image ids are index * options->frames + 1 onwards.
 */
OvSynthScan *ov_synth_scan(FILE *sens, const char *name, size_t index, const OvSynthOptions *options);
void ov_synth_scan_free(OvSynthScan *scan);

OvCamera ov_synth_camera(const OvSynthOptions *options);

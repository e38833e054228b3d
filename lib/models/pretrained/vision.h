/* The image tower with its heads: OWL's boxes and region vectors, or CLIP's one vector. */
#pragma once

#include "models/pretrained/patches.h"
#include "models/pretrained/regions.h"
#include "nn/tape.h"

typedef struct OvVision OvVision;

/* The checkpoint and the device must outlive it. `int8` is for the layers; the heads never use it. */
OvVision *ov_vision_new(const OvCheckpoint *checkpoint, OvDevice *device, bool int8);
void ov_vision_free(OvVision *vision);

/* The heads' raw outputs, on the host. */
typedef struct OvVisionOutput OvVisionOutput;

void ov_vision_output_free(OvVisionOutput *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvVisionOutput, ov_vision_output_free)

/* All the device's work on one image. Threads with tapes of their own may share `vision`. */
OV_CHECKED OvVisionOutput *ov_vision_run(const OvVision *vision, OvTape *tape, const OvPatches *patches,
                                         GError **error);

/* A region for each patch; from CLIP, one for the whole image. */
OV_CHECKED OvRegions *ov_vision_regions(const OvVision *vision, OvVisionOutput *output,
                                        const OvPatches *patches, GError **error);

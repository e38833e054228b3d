/* SigLIP's image tower: square images to unit vectors. Its text tower is in text.h. */
#pragma once

#include "models/pretrained/patches.h"
#include "nn/tape.h"

/* The identity of the default model: the only one on which int8, smaller images and the cosines of synonyms
 * have been measured. */
#define OV_MEASURED_SIGLIP "siglip:bc7f6ed210d88508"

typedef struct OvSiglip OvSiglip;

/* For images of grid x grid patches, which need not be the checkpoint's number. The checkpoint and the device
 * must outlive it. `int8` is for the layers. */
OvSiglip *ov_siglip_new(const OvCheckpoint *checkpoint, OvDevice *device, int grid, bool int8);
void ov_siglip_free(OvSiglip *siglip);

/* Fills `vectors` (n, joint_width). Threads with tapes of their own may share `siglip`. */
OV_CHECKED gboolean ov_siglip_run(float *vectors, const OvSiglip *siglip, OvTape *tape,
                                  OvPatches *const *images, int n, GError **error);

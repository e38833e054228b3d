/* A CLIP, OWL-ViT, OWLv2 or SigLIP checkpoint as Hugging Face stores it. Opening checks every tensor's shape,
 * so nothing that is built from it can fail on one. */
#pragma once

#include "formats/safetensors.h"
#include "models/pretrained/hub.h"
#include "nn/device.h"

typedef enum { OV_CLIP, OV_OWLVIT, OV_OWLV2, OV_SIGLIP } OvFamily;

typedef struct {
    const char *name; /* "text_model" or "vision_model" */
    int width, layers, heads;
    int positions;
    OvAct act;
    float eps;
} OvTowerShape;

typedef struct {
    char *name; /* as the user gave it */
    char *folder;
    OvSafetensors *file;
    OvFamily family;
    OvTowerShape text, vision;
    int patch, grid; /* the image is grid x grid patches of patch x patch pixels */
    int joint_width; /* of the space that text and images share */
    /* The family and a digest of samples of every tensor, such as "owlvit:0123456789abcdef". It is the same
     * for a copy in another folder. */
    char *identity;
} OvCheckpoint;

/* `model` is as for ov_hub_folder(); NULL is the default model. The first opens any family but SigLIP. */
OV_CHECKED OvCheckpoint *ov_checkpoint_open(const char *model, GError **error);
OV_CHECKED OvCheckpoint *ov_checkpoint_open_siglip(const char *model, GError **error);
void ov_checkpoint_free(OvCheckpoint *checkpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvCheckpoint, ov_checkpoint_free)

/* By its name without the family's prefix; NULL if there is none. */
const OvStoredTensor *ov_checkpoint_tensor(const OvCheckpoint *checkpoint, const char *name_format, ...)
    G_GNUC_PRINTF(2, 3);

/* The name of the norm before the image's layers, which CLIP misspells. */
const char *ov_checkpoint_first_norm(const OvCheckpoint *checkpoint);

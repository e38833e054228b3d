/* Finding a pretrained model's files: in a folder, in Hugging Face's cache, or on the hub. */
#pragma once

#include "base/error.h"

#define OV_DEFAULT_PRETRAINED "google/owlvit-base-patch32"
#define OV_DEFAULT_SAM "facebook/sam2.1-hiera-tiny"
#define OV_DEFAULT_SIGLIP "google/siglip-base-patch16-224"

#define OV_HUB_CONFIG "config.json"
#define OV_HUB_MERGES "merges.txt"
#define OV_HUB_PIECES "tokenizer.json"
#define OV_HUB_WEIGHTS "model.safetensors"

/* The folder that holds the config, the weights and the file `tokenizer`, unless that is NULL. `model` is a
 * folder, or OWNER/NAME[@REVISION], whose files are fetched unless the cache has them. Honours HF_HUB_CACHE,
 * HF_HOME, HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE. It may run in many processes at once, and resumes a
 * download that an earlier one left. */
OV_CHECKED char *ov_hub_folder(const char *model, const char *tokenizer, GError **error);

/* CLIP's byte-pair tokenizer, which OWL-ViT and OWLv2 share. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct OvTokenizer OvTokenizer;

/* Every id follows from the merges, so vocab.json is not needed. */
OV_CHECKED OvTokenizer *ov_tokenizer_read(const char *merges_path, GError **error);
void ov_tokenizer_free(OvTokenizer *tokenizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvTokenizer, ov_tokenizer_free)

/* How many ids there are. The last two start and end a text. */
int ov_tokenizer_size(const OvTokenizer *tokenizer);

/* The ids (int32) of UTF-8 `text`, with the start and the end. */
GArray *ov_tokenize(const OvTokenizer *tokenizer, const char *text);

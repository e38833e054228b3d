/* SigLIP's unigram tokenizer. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct OvUnigram OvUnigram;

/* It ends a text, and pads it. */
enum { OV_UNIGRAM_END = 1 };

/* From a tokenizer.json. */
OV_CHECKED OvUnigram *ov_unigram_read(const char *path, GError **error);
void ov_unigram_free(OvUnigram *unigram);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvUnigram, ov_unigram_free)

/* How many ids there are. */
int ov_unigram_size(const OvUnigram *unigram);

/* The ids (int32) of UTF-8 `text`, with the end. As in the model's training, ASCII punctuation is deleted;
 * but "-", "_" and "/" part words, so that "x-ray" is not read as "xray". */
GArray *ov_unigram_tokenize(const OvUnigram *unigram, const char *text);

/* SAM 2's prompt encoder and mask decoder, for boxes. */
#pragma once

#include "models/pretrained/sam/hiera.h"

enum {
    OV_SAM_CANDIDATES = 4, /* masks for each prompt */
    OV_SAM_CELL_SIDE = 4,  /* logits along each side of a cell */
};

typedef struct OvSamDecoder OvSamDecoder;

/* Free it with g_free(). */
OvSamDecoder *ov_sam_decoder_new(OvSamWeights *weights);

/* An attention layer's view of the image. */
typedef struct {
    OvTensor *key_query, *value;
} OvSamProjections;

/* What all prompts on an image share. */
typedef struct {
    OvSamFeatures features;
    OvTensor *positions;
    OvSamProjections first; /* the first layer's, which no prompt has changed yet */
} OvSamImage;

OvSamImage ov_sam_decoder_prepare(const OvSamDecoder *decoder, OvTape *tape, OvSamFeatures features);

typedef struct {
    float box[4]; /* x0, y0, x1, y1, as shares of the image */
    /* The cells that take part in attention. The first n_masked get logits. */
    int n_cells, n_masked;
    int32_t cells[OV_SAM_CELLS];
    /* Filled once the tape has been synced. A cell's 16 logits are ordered as in OvSamFeatures. */
    float *logits; /* (n_masked, 16, OV_SAM_CANDIDATES) */
    float quality[OV_SAM_CANDIDATES];
} OvSamPrompt;

/* Decodes n prompts together. What one gets does not depend on the others. */
void ov_sam_decode(const OvSamDecoder *decoder, OvTape *tape, const OvSamImage *image, OvSamPrompt *prompts,
                   int n);

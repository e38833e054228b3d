/* Batches, made a few steps ahead. A batch depends on the seed and its step alone. */
#pragma once

#include "models/detector/detector.h"
#include "stages/train/dataset.h"

typedef struct {
    const OvPreset *preset;
    int scenes;
    size_t *scene;       /* (scenes), in the dataset */
    OvExample *examples; /* (scenes), augmented */
    void *inputs;        /* the preset's */
} OvBatch;

/* The scenes of one step, counted from 0, over all ranks. Each epoch has every scene once, in an order of its
 * own. */
size_t *ov_batch_draw(const OvDatasetCache *dataset, const OvTrainOptions *options, gint64 step);

/* This rank's share of them. */
OV_CHECKED OvBatch *ov_batch_new(const OvDatasetCache *dataset, const OvDetector *detector,
                                 const OvTrainOptions *options, gint64 step, GError **error);
void ov_batch_free(OvBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvBatch, ov_batch_free)

typedef struct OvLoader OvLoader;

/* Makes the batches of steps `first` to end - 1, holding one for each thread and one more. The threads work
 * in the `background`, or else they are OpenMP's, and make one batch each whenever the batches run out. */
OV_CHECKED OvLoader *ov_loader_new(const OvDatasetCache *dataset, const OvDetector *detector,
                                   const OvTrainOptions *options, gint64 first, gint64 end, int threads,
                                   gboolean background, GError **error);
void ov_loader_free(OvLoader *loader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvLoader, ov_loader_free)

/* Waits for the next step's batch, which the caller frees. */
OV_CHECKED OvBatch *ov_loader_next(OvLoader *loader, GError **error);

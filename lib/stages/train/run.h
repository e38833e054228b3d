/* A training run: all that one step needs, and the step itself. */
#pragma once

#include "nn/optimiser.h"
#include "stages/train/history.h"
#include "stages/train/loader.h"

typedef struct {
    const OvTrainOptions *options;
    OvScenes *scenes;
    OvClasses *classes; /* NULL for a class-agnostic detector */
    OvTargets *targets;
    OvPrototypes *prototypes; /* NULL without things */
    OvDatasetCache *dataset;
    OvDevice *device;
    OvDetector *detector;
    OvOptimiser *optimiser;
    OvTape *tape;
    OvOutputs outputs;
    OvLossOptions loss;
    float *emphasis;
    gint64 steps;
    guint64 digest; /* of all that decides the result, but for the hardware */

    /* What a checkpoint holds, with the parameters' buffers. */
    OvLossState loss_state;
    GArray *records;          /* an OvRecord for each step taken */
    OvValidation *validation; /* NULL for none */
} OvRun;

/* Completes `options`, which must outlive the run, reads every input and makes the untrained network. */
OV_CHECKED OvRun *ov_run_new(const char *scenes_path, OvTrainOptions *options, GError **error);
void ov_run_free(OvRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvRun, ov_run_free)

/* The buffer whose weights a model file gets. */
OvParamBuffer ov_run_model_buffer(const OvRun *run);

/* A loader for the steps that are left. */
OV_CHECKED OvLoader *ov_run_loader(const OvRun *run, GError **error);

/* The first half of a step: runs the network, waits, and leaves the loss's gradients in run->outputs. Returns
 * the assignment (see ov_loss_assign()). Outputs that are not finite are an error that names their scene. */
OV_CHECKED GPtrArray *ov_run_forward(OvRun *run, const OvBatch *batch, OvLossReport *report, GError **error);

/* The second half: queues the backward pass and the update, and adds the step's record. Its gradient norm is
 * known, and the batch may be freed, only once the device has next been waited for. */
void ov_run_update(OvRun *run, const OvLossReport *report);

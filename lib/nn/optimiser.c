#include "nn/optimiser.h"

#include "nn/internal.h"
#include "nn/muon.h"

struct OvOptimiser {
    OvParams *params;
    OvOptimiserOptions options;
    float *norm, *norm_on_host;
    OvMuon *muon; /* or NULL */
};

OvOptimiser *ov_optimiser_new(OvParams *params, OvOptimiserOptions options)
{
    OvOptimiser *optimiser = g_new(OvOptimiser, 1);
    OvDevice *device = params->device;
    size_t bytes = params->size * sizeof(float);

    g_assert(!params->buffer[OV_FIRST_MOMENTS] && params->size <= INT32_MAX);
    *optimiser = (OvOptimiser){params, options, ov_device_zeros(device, sizeof(float)),
                               device->host_alloc(device, sizeof(float)), NULL};
    if (optimiser->norm_on_host)
        *optimiser->norm_on_host = 0;
    else
        ov_device_out_of_memory(device);
    params->buffer[OV_FIRST_MOMENTS] = ov_device_zeros(device, bytes);
    params->buffer[OV_SECOND_MOMENTS] = ov_device_zeros(device, bytes);
    if (options.muon)
        optimiser->muon = ov_muon_new(params, options.beta1);
    if (options.average) {
        params->buffer[OV_AVERAGES] = ov_device_zeros(device, bytes);
        OV_RUN(device, each,
               &(OvEach){.op = OV_EACH_COPY,
                         .y = ov_matrix(params->buffer[OV_AVERAGES], (int)params->size, 1, OV_F32),
                         .x = {ov_matrix(params->buffer[OV_VALUES], (int)params->size, 1, OV_F32)}});
    }
    return optimiser;
}

void ov_optimiser_free(OvOptimiser *optimiser)
{
    if (!optimiser)
        return;

    OvDevice *device = optimiser->params->device;
    device->sync(device);
    ov_muon_free(optimiser->muon);
    if (optimiser->norm)
        device->free(device, optimiser->norm);
    if (optimiser->norm_on_host)
        device->host_free(device, optimiser->norm_on_host);
    g_free(optimiser);
}

void ov_optimiser_step(OvOptimiser *optimiser, int64_t step, float learning_rate, float average_decay)
{
    const OvParams *params = optimiser->params;
    const OvOptimiserOptions *options = &optimiser->options;
    OvAdamW op = {.values = params->buffer[OV_VALUES],
                  .gradients = params->buffer[OV_GRADIENTS],
                  .mean = params->buffer[OV_FIRST_MOMENTS],
                  .square = params->buffer[OV_SECOND_MOMENTS],
                  .shadow = params->shadow,
                  .average = params->buffer[OV_AVERAGES],
                  .length = optimiser->norm,
                  .count = (int64_t)params->size,
                  .decayed = (int64_t)(options->spare_vectors ? params->matrices : params->size),
                  .given = (int64_t)(options->muon ? params->hidden : 0),
                  .rate = learning_rate,
                  .beta1 = options->beta1,
                  .beta2 = options->beta2,
                  .epsilon = options->eps,
                  .decay = options->weight_decay,
                  .clip = options->clip,
                  .average_rate = 1 - average_decay,
                  .correction1 = (float)(1 - pow(options->beta1, (double)step)),
                  .correction2 = (float)(1 - pow(options->beta2, (double)step))};

    g_assert(step >= 1 && options->eps > 0);
    ov_params_forget_packed(optimiser->params);
    if (optimiser->muon)
        ov_muon_steps(optimiser->muon);
    OV_RUN(params->device, adamw, &op);
    OV_RUN(params->device, download, optimiser->norm_on_host, optimiser->norm, sizeof(float));
}

float ov_optimiser_gradient_norm(const OvOptimiser *optimiser)
{
    return optimiser->norm_on_host ? *optimiser->norm_on_host : NAN;
}

/* A model's named parameters, which lie in one flat float32 buffer. Declare them all, place them on a device,
 * then fill them by ov_params_init() or ov_params_write(). */
#pragma once

#include "nn/device.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct OvParams OvParams;

/* How a parameter starts, from one number `a`. */
typedef struct {
    enum { OV_INIT_CONSTANT, OV_INIT_UNIFORM, OV_INIT_NORMAL } law; /* a; within +-a; deviation a */
    float a;
} OvInit;

/* A matrix. A bias or a norm's gain is one row. A product's weights are out x in, as in PyTorch; a
 * convolution's, transposed or not, are out x (taps x in). */
typedef struct {
    char *name;
    int rows, cols;
    size_t offset; /* in floats, in each flat buffer, once all are declared; the gaps hold zeros */
    OvInit init;
    OvParams *owner;
    void *packed; /* a convolution's weights in the device's own form, while inference uses them unchanged */
} OvParam;

/* The flat buffers, all laid out alike. */
typedef enum {
    OV_VALUES,
    OV_GRADIENTS,
    OV_FIRST_MOMENTS, /* this and the next two are made by ov_optimiser_new() */
    OV_SECOND_MOMENTS,
    OV_AVERAGES,
    OV_PARAM_BUFFERS
} OvParamBuffer;

OvParams *ov_params_new(void);
void ov_params_free(OvParams *params); /* before the device */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvParams, ov_params_free)

/* Declares a parameter, under a name that no other has. */
const OvParam *ov_params_add(OvParams *params, int rows, int cols, OvInit init, const char *name_format, ...)
    G_GNUC_PRINTF(5, 6);

/* Marks the matrices declared so far as hidden layers, for Muon (nn/optimiser.h). */
void ov_params_mark_hidden(OvParams *params);

int ov_params_count(const OvParams *params);
const OvParam *ov_params_at(const OvParams *params, int index);
const OvParam *ov_params_find(const OvParams *params, const char *name); /* or NULL */

/* The length of a flat buffer, in floats. */
size_t ov_params_size(const OvParams *params);

/* Ends the declarations and makes the values, all zero, on the device; if `trainable`, the gradients too. */
void ov_params_place(OvParams *params, OvDevice *device, bool trainable);

/* Draws the values, on the host: they depend on the seed and each parameter's name alone. */
void ov_params_init(OvParams *params, uint64_t seed);

/* Copy a whole flat buffer from or to the host, and wait for that. */
void ov_params_write(OvParams *params, OvParamBuffer buffer, const float *flat);
G_GNUC_WARN_UNUSED_RESULT
bool ov_params_read(const OvParams *params, OvParamBuffer buffer, float *flat, GError **error);

/* A flat buffer where it lies, in the device's memory; NULL if that has run out. Not for changing the values.
 */
float *ov_params_on_device(const OvParams *params, OvParamBuffer buffer);

/* The usual layers. Members that a layer lacks are NULL. */
typedef struct {
    const OvParam *weight, *bias;
} OvLayer;

/* NAME.weight (out x in) and NAME.bias, uniform within +-1/sqrt(in) as in PyTorch. For a convolution, `in` is
 * taps x channels. */
OvLayer ov_params_add_linear(OvParams *params, int out, int in, bool bias, const char *name_format, ...)
    G_GNUC_PRINTF(5, 6);

/* NAME.weight, ones, and NAME.bias, zeros. */
OvLayer ov_params_add_norm(OvParams *params, int channels, const char *name_format, ...) G_GNUC_PRINTF(3, 4);

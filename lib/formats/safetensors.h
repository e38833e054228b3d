/* Hugging Face's safetensors files, mapped into memory. Any thread may read one. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* A tensor of floats as a matrix: its first size by the product of the others. A vector or a scalar is one
 * row. */
typedef struct {
    int rows, cols;
    enum { OV_STORED_F32, OV_STORED_F16, OV_STORED_BF16 } type;
    const uint8_t *bytes; /* not aligned */
    size_t size;
} OvStoredTensor;

typedef struct OvSafetensors OvSafetensors;

/* Checks every tensor's place, so nothing can fail later. Tensors of other types are passed over. */
OV_CHECKED OvSafetensors *ov_safetensors_open(const char *path, GError **error);
void ov_safetensors_free(OvSafetensors *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvSafetensors, ov_safetensors_free)

/* NULL if there is none. */
const OvStoredTensor *ov_safetensors_find(const OvSafetensors *file, const char *name);

/* Copies rows first to first + rows - 1 as float32. */
void ov_stored_rows(float *values, const OvStoredTensor *tensor, int first, int rows);

/* Copies all of it, and gives its pages back to the system. */
void ov_stored_take(float *values, const OvStoredTensor *tensor);

/* The CPU as a device. Its matrices are always float32, and its ops have run when they return. */
#pragma once

#include "nn/device.h"

#include <glib.h>

typedef enum { OV_ISA_PORTABLE, OV_ISA_AVX2, OV_ISA_AVX512, OV_ISAS } OvIsa;

/* What products round their operands to. int16 concerns convolutions alone. */
typedef enum { OV_FLOAT32, OV_BFLOAT16, OV_INT16 } OvPrecision;

/* Memory that grows to the largest size asked of it. */
typedef struct {
    void *data;
    size_t bytes;
} OvCpuBuffer;

/* The tasks that are left of a thread's share. Each has a cache line to itself. */
typedef struct {
    _Alignas(64) _Atomic int next;
    int end;
} OvCpuShare;

typedef struct {
    OvDevice table;
    int threads;
    bool has_bf16_dot;  /* without it, bfloat16 products are emulated */
    bool has_vnni;      /* at the width of the vectors in use */
    OvCpuBuffer *local; /* one for each thread */
    OvCpuShare *shares; /* likewise */
    OvCpuBuffer weights, inputs, links, partials, left_scales, right_scales, tiles;
} OvCpu;

/* The environment's variable that names the widest instructions to use. */
#define OV_ISA_VARIABLE "OV3D_CPU"
extern const char *const OV_ISA_NAMES[OV_ISAS + 1];

/* The widest that this CPU has and that variable allows. */
OvIsa ov_cpu_best_isa(void);

/* The fastest precision with those instructions on this CPU. */
OvPrecision ov_cpu_best_precision(OvIsa isa);

/* `isa` is the best, or one below it. */
OvDevice *ov_cpu_open(OvIsa isa, int threads, OvPrecision precision);

/* ---- For the ops ---- */

/* What the buffer held is lost. */
void *ov_cpu_reserve(OvCpuBuffer *buffer, size_t bytes);

/* Runs tasks 0 to count - 1 in any order, each with `local_bytes` of scratch memory. No result may depend on
 * the number of threads, so a sum is always cut into the same tasks. */
typedef void OvCpuTask(const void *job, int task, void *local);
void ov_cpu_run(OvCpu *cpu, OvCpuTask *run, const void *job, int count, size_t local_bytes);

/* Each build of the ops has one of these. */
void ov_cpu_fill_portable(OvDevice *table);
void ov_cpu_fill_avx2(OvDevice *table);
void ov_cpu_fill_avx512(OvDevice *table);

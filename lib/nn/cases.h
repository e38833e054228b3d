/* One table of op cases. It drives the check of a GPU against the CPU, and the tests against finite
 * differences and PyTorch. Every run starts its tensors as NaNs and guards their ends, so it also finds a
 * read of what was never written and a write past the end. */
#pragma once

#include "nn/ops.h"

typedef enum {
    OV_CASE_LINEAR,
    OV_CASE_FROZEN,
    OV_CASE_DOT_ROWS,
    OV_CASE_CONV,
    OV_CASE_SCENE_NORM,
    OV_CASE_LAYER_NORM,
    OV_CASE_UNIT_ROWS,
    OV_CASE_ATTENTION,
    OV_CASE_SAMPLE,
    OV_CASE_SINE_CODE,
    OV_CASE_ADD,
    OV_CASE_MUL,
    OV_CASE_ACTIVATE,
    OV_CASE_DROPOUT,
    OV_CASE_GATHER,
    OV_CASE_REARRANGE,
    OV_CASE_ADAMW,
    OV_CASE_CROSS_ATTENTION,
    OV_CASE_MAX,
    OV_CASE_OPS
} OvCaseOp;

/* Where a convolution's outputs lie. With OV_TO_CHILDREN it is transposed. */
typedef enum { OV_TO_SAME, OV_TO_PARENTS, OV_TO_REACHED, OV_TO_CHILDREN, OV_TO_GRID } OvCaseOutputs;

typedef struct {
    const char *name;
    OvCaseOp op;
    int rows, in, out; /* the input is rows x in; `out` is the columns of the result, or the rows of a gather
                          or of the keys */
    OvAct act;
    bool residual, f32, muon;
    bool one_row, one_col; /* of the second operand */
    OvCaseOutputs to;
    OvWindow window;
    int32_t size[3]; /* of a grid, which there are two scenes of */
    OvAttentionOptions attention;
    bool inference; /* on a tape that records nothing */
    bool quick;     /* one of the few that run whenever a GPU is opened */
} OvCase;

extern const OvCase ov_cases[];
extern const size_t ov_case_count;

/* A case on a device. Its inputs are parameters, drawn alike for every device, and exact in bfloat16. */
typedef struct {
    const OvCase *c;
    OvDevice *device;
    OvParams *params;
    float *values, *gradients; /* flat; a test may change the values between runs */
    int rows, cols;
    float *output, *seed; /* the result, and the gradient that it is given */

    /* What else some ops take. */
    OvSites *sites, *out_sites;
    OvNeighbours *neighbours;
    int32_t offsets[5], *index;
    int scenes;
} OvTrial;

OvTrial *ov_trial_new(const OvCase *c, OvDevice *device);
void ov_trial_free(OvTrial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvTrial, ov_trial_free)

/* Sets the output and, if there are any, the gradients. The op runs twice, so that it must both write
 * gradients and add to them: they come to twice those of sum(output x seed). */
G_GNUC_WARN_UNUSED_RESULT bool ov_trial_run(OvTrial *trial, GError **error);

bool ov_case_has_gradients(const OvCase *c);

/* The worst error among two trials' outputs and gradients, relative to the element's size and the typical
 * one's. Infinite if anything is not finite. */
double ov_trial_difference(const OvTrial *trial, const OvTrial *reference);

/* Fails, naming the case, if `device` and `cpu` (in float32) differ by more than rounding. */
G_GNUC_WARN_UNUSED_RESULT
bool ov_case_check(const OvCase *c, OvDevice *device, OvDevice *cpu, double *difference, GError **error);

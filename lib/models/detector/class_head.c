#include "models/detector/class_head.h"

#include "nn/ops.h"

#include <math.h>

/* The scale and the bias are learnt as offsets from these, so that weight decay pulls them to these and not
 * to 0. */
static const float START_SCALE = 20, START_BIAS = -4.6F;
/* f starts this far along the last axis, which no name has, so that every cosine starts near 0. */
static const float NONE_OFFSET = 4;
static const float WEIGHT_DEVIATION = 0.01F, NORM_EPS = 1e-6F;
/* A vector with less than this outside the span of those before it adds no axis. */
static const double DEPENDENT = 1e-3;

enum { AXES_MULTIPLE = 8 };

typedef struct {
    int names, axes;
    float *texts; /* (names, axes) */
    float *none;  /* (axes) */
    OvLayer projection;
    const OvParam *scale, *bias;
} Level;

struct OvClassHead {
    Level levels[OV_LEVELS];
    gboolean bare_cosine, owns_texts;
};

static double dot(const double *a, const float *b, size_t n)
{
    double sum = 0;

    for (size_t i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Gram-Schmidt: fills rows of `basis` (at most `width`, zeroed) and returns how many. */
static int span_basis(double *basis, const OvClassLevel *level, size_t width)
{
    size_t rank = 0;

    for (size_t j = 0; j < (size_t)level->n && rank < width; j++) {
        double *axis = basis + rank * width, length = 0;

        for (size_t i = 0; i < width; i++)
            axis[i] = level->vectors[j * width + i];
        for (size_t k = 0; k < rank; k++) {
            const double along = dot(basis + k * width, level->vectors + j * width, width);

            for (size_t i = 0; i < width; i++)
                axis[i] -= along * basis[k * width + i];
        }
        for (size_t i = 0; i < width; i++)
            length += axis[i] * axis[i];
        length = sqrt(length);
        if (length < DEPENDENT)
            continue;
        for (size_t i = 0; i < width; i++)
            axis[i] /= length;
        rank++;
    }
    return (int)rank;
}

static Level level_new(const OvClassLevel *trained, const OvClassLevel *asked, size_t width)
{
    const size_t most = MIN((size_t)trained->n, width), axes = (most / AXES_MULTIPLE + 1) * AXES_MULTIPLE;
    g_autofree double *basis = g_new0(double, most *width);
    const size_t rank = (size_t)span_basis(basis, trained, width);
    const Level level = {.names = asked->n,
                         .axes = (int)axes,
                         .texts = g_new0(float, (size_t)asked->n *axes),
                         .none = g_new0(float, axes)};

    for (size_t j = 0; j < (size_t)asked->n; j++)
        for (size_t k = 0; k < rank; k++)
            level.texts[j * axes + k] = (float)dot(basis + k * width, asked->vectors + j * width, width);
    level.none[axes - 1] = NONE_OFFSET;
    return level;
}

OvClassHead *ov_class_head_names(const OvClassLevel trained[OV_LEVELS], const OvClassLevel *asked,
                                 int text_width, gboolean bare_cosine)
{
    OvClassHead *names = g_new0(OvClassHead, 1);

    names->bare_cosine = bare_cosine;
    names->owns_texts = TRUE;
    for (int l = 0; l < OV_LEVELS; l++)
        if (trained[l].n > 0)
            names->levels[l] = level_new(&trained[l], l == OV_LEVEL_CLASS && asked ? asked : &trained[l],
                                         (size_t)text_width);
    return names;
}

OvClassHead *ov_class_head_new(const OvClassHead *names, OvParams *params, const char *name, int features)
{
    static const char *const level_names[OV_LEVELS] = {"class", "mid", "top"};
    const OvInit zero = {OV_INIT_CONSTANT, 0}, small = {OV_INIT_NORMAL, WEIGHT_DEVIATION};
    OvClassHead *head = g_memdup2(names, sizeof *names);

    head->owns_texts = FALSE;
    for (int l = 0; l < OV_LEVELS; l++) {
        Level *level = &head->levels[l];

        if (level->names == 0)
            continue;
        level->projection.weight =
            ov_params_add(params, level->axes, features, small, "%s.%s.weight", name, level_names[l]);
        level->projection.bias =
            ov_params_add(params, 1, level->axes, zero, "%s.%s.bias", name, level_names[l]);
        if (!head->bare_cosine) {
            level->scale = ov_params_add(params, 1, 1, zero, "%s.%s.scale", name, level_names[l]);
            level->bias = ov_params_add(params, 1, 1, zero, "%s.%s.shift", name, level_names[l]);
        }
    }
    return head;
}

static OvTensor *offset_param(OvTape *tape, const OvParam *param, const float *start)
{
    return ov_add(tape, ov_param(tape, param), ov_input_f32(tape, start, 1, 1));
}

static OvTensor *level_logits(const Level *level, OvTape *tape, OvTensor *features)
{
    OvTensor *f = ov_linear(tape, features, level->projection, (OvLinearOptions){.f32 = true});
    OvTensor *texts = ov_input_f32(tape, level->texts, level->names, level->axes);

    f = ov_unit_rows(tape, ov_add(tape, f, ov_input_f32(tape, level->none, 1, level->axes)), NORM_EPS);
    if (!level->scale)
        return ov_dot_rows(tape, f, texts);
    texts = ov_mul(tape, texts, offset_param(tape, level->scale, &START_SCALE));
    return ov_add(tape, ov_dot_rows(tape, f, texts), offset_param(tape, level->bias, &START_BIAS));
}

void ov_class_head_forward(const OvClassHead *head, OvTape *tape, OvTensor *features, gboolean training,
                           OvTensor *logits[OV_LEVELS])
{
    for (int l = 0; l < OV_LEVELS; l++)
        if (head->levels[l].names > 0 && (training || l == OV_LEVEL_CLASS))
            logits[l] = level_logits(&head->levels[l], tape, features);
}

const float *ov_class_head_texts(const OvClassHead *head, OvLevel level, int *names, int *axes)
{
    *names = head->levels[level].names;
    *axes = head->levels[level].axes;
    return head->levels[level].texts;
}

void ov_class_head_free(OvClassHead *head)
{
    for (int l = 0; head && head->owns_texts && l < OV_LEVELS; l++) {
        g_free(head->levels[l].texts);
        g_free(head->levels[l].none);
    }
    g_free(head);
}

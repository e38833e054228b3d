#include "models/uni3detr/matching.h"

#include "geom/assign.h"
#include "geom/iou.h"
#include "geom/nms.h"

#include <math.h>

#define COST_CLASS 2.0F
#define COST_CODE 0.25F
#define COST_IOU 1.2F
#define FOCAL_ALPHA 0.25F
#define WEIGHT_IOU_XY 1.2F
#define WEIGHT_IOU_Z 1.0F
#define WEIGHT_IOU_PREDICT 1.2F
#define LOG_SIZE_LIMIT 8.0F /* keeps a diverging prediction's volume finite */
#define SIZE_FLOOR 1e-5F

enum { FORMS = 4, BEST_PAIRS = 1000 };

static float size_of(const float *code, int axis)
{
    return expf(CLAMP(code[OV_UNI_LOG_SIZE + axis], -LOG_SIZE_LIMIT, LOG_SIZE_LIMIT));
}

/* In the window's coordinates. */
static OvBox box_of(const OvUniShape *shape, const float *code)
{
    const float yaw = shape->axis_aligned ? 0 : atan2f(code[OV_UNI_SIN], code[OV_UNI_COS]);
    return (OvBox){code[0], code[1], code[2], size_of(code, 0), size_of(code, 1), size_of(code, 2), yaw};
}

/* A box's four equivalent codes, 90 degrees apart. Any of them is a valid target, since a pseudo-label has no
 * known front. */
static void codes_of(float codes[FORMS][OV_UNI_CODE], const OvBox *box, const float low[3])
{
    const float sides[2] = {logf(box->l + SIZE_FLOOR), logf(box->w + SIZE_FLOOR)};
    float sine = sinf(box->yaw), cosine = cosf(box->yaw);
    for (int k = 0; k < FORMS; k++) {
        const float code[OV_UNI_CODE] = {box->x - low[0],
                                         box->y - low[1],
                                         box->z - low[2],
                                         sides[k % 2],
                                         sides[1 - k % 2],
                                         logf(box->h + SIZE_FLOOR),
                                         sine,
                                         cosine};
        memcpy(codes[k], code, sizeof code);
        sine = cosine, cosine = -code[OV_UNI_SIN];
    }
}

static int nearest_form(const float *code, float codes[FORMS][OV_UNI_CODE], int forms, float *distance)
{
    int nearest = 0;
    *distance = INFINITY;
    for (int k = 0; k < forms; k++) {
        float sum = 0;
        for (int i = 0; i < OV_UNI_CODE; i++)
            sum += fabsf(code[i] - codes[k][i]);
        if (sum < *distance)
            *distance = sum, nearest = k;
    }
    return nearest;
}

/* A box with its yaw rounded to a multiple of 90 degrees, for the decoupled IoU (iou_xy and iou_z). */
typedef struct {
    float low[3], high[3];
    int side[3]; /* which of the code's sizes lies along each axis */
} Snapped;

static Snapped snap(const OvUniShape *shape, const float *code)
{
    const int across = !shape->axis_aligned && fabsf(code[OV_UNI_SIN]) > fabsf(code[OV_UNI_COS]);
    Snapped box = {.side = {across, 1 - across, 2}};
    for (int a = 0; a < 3; a++) {
        const float half = size_of(code, box.side[a]) / 2;
        box.low[a] = code[a] - half;
        box.high[a] = code[a] + half;
    }
    return box;
}

static float extent(const Snapped *box, int axis)
{
    return box->high[axis] - box->low[axis];
}

static float overlap(const Snapped *a, const Snapped *b, int axis)
{
    return MAX(0, MIN(a->high[axis], b->high[axis]) - MAX(a->low[axis], b->low[axis]));
}

static float union_xy(const Snapped *a, const Snapped *b)
{
    const float both = extent(a, 0) * extent(a, 1) + extent(b, 0) * extent(b, 1);
    return both - overlap(a, b, 0) * overlap(a, b, 1);
}

static float span_z(const Snapped *a, const Snapped *b)
{
    return MAX(a->high[2], b->high[2]) - MIN(a->low[2], b->low[2]);
}

static float iou_xy(const Snapped *a, const Snapped *b)
{
    return overlap(a, b, 0) * overlap(a, b, 1) / union_xy(a, b);
}

static float iou_z(const Snapped *a, const Snapped *b)
{
    return overlap(a, b, 2) / span_z(a, b);
}

static float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

/* -ln(1 - sigmoid(x)). */
static float softplus(float x)
{
    return MAX(x, 0) + log1pf(expf(-fabsf(x)));
}

/* The matching cost of a class: its focal loss as a positive, minus its focal loss as a negative. */
static float focal_cost(float logit)
{
    const float p = sigmoid(logit), as_negative = softplus(logit), as_positive = as_negative - logit;
    return FOCAL_ALPHA * (1 - p) * (1 - p) * as_positive - (1 - FOCAL_ALPHA) * p * p * as_negative;
}

typedef struct {
    int object, label;
    float codes[FORMS][OV_UNI_CODE];
    Snapped snapped;
} Target;

static int find_targets(Target *targets, const OvUniShape *shape, const OvUniWindow *window,
                        const OvExample *example)
{
    int count = 0;
    for (int i = 0; i < example->n_objects; i++) {
        const OvBox *box = &example->objects[i].box;
        if (!ov_uni_window_holds(window, shape->range, (float[]){box->x, box->y, box->z}))
            continue;
        Target *target = &targets[count++];
        target->object = i;
        target->label = example->objects[i].label;
        codes_of(target->codes, box, window->low);
        target->snapped = snap(shape, target->codes[0]);
    }
    return count;
}

void ov_uni_assign(const OvUniShape *shape, const OvUniWindow *window, const OvExample *example,
                   const OvRows *values, GArray *matches)
{
    g_autofree Target *targets = g_new(Target, (size_t)example->n_objects);
    const int n = find_targets(targets, shape, window, example), queries = shape->queries;
    const int forms = shape->axis_aligned ? 1 : FORMS;
    g_autofree double *cost = g_new(double, (size_t)n *(size_t)queries);
    g_autofree int32_t *query_of = g_new(int32_t, (size_t)n);

    for (int first = 0; n > 0 && first < values->rows; first += queries) {
        for (int q = 0; q < queries; q++) {
            const ptrdiff_t row = first + q;
            const float *code = values->code + row * OV_UNI_CODE;
            const float *logits = values->logits[OV_LEVEL_CLASS] + row * values->names[OV_LEVEL_CLASS];
            const Snapped box = snap(shape, code);
            for (int t = 0; t < n; t++) {
                float distance;
                nearest_form(code, targets[t].codes, forms, &distance);
                cost[(ptrdiff_t)t * queries + q] = COST_CLASS * focal_cost(logits[targets[t].label]) +
                                                   COST_CODE * distance +
                                                   COST_IOU * (1 - iou_xy(&box, &targets[t].snapped));
            }
        }
        if (!ov_assign(cost, (size_t)n, (size_t)queries, query_of))
            continue; /* a cost overflowed; the loss will then be reported as not finite */
        for (int t = 0; t < n; t++) {
            if (query_of[t] == OV_UNASSIGNED)
                continue;
            OvMatch match = {.row = first + query_of[t], .object = targets[t].object};
            const float *code = values->code + (ptrdiff_t)match.row * OV_UNI_CODE;
            float distance;
            memcpy(match.code, targets[t].codes[nearest_form(code, targets[t].codes, forms, &distance)],
                   sizeof targets[t].codes[0]);
            const Snapped box = snap(shape, code), target = snap(shape, match.code);
            match.quality = (iou_xy(&box, &target) + iou_z(&box, &target)) / 2;
            g_array_append_val(matches, match);
        }
    }
}

/* Adds to a code's gradient, given the loss's derivatives by iou_xy() and iou_z(). */
static void iou_backward(float *d_code, const float *code, const Snapped *box, const Snapped *target,
                         float d_xy, float d_z)
{
    const float whole = union_xy(box, target), xy = iou_xy(box, target), span = span_z(box, target);
    for (int a = 0; a < 3; a++) {
        /* Derivatives by the overlap on this axis, and by a face moving outwards, where that face is inside
         * or outside the target's. */
        const float d_overlap = a < 2 ? d_xy * (1 + xy) / whole * overlap(box, target, 1 - a) : d_z / span;
        const float d_area = a < 2 ? -d_xy * xy / whole * extent(box, 1 - a) : 0;
        const float d_inside = d_area + (overlap(box, target, a) > 0 ? d_overlap : 0);
        const float d_outside = a < 2 ? d_area : -d_z * iou_z(box, target) / span;
        const float d_high = box->high[a] < target->high[a] ? d_inside : d_outside;
        const float d_low = box->low[a] > target->low[a] ? d_inside : d_outside;

        const int size = OV_UNI_LOG_SIZE + box->side[a];
        d_code[a] += d_high - d_low;
        if (fabsf(code[size]) < LOG_SIZE_LIMIT)
            d_code[size] += (d_high + d_low) * extent(box, a) / 2;
    }
}

void ov_uni_own_loss(const OvUniShape *shape, const OvExample *example, const OvRows *values,
                     const GArray *matches, float scale, OvRows *gradients, double terms[OV_TERMS])
{
    for (guint i = 0; i < matches->len; i++) {
        const OvMatch *match = &g_array_index(matches, OvMatch, i);
        const float weight = scale * example->objects[match->object].weight;
        const ptrdiff_t at = (ptrdiff_t)match->row * OV_UNI_CODE;
        const float *code = values->code + at;

        const Snapped box = snap(shape, code), target = snap(shape, match->code);
        terms[OV_TERM_IOU] += weight * (WEIGHT_IOU_XY * (1 - iou_xy(&box, &target)) +
                                        WEIGHT_IOU_Z * (1 - iou_z(&box, &target)));
        iou_backward(gradients->code + at, code, &box, &target, match->d_quality / 2 - weight * WEIGHT_IOU_XY,
                     match->d_quality / 2 - weight * WEIGHT_IOU_Z);

        const OvBox predicted = box_of(shape, code), truth = box_of(shape, match->code);
        const float iou = (float)ov_box_iou(&predicted, &truth), logit = values->extra[match->row];
        terms[OV_TERM_IOU_PREDICT] += weight * WEIGHT_IOU_PREDICT * (softplus(logit) - iou * logit);
        gradients->extra[match->row] += weight * WEIGHT_IOU_PREDICT * (sigmoid(logit) - iou);
    }
}

static gboolean is_owned(const OvUniWindow *window, const float *code)
{
    const float x = code[0] + window->low[0], y = code[1] + window->low[1];
    return x >= window->own_low[0] && x <= window->own_high[0] && y >= window->own_low[1] &&
           y <= window->own_high[1];
}

static void decode_window(const OvUniShape *shape, const OvUniWindow *window, const OvRows *values, int first,
                          int rows, float min_score, GArray *found)
{
    const int names = values->names[OV_LEVEL_CLASS];
    const float least_logit = logf(min_score / (1 - min_score));
    g_autofree float *logits = g_new(float, (size_t)rows *(size_t)names);
    g_autofree int32_t *pairs = g_new(int32_t, (size_t)rows * (size_t)names);
    size_t n = 0;
    for (int row = first; row < first + rows; row++) {
        if (!is_owned(window, values->code + (ptrdiff_t)row * OV_UNI_CODE))
            continue;
        for (int label = 0; label < names; label++) {
            logits[n] = values->logits[OV_LEVEL_CLASS][(ptrdiff_t)row * names + label];
            pairs[n] = (row - first) * names + label;
            if (logits[n] >= least_logit)
                n++;
        }
    }

    g_autofree int32_t *order = g_new(int32_t, n);
    ov_rank_scores(logits, n, order);
    for (size_t k = 0; k < MIN(n, BEST_PAIRS); k++) {
        const ptrdiff_t row = first + pairs[order[k]] / names;
        OvFound best = {.box = box_of(shape, values->code + row * OV_UNI_CODE),
                        .score = sigmoid(logits[order[k]]),
                        .label = pairs[order[k]] % names};
        best.box.x += window->low[0];
        best.box.y += window->low[1];
        best.box.z += window->low[2];
        g_array_append_val(found, best);
    }
}

void ov_uni_decode(const OvUniShape *shape, const OvUniInputs *inputs, const OvRows *values, float min_score,
                   GArray *found)
{
    const int rows = inputs->rows_per_window;
    for (int first = 0; first < values->rows; first += rows) {
        const int row = values->first_row + first;
        if (inputs->has_points[row / rows])
            decode_window(shape, ov_uni_window_of(inputs, row), values, first, rows, min_score, found);
    }
}

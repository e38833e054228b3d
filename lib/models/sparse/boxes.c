/* The `sparse` preset's boxes: the box code, target assignment, the overlap loss and decoding. */
#include "geom/iou.h"
#include "geom/nms.h"
#include "models/sparse/sparse.h"

#include <math.h>

enum { SITES_PER_OBJECT = 12 };

static const float OFFSET_UNIT = 0.5F; /* metres */
static const float YAW_RADIUS = 0.5F;
static const float SIZE_MIN = 0.02F, LOG_SIZE_MAX = 4;
/* The soft class target is QUALITY_MIN + (1 - QUALITY_MIN) IoU, so scores also reflect localisation. */
static const float QUALITY_MIN = 0.4F;

void ov_sparse_encode(float code[OV_SPARSE_CODE], const OvBox *box, const float site[3])
{
    const float log_l = logf(MAX(box->l, SIZE_MIN)), log_w = logf(MAX(box->w, SIZE_MIN));

    code[0] = (box->x - site[0]) / OFFSET_UNIT;
    code[1] = (box->y - site[1]) / OFFSET_UNIT;
    code[2] = (box->z - site[2]) / OFFSET_UNIT;
    code[3] = log_l + log_w;
    code[4] = logf(MAX(box->h, SIZE_MIN));
    code[5] = (log_l - log_w) * cosf(2 * box->yaw);
    code[6] = (log_l - log_w) * sinf(2 * box->yaw);
    code[7] = YAW_RADIUS * cosf(4 * box->yaw);
    code[8] = YAW_RADIUS * sinf(4 * box->yaw);
}

static float size_from_log(float log_size)
{
    return expf(CLAMP(log_size, -LOG_SIZE_MAX, LOG_SIZE_MAX));
}

OvBox ov_sparse_box(const float code[OV_SPARSE_CODE], const float site[3], gboolean axis_aligned)
{
    /* (code[5] + i code[6])^2 = ln(l / w)^2 e^(4 i yaw). Added to code[7] + i code[8], it gives a second
     * estimate of 4 yaw, which counts for more the longer the box is.
     */
    const float cos4 = code[7] + code[5] * code[5] - code[6] * code[6],
                sin4 = code[8] + 2 * code[5] * code[6];
    const float yaw = axis_aligned ? 0 : atan2f(sin4, cos4) / 4;
    const float log_aspect = code[5] * cosf(2 * yaw) + code[6] * sinf(2 * yaw);

    return (OvBox){site[0] + code[0] * OFFSET_UNIT,
                   site[1] + code[1] * OFFSET_UNIT,
                   site[2] + code[2] * OFFSET_UNIT,
                   size_from_log((code[3] + log_aspect) / 2),
                   size_from_log((code[3] - log_aspect) / 2),
                   size_from_log(code[4]),
                   yaw};
}

static const float *anchor_of(const OvSparseInputs *inputs, const OvRows *rows, int row)
{
    return inputs->anchors[rows->first_row + row];
}

typedef struct {
    int count;
    int row[SITES_PER_OBJECT];
    float distance[SITES_PER_OBJECT];
} Nearest;

static void offer(Nearest *nearest, int row, float distance)
{
    int at = nearest->count;

    if (at < SITES_PER_OBJECT)
        nearest->count++;
    else if (distance >= nearest->distance[--at])
        return;
    for (; at > 0 && nearest->distance[at - 1] > distance; at--) {
        nearest->row[at] = nearest->row[at - 1];
        nearest->distance[at] = nearest->distance[at - 1];
    }
    nearest->row[at] = row;
    nearest->distance[at] = distance;
}

/* Of the unassigned sites whose cells overlap the box, those nearest its centre, in units of its size. */
static Nearest central_sites(const OvBox *box, const OvSparseInputs *inputs, const OvRows *rows,
                             const guint8 *taken)
{
    const float c = cosf(box->yaw), s = sinf(box->yaw), cell = inputs->head_cell;
    const float per_l = 2 / (box->l + cell), per_w = 2 / (box->w + cell), per_h = 2 / (box->h + cell);
    Nearest nearest = {0};

    for (int row = 0; row < rows->rows; row++) {
        const float *site = anchor_of(inputs, rows, row);
        const float dx = site[0] - box->x, dy = site[1] - box->y;
        const float u = (c * dx + s * dy) * per_l, v = (c * dy - s * dx) * per_w,
                    w = (site[2] - box->z) * per_h;

        if (MAX(MAX(u * u, v * v), w * w) <= 1 && !taken[row])
            offer(&nearest, row, u * u + v * v + w * w);
    }
    return nearest;
}

void ov_sparse_assign(const void *net G_GNUC_UNUSED, const void *batch, int scene G_GNUC_UNUSED,
                      int layer G_GNUC_UNUSED, const OvExample *example, const OvRows *values,
                      GArray *matches)
{
    const OvSparseInputs *inputs = batch;
    const size_t objects = (size_t)example->n_objects;
    g_autofree guint8 *taken = g_new0(guint8, (size_t)values->rows);
    g_autofree float *priority = g_new(float, objects);
    g_autofree int32_t *order = g_new(int32_t, objects);

    /* Targets with a higher weight are assigned first. Ties go to the smaller box, which has fewer candidate
     * sites.
     */
    for (size_t i = 0; i < objects; i++)
        priority[i] =
            example->objects[i].weight - 1e-3F * (float)log1p(ov_box_volume(&example->objects[i].box));
    ov_rank_scores(priority, objects, order);
    for (size_t i = 0; i < objects; i++) {
        const OvBox *box = &example->objects[order[i]].box;
        const Nearest nearest = central_sites(box, inputs, values, taken);

        for (int k = 0; k < nearest.count; k++) {
            OvMatch match = {.row = nearest.row[k], .object = order[i]};
            const float *site = anchor_of(inputs, values, match.row);

            ov_sparse_encode(match.code, box, site);

            const OvBox predicted =
                ov_sparse_box(values->code + (size_t)match.row * OV_SPARSE_CODE, site, inputs->axis_aligned);

            match.quality = QUALITY_MIN + (1 - QUALITY_MIN) * (float)ov_box_iou(&predicted, box);
            taken[match.row] = TRUE;
            g_array_append_val(matches, match);
        }
    }
}

typedef struct {
    float value, d_offset, d_log_size;
} AxisLoss;

/* 1 - the generalised IoU of two intervals, whose centres are `offset` apart. */
static AxisLoss axis_loss(float offset, float log_size, float target_size)
{
    const float half = size_from_log(log_size) / 2, high = offset + half, low = offset - half;
    const float end = MAX(target_size, SIZE_MIN) / 2;
    const float shared = MIN(high, end) - MAX(low, -end), hull = MAX(high, end) - MIN(low, -end);
    const float d_high = (high < end ? -1 : shared / hull) / hull;
    const float d_low = (low > -end ? 1 : -shared / hull) / hull;

    return (AxisLoss){1 - shared / hull, d_high + d_low,
                      fabsf(log_size) <= LOG_SIZE_MAX ? (d_high - d_low) * half : 0};
}

/* axis_loss() along the target's three axes, with the predicted box taken to have the target's yaw. Unlike L1
 * on the code, it measures an offset against the box's size, as IoU does. */
void ov_sparse_overlap_loss(const void *net G_GNUC_UNUSED, const void *batch G_GNUC_UNUSED,
                            int scene G_GNUC_UNUSED, int layer G_GNUC_UNUSED, const OvExample *example,
                            const OvRows *values, const GArray *matches, float scale, OvRows *gradients,
                            double terms[OV_TERMS])
{
    for (guint i = 0; i < matches->len; i++) {
        const OvMatch *match = &g_array_index(matches, OvMatch, i);
        const OvBox *box = &example->objects[match->object].box;
        const float *code = values->code + (size_t)match->row * OV_SPARSE_CODE;
        const float weight = scale * example->objects[match->object].weight;
        const float c = cosf(box->yaw), s = sinf(box->yaw), cos2 = c * c - s * s, sin2 = 2 * c * s;
        const float dx = (code[0] - match->code[0]) * OFFSET_UNIT,
                    dy = (code[1] - match->code[1]) * OFFSET_UNIT;
        const float log_aspect = code[5] * cos2 + code[6] * sin2;
        const AxisLoss l = axis_loss(c * dx + s * dy, (code[3] + log_aspect) / 2, box->l);
        const AxisLoss w = axis_loss(c * dy - s * dx, (code[3] - log_aspect) / 2, box->w);
        const AxisLoss h = axis_loss((code[2] - match->code[2]) * OFFSET_UNIT, code[4], box->h);
        const float d_aspect = (l.d_log_size - w.d_log_size) / 2;
        const float slopes[] = {(c * l.d_offset - s * w.d_offset) * OFFSET_UNIT,
                                (s * l.d_offset + c * w.d_offset) * OFFSET_UNIT,
                                h.d_offset * OFFSET_UNIT,
                                (l.d_log_size + w.d_log_size) / 2,
                                h.d_log_size,
                                d_aspect * cos2,
                                d_aspect * sin2};

        terms[OV_TERM_IOU] += weight * (l.value + w.value + h.value);
        for (size_t k = 0; k < G_N_ELEMENTS(slopes); k++)
            gradients->code[(size_t)match->row * OV_SPARSE_CODE + k] += weight * slopes[k];
    }
}

void ov_sparse_decode(const void *net G_GNUC_UNUSED, const void *batch, int scene G_GNUC_UNUSED,
                      const OvRows *layers, int n_layers G_GNUC_UNUSED, float min_score, GArray *found)
{
    const OvSparseInputs *inputs = batch;
    const int classes = layers->names[OV_LEVEL_CLASS];
    const float min_logit = logf(min_score / (1 - min_score));

    for (int row = 0; row < layers->rows; row++) {
        const float *logits = layers->logits[OV_LEVEL_CLASS] + (size_t)row * (size_t)classes;
        OvFound one = {.label = -1};

        for (int label = 0; label < classes; label++) {
            if (logits[label] < min_logit)
                continue;
            if (one.label < 0)
                one.box = ov_sparse_box(layers->code + (size_t)row * OV_SPARSE_CODE,
                                        anchor_of(inputs, layers, row), inputs->axis_aligned);
            one.label = label;
            one.score = 1 / (1 + expf(-logits[label]));
            g_array_append_val(found, one);
        }
    }
}

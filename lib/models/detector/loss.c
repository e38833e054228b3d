#include "models/detector/loss.h"

#include "models/detector/things.h"

#include <math.h>

const char *const ov_term_names[OV_TERMS] = {"class",     "parents", "box_base",
                                             "box_novel", "iou",     "iou_predict"};

static const float LOG_SIGMA_LIMIT = 3;
/* The focal loss's weight is this for a target of 0, and falls by FOCAL_SLOPE to a target of 1. */
static const float FOCAL_NEGATIVE = 0.75F, FOCAL_SLOPE = 0.5F;
/* A negative with a lower logit has a loss and a gradient under 1e-10. */
static const float NEGLIGIBLE_LOGIT = -8;
/* The zero-shot head's losses have this share of the other heads' weights; its cross-entropy has the second
 * weight. */
static const double THINGS_SHARE = 0.5, PROTOTYPE_WEIGHT = 1;

/* One scene's share of one layer. */
typedef struct {
    const OvLossOptions *options;
    const OvExample *example;
    gboolean things; /* the layer is the zero-shot head, and the example is from ov_things_example() */
    const GArray *matches;
    OvRows values, gradients;
    float scale;  /* 1 / P */
    float anchor; /* m of Eq. 4, or NAN while no ground-truth box has been seen */
    double terms[OV_TERMS];
} Part;

static OvMatch *match_at(const Part *part, guint index)
{
    return &g_array_index(part->matches, OvMatch, index);
}

static const OvObject *object_of(const Part *part, const OvMatch *match)
{
    return &part->example->objects[match->object];
}

static float sign(float x)
{
    return (float)((x > 0) - (x < 0));
}

/* Binary cross-entropy of a logit; sets *p to its sigmoid. */
static inline float cross_entropy(float logit, float target, float *p)
{
    const float e = expf(-fabsf(logit));

    *p = (logit >= 0 ? 1 : e) / (1 + e);
    return MAX(logit, 0) + logf(1 + e) - target * logit;
}

typedef struct {
    float value, d_logit, d_target;
} Focal;

/* BCE(p, t) (0.75 - 0.5 t) (t - p)^2, which is the usual focal loss where t is 0 or 1. */
static inline Focal soft_focal(float logit, float target)
{
    float p;
    const float entropy = cross_entropy(logit, target, &p);
    const float alpha = FOCAL_NEGATIVE - FOCAL_SLOPE * target, gap = target - p;

    return (Focal){entropy * alpha * gap * gap, -alpha * gap * (gap * gap + 2 * entropy * p * (1 - p)),
                   gap * (2 * entropy * alpha - gap * (logit * alpha + FOCAL_SLOPE * entropy))};
}

/* An unmatched row's loss, as a negative for each class that `negative_for` marks (NULL for all). */
static float background_loss(const float *logits, float *gradients, int classes, const guint8 *negative_for,
                             float scale)
{
    float sum = 0;

    for (int c = 0; c < classes; c++)
        if (logits[c] > NEGLIGIBLE_LOGIT && (!negative_for || negative_for[c])) {
            const Focal focal = soft_focal(logits[c], 0);

            sum += focal.value;
            gradients[c] = scale * focal.d_logit;
        }
    return scale * sum;
}

/* The weight of this class as the object's label or secondary label; otherwise 0. */
static float name_weight(const OvObject *object, int label)
{
    for (int r = 0; r < OV_SECONDARY_LABELS; r++)
        if (object->secondary[r].label == label && object->secondary[r].weight > 0)
            return object->secondary[r].weight;
    return object->label == label ? object->weight : 0;
}

static float object_loss(const float *logits, float *gradients, const Part *part, OvMatch *match, float scale)
{
    const float *emphasis = part->options->emphasis;
    float sum = 0;

    match->d_quality = 0;
    for (int c = 0; c < part->values.names[OV_LEVEL_CLASS]; c++) {
        const OvObject *object = object_of(part, match);
        const float confidence = part->things ? object->weight : name_weight(object, c);
        const float weight = confidence > 0 && emphasis ? scale * emphasis[c] : scale;
        const Focal focal = soft_focal(logits[c], match->quality * confidence);

        sum += weight * focal.value;
        gradients[c] = weight * focal.d_logit;
        match->d_quality += weight * focal.d_target * confidence;
    }
    return sum;
}

static void focal_loss(Part *part)
{
    const int classes = part->values.names[OV_LEVEL_CLASS];
    const float scale = part->scale * (float)part->options->class_weight;
    g_autofree OvMatch **match_of_row = g_new0(OvMatch *, (size_t)part->values.rows);

    for (guint i = 0; i < part->matches->len; i++)
        match_of_row[match_at(part, i)->row] = match_at(part, i);
    for (size_t row = 0; row < (size_t)part->values.rows; row++) {
        const float *logits = part->values.logits[OV_LEVEL_CLASS] + row * (size_t)classes;
        float *gradients = part->gradients.logits[OV_LEVEL_CLASS] + row * (size_t)classes;
        OvMatch *match = match_of_row[row];

        if (!match)
            part->terms[OV_TERM_CLASS] +=
                background_loss(logits, gradients, classes, part->example->complete, scale);
        else if (object_of(part, match)->weight > 0)
            part->terms[OV_TERM_CLASS] += object_loss(logits, gradients, part, match, scale);
    }
}

/* Eq. 8 at one level, over the matched rows. */
static double alignment_loss(Part *part, OvLevel level, double level_weight)
{
    const size_t names = (size_t)part->values.names[level];
    double sum = 0;

    for (guint i = 0; i < part->matches->len; i++) {
        const OvMatch *match = match_at(part, i);
        const OvObject *object = object_of(part, match);
        const float weight = part->scale * (float)level_weight * object->weight;
        const int label =
            level == OV_LEVEL_CLASS ? object->label : part->options->parents[level][object->label];

        for (size_t c = 0; c < names; c++) {
            const size_t at = (size_t)match->row * names + c;
            const float target = c == (size_t)label ? 1.0F : 0.0F;
            float p;

            sum += weight * cross_entropy(part->values.logits[level][at], target, &p);
            part->gradients.logits[level][at] = weight * (p - target);
        }
    }
    return sum;
}

static float log_sigma_of(const Part *part, const OvMatch *match)
{
    return CLAMP(part->values.log_sigma[match->row], -LOG_SIGMA_LIMIT, LOG_SIGMA_LIMIT);
}

typedef struct {
    float value, d_error, d_log_sigma;
} BoxLoss;

/* The uncertainty-weighted box loss: Eq. 3 for ground truth, and Eq. 4 for a pseudo-label. */
static BoxLoss uncertain_box_loss(float error, float log_sigma, gboolean annotated, float anchor)
{
    const float precision = (float)G_SQRT2 * expf(-log_sigma), scaled = precision * error;

    if (annotated) {
        const float detached = 1 / sqrtf(precision);

        return (BoxLoss){detached * (scaled + log_sigma), detached * precision, detached * (1 - scaled)};
    }
    return (BoxLoss){scaled + fabsf(log_sigma - anchor), precision, sign(log_sigma - anchor) - scaled};
}

static void box_loss(Part *part)
{
    const size_t size = (size_t)part->values.code_size;
    const gboolean uncertain = part->options->uncertainty && !isnan(part->anchor);

    for (guint i = 0; i < part->matches->len; i++) {
        const OvMatch *match = match_at(part, i);
        const OvObject *object = object_of(part, match);
        const float weight = part->scale * (float)part->options->box_weight * object->weight;
        const float *code = part->values.code + (size_t)match->row * size;
        float error = 0;

        for (size_t k = 0; k < size; k++)
            error += fabsf(code[k] - match->code[k]);

        const BoxLoss loss =
            uncertain ? uncertain_box_loss(error, log_sigma_of(part, match), object->annotated, part->anchor)
                      : (BoxLoss){error, 1, 0};

        part->terms[object->annotated ? OV_TERM_BOX_BASE : OV_TERM_BOX_NOVEL] += weight * loss.value;
        for (size_t k = 0; k < size; k++)
            part->gradients.code[(size_t)match->row * size + k] =
                weight * loss.d_error * sign(code[k] - match->code[k]);
        if (fabsf(part->values.log_sigma[match->row]) <= LOG_SIGMA_LIMIT)
            part->gradients.log_sigma[match->row] = weight * loss.d_log_sigma;
    }
}

static void sum_over_ranks(const OvLossOptions *options, double *values, int count)
{
    if (options->sum_over_ranks)
        options->sum_over_ranks(values, count);
}

typedef struct {
    double sum, count;
} Tally;

/* The mean over the whole batch, given this process's share; NAN of nothing. */
static double batch_mean(const OvLossOptions *options, Tally tally)
{
    double both[] = {tally.sum, tally.count};

    sum_over_ranks(options, both, 2);
    return both[0] / both[1];
}

/* Of ln sigma, or of sigma, over the matches to ground truth, or those to pseudo-labels. */
static Tally tally_sigma(const Part *parts, int count, gboolean annotated, gboolean log)
{
    double sum = 0, matches = 0;

    for (const Part *part = parts; part < parts + count; part++)
        for (guint i = 0; i < part->matches->len; i++) {
            const OvMatch *match = match_at(part, i);

            if (object_of(part, match)->weight > 0 && !object_of(part, match)->annotated == !annotated) {
                sum += log ? log_sigma_of(part, match) : expf(log_sigma_of(part, match));
                matches++;
            }
        }
    return (Tally){sum, matches};
}

/* Updates the layer's moving average with the mean over those scenes that have ground truth. Each of them
 * is anchored to its own mean, and the others to the average. */
static void set_anchors(Part *parts, int scenes, double momentum, float *average, gint32 *seen)
{
    double sum = 0, count = 0;

    for (int s = 0; s < scenes; s++) {
        const Tally own = tally_sigma(&parts[s], 1, TRUE, TRUE);

        parts[s].anchor = (float)(own.sum / own.count);
        if (!isnan(parts[s].anchor)) {
            sum += parts[s].anchor;
            count++;
        }
    }

    const double mean = batch_mean(parts->options, (Tally){sum, count});

    if (!isnan(mean)) {
        *average = (float)(*seen ? momentum * *average + (1 - momentum) * mean : mean);
        *seen = TRUE;
    }
    for (int s = 0; s < scenes && *seen; s++)
        if (isnan(parts[s].anchor))
            parts[s].anchor = *average;
}

/* Returns P, the sum of the matches' weights over the batch. */
static double set_scales(Part *parts, int scenes)
{
    double matched = 0;

    for (int s = 0; s < scenes; s++)
        for (guint i = 0; i < parts[s].matches->len; i++)
            matched += object_of(&parts[s], match_at(&parts[s], i))->weight;
    sum_over_ranks(parts->options, &matched, 1);
    for (int s = 0; s < scenes; s++)
        parts[s].scale = (float)(1 / MAX(matched, 1));
    return matched;
}

static void shared_losses(Part *part)
{
    ov_rows_zero(&part->gradients);
    if (part->options->matched_only)
        part->terms[OV_TERM_CLASS] = alignment_loss(part, OV_LEVEL_CLASS, part->options->parent_weight);
    else
        focal_loss(part);
    for (OvLevel level = OV_LEVEL_MID; level < OV_LEVELS; level++)
        if (part->values.logits[level])
            part->terms[OV_TERM_PARENTS] += alignment_loss(part, level, part->options->parent_weight);
    box_loss(part);
}

static double prototype_loss(const Part *part)
{
    const int prototypes = part->values.extra_size;
    double sum = 0;

    for (guint i = 0; i < part->matches->len; i++) {
        const OvMatch *match = match_at(part, i);
        const OvObject *thing = object_of(part, match);
        const size_t at = (size_t)match->row * (size_t)prototypes;

        sum += ov_prototype_loss(part->values.extra + at, part->gradients.extra + at, prototypes,
                                 thing->label, part->scale * (float)PROTOTYPE_WEIGHT * thing->weight);
    }
    return sum;
}

static Part part_of(const OvLossOptions *options, const OvExample *example, const GPtrArray *assignment,
                    const OvOutputs *outputs, int layer, int scene)
{
    return (Part){.options = options,
                  .example = example,
                  .matches = assignment->pdata[layer * outputs->scenes + scene],
                  .values = ov_outputs_values(outputs, layer, scene),
                  .gradients = ov_outputs_gradients(outputs, layer, scene)};
}

/* The last layer's: the focal loss on objectness, L1, and the cross-entropy of the prototypes. */
static double things_loss(const OvExample *examples, const GPtrArray *assignment, const OvLossOptions *shared,
                          const OvOutputs *outputs)
{
    const OvLossOptions options = {.class_weight = THINGS_SHARE * shared->class_weight,
                                   .box_weight = THINGS_SHARE * shared->box_weight,
                                   .sum_over_ranks = shared->sum_over_ranks};
    const int scenes = outputs->scenes;
    g_autofree OvExample *things = g_new(OvExample, (size_t)scenes);
    g_autofree Part *parts = g_new(Part, (size_t)scenes);
    double sum = 0;

    for (int s = 0; s < scenes; s++) {
        things[s] = ov_things_example(&examples[s]);
        parts[s] = part_of(&options, &things[s], assignment, outputs, outputs->layers - 1, s);
        parts[s].things = TRUE;
    }
    set_scales(parts, scenes);
#pragma omp parallel for schedule(dynamic)
    for (int s = 0; s < scenes; s++) {
        shared_losses(&parts[s]);
        parts[s].terms[OV_TERM_CLASS] += prototype_loss(&parts[s]);
    }
    for (int s = 0; s < scenes; s++)
        sum += parts[s].terms[OV_TERM_CLASS] + parts[s].terms[OV_TERM_BOX_NOVEL];
    sum_over_ranks(&options, &sum, 1);
    return sum;
}

/* The layers before the zero-shot head. */
static int named_layers(const OvDetector *detector, const OvOutputs *outputs)
{
    return outputs->layers - (detector->settings.prototypes > 0);
}

GPtrArray *ov_loss_assign(const OvDetector *detector, const void *inputs, const OvExample *examples,
                          const OvOutputs *outputs, int *bad_scene)
{
    const int count = outputs->layers * outputs->scenes;
    g_autoptr(GPtrArray) assignment = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    int bad = G_MAXINT;

    for (int i = 0; i < count; i++)
        g_ptr_array_add(assignment, g_array_new(FALSE, FALSE, sizeof(OvMatch)));
#pragma omp parallel for schedule(dynamic) reduction(min : bad)
    for (int i = 0; i < count; i++) {
        const int layer = i / outputs->scenes, scene = i % outputs->scenes;
        const OvRows values = ov_outputs_values(outputs, layer, scene);
        const OvExample example =
            layer < named_layers(detector, outputs) ? examples[scene] : ov_things_example(&examples[scene]);

        if (ov_rows_are_finite(&values))
            detector->preset->assign(detector->net, inputs, scene, layer, &example, &values,
                                     assignment->pdata[i]);
        else
            bad = MIN(bad, scene);
    }
    *bad_scene = bad;
    return bad == G_MAXINT ? g_steal_pointer(&assignment) : NULL;
}

OvLossReport ov_loss(const OvDetector *detector, const void *inputs, const OvExample *examples,
                     const GPtrArray *assignment, const OvLossOptions *options, OvLossState *state,
                     OvOutputs *outputs)
{
    const int scenes = outputs->scenes, layers = named_layers(detector, outputs), count = layers * scenes;
    g_autofree Part *parts = g_new(Part, (size_t)count);
    OvLossReport report = {0};

    for (int layer = 0; layer < layers; layer++) {
        Part *first = parts + (ptrdiff_t)layer * scenes;

        for (int s = 0; s < scenes; s++)
            first[s] = part_of(options, &examples[s], assignment, outputs, layer, s);
        report.matches = set_scales(first, scenes);
        set_anchors(first, scenes, options->momentum, &state->average[layer], &state->seen[layer]);
        report.sigma_base = fmax(batch_mean(options, tally_sigma(first, scenes, TRUE, FALSE)), 0);
        report.sigma_novel = fmax(batch_mean(options, tally_sigma(first, scenes, FALSE, FALSE)), 0);
    }
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < count; i++) {
        Part *part = &parts[i];

        shared_losses(part);
        if (detector->preset->own_loss)
            detector->preset->own_loss(detector->net, inputs, i % scenes, i / scenes, part->example,
                                       &part->values, part->matches, part->scale, &part->gradients,
                                       part->terms);
    }
    for (int i = 0; i < count; i++)
        for (int term = 0; term < OV_TERMS; term++)
            report.terms[term] += parts[i].terms[term];
    sum_over_ranks(options, report.terms, OV_TERMS);
    if (layers < outputs->layers)
        report.total = report.things = things_loss(examples, assignment, options, outputs);
    for (int term = 0; term < OV_TERMS; term++)
        report.total += report.terms[term];
    return report;
}

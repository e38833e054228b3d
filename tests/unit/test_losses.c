/* The shared losses against the paper's formulas, written again in double precision, and their gradients
 * against finite differences of those. */
#include "base/random.h"
#include "models/detector/loss.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { SCENES = 3, SCENE_ROWS = 6, ROWS = SCENES * SCENE_ROWS, CODE = 4, CLASSES = 4, MIDS = 3, TOPS = 2 };

typedef struct {
    float code[ROWS][CODE], log_sigma[ROWS], bottom[ROWS][CLASSES], mid[ROWS][MIDS], top[ROWS][TOPS];
} Heads;

static const gint32 OFFSETS[] = {0, SCENE_ROWS, 2 * SCENE_ROWS, ROWS};
static const gint32 MID_OF[CLASSES] = {0, 1, 1, 2}, TOP_OF[CLASSES] = {0, 0, 0, 1};
static const float EMPHASIS[CLASSES] = {0.5F, 1, 2, 1.5F};
static const guint8 NOVEL_ONLY[CLASSES] = {0, 0, 1, 1};

/* Scene 0 has both kinds of box; scene 1 is not annotated and has an uncertain label; scene 2 is annotated.
 * Row r of a scene answers for its object r. */
static OvObject objects[SCENES][4] = {{{.label = 0, .annotated = TRUE, .weight = 1},
                                       {.label = 1, .annotated = TRUE, .weight = 1},
                                       {.label = 2, .weight = 1}},
                                      {{.label = 3, .weight = 0.6F, .secondary = {{1, 0.3F}}},
                                       {.label = 2, .weight = 0},
                                       {.label = 0, .weight = 1}},
                                      {{.label = 1, .annotated = TRUE, .weight = 1}}};
static const OvExample EXAMPLES[SCENES] = {{.n_objects = 3, .objects = objects[0]},
                                           {.n_objects = 3, .objects = objects[1], .complete = NOVEL_ONLY},
                                           {.n_objects = 1, .objects = objects[2]}};

static OvRows rows_of(Heads *heads, gboolean parents)
{
    return (OvRows){
        .rows = ROWS,
        .code_size = CODE,
        .names = {CLASSES, MIDS, TOPS},
        .code = heads->code[0],
        .log_sigma = heads->log_sigma,
        .logits = {heads->bottom[0], parents ? heads->mid[0] : NULL, parents ? heads->top[0] : NULL}};
}

static GPtrArray *draw(Heads *heads, uint64_t seed)
{
    GPtrArray *assignment = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    OvRandom random = ov_random(seed, "heads", 0);

    for (size_t i = 0; i < sizeof *heads / sizeof(float); i++)
        ((float *)heads)[i] = ov_random_between(&random, -3.5F, 3.5F);
    for (int s = 0; s < SCENES; s++) {
        g_ptr_array_add(assignment, g_array_new(FALSE, FALSE, sizeof(OvMatch)));
        for (int i = 0; i < EXAMPLES[s].n_objects; i++) {
            OvMatch match = {.row = i, .object = i, .quality = ov_random_unit(&random)};

            for (int k = 0; k < CODE; k++)
                match.code[k] = heads->code[s * SCENE_ROWS + i][k] +
                                (k % 2 ? 1.0F : -1.0F) * ov_random_between(&random, 0.05F, 0.5F);
            g_array_append_val(assignment->pdata[s], match);
        }
    }
    return assignment;
}

static OvLossReport ours(Heads *values, Heads *gradients, const GPtrArray *assignment,
                         const OvLossOptions *options, OvLossState *state)
{
    const gboolean parents = options->parents[OV_LEVEL_MID] != NULL;
    const OvDetector detector = {.preset = &(OvPreset){0}};
    OvOutputs outputs = {.scenes = SCENES,
                         .layers = 1,
                         .tensors = {{.offsets = OFFSETS}},
                         .values = {rows_of(values, parents)},
                         .gradients = {rows_of(gradients, parents)}};

    memset(gradients, 0, sizeof *gradients);
    return ov_loss(&detector, NULL, EXAMPLES, assignment, options, state, &outputs);
}

static double bce(double logit, double target)
{
    const double p = 1 / (1 + exp(-logit));

    return -target * log(p) - (1 - target) * log(1 - p);
}

static double focal(double logit, double target)
{
    return bce(logit, target) * (0.75 - 0.5 * target) * pow(target - 1 / (1 + exp(-logit)), 2);
}

static double equation_8(const float *logits, int names, int label)
{
    double sum = 0;

    for (int c = 0; c < names; c++)
        sum += bce(logits[c], c == label);
    return sum;
}

static double clamped(const Heads *heads, int row)
{
    return CLAMP(heads->log_sigma[row], -3, 3);
}

static double class_terms(const Heads *x, int row, const OvObject *object, double quality,
                          const OvLossOptions *o)
{
    double sum = o->matched_only
                     ? o->parent_weight * object->weight * equation_8(x->bottom[row], CLASSES, object->label)
                     : 0;

    double sure[CLASSES] = {0};

    sure[object->secondary[0].label] = object->secondary[0].weight;
    sure[object->label] = object->weight;
    for (int c = 0; c < CLASSES && !o->matched_only; c++)
        sum +=
            o->class_weight * (sure[c] > 0 ? EMPHASIS[c] : 1) * focal(x->bottom[row][c], quality * sure[c]);
    if (o->parents[OV_LEVEL_MID])
        sum += o->parent_weight * object->weight *
               (equation_8(x->mid[row], MIDS, MID_OF[object->label]) +
                equation_8(x->top[row], TOPS, TOP_OF[object->label]));
    return sum;
}

/* `fixed` holds what no gradient flows through. The moving average was -1 before this step. */
static double expected(const Heads *x, const Heads *fixed, const GPtrArray *assignment,
                       const OvLossOptions *o)
{
    const double m0 = (clamped(fixed, 0) + clamped(fixed, 1)) / 2, m2 = clamped(fixed, 2 * SCENE_ROWS);
    const double anchor[SCENES] = {m0, 0.9 * -1 + 0.1 * (m0 + m2) / 2, m2};
    double sum = 0, matched = 0;

    for (int row = 0; row < ROWS; row++) {
        const int s = row / SCENE_ROWS, i = row % SCENE_ROWS;

        for (int c = 0; c < CLASSES && i >= EXAMPLES[s].n_objects && !o->matched_only; c++)
            if (s != 1 || NOVEL_ONLY[c])
                sum += o->class_weight * focal(x->bottom[row][c], 0);
        if (i >= EXAMPLES[s].n_objects || objects[s][i].weight == 0)
            continue;

        const OvMatch *match = &g_array_index((GArray *)assignment->pdata[s], OvMatch, i);
        const double sigma = exp(clamped(x, row));
        double e = 0;

        for (int k = 0; k < CODE; k++)
            e += fabs((double)x->code[row][k] - match->code[k]);
        if (o->uncertainty && objects[s][i].annotated)
            e = sqrt(exp(clamped(fixed, row)) / sqrt(2)) * (sqrt(2) / sigma * e + log(sigma));
        else if (o->uncertainty)
            e = sqrt(2) / sigma * e + fabs(log(sigma) - anchor[s]);
        sum +=
            o->box_weight * objects[s][i].weight * e + class_terms(x, row, &objects[s][i], match->quality, o);
        matched += objects[s][i].weight;
    }
    return sum / matched;
}

static void assert_derivative(double analytic, float *value, const Heads *x, const Heads *fixed,
                              const GPtrArray *assignment, const OvLossOptions *options)
{
    const float middle = *value, high = middle + 1e-4F, low = middle - 1e-4F;

    *value = high;

    const double above = expected(x, fixed, assignment, options);

    *value = low;

    const double slope = (above - expected(x, fixed, assignment, options)) / ((double)high - low);

    *value = middle;
    assert_float_equal(analytic, slope, 2e-6 + 1e-4 * fabs(slope));
}

static void every_switch_matches_the_formulas(void **unused)
{
    for (int choice = 0; choice < 32; choice++) {
        const OvLossOptions options = {.uncertainty = choice & 1,
                                       .matched_only = (choice & 2) != 0,
                                       .momentum = 0.9,
                                       .class_weight = 1.5,
                                       .box_weight = 0.25,
                                       .parent_weight = 0.7,
                                       .parents = {NULL, choice & 4 ? MID_OF : NULL, TOP_OF},
                                       .emphasis = EMPHASIS};
        OvLossState state = {.average = {-1}, .seen = {TRUE}};
        Heads x, gradients;
        g_autoptr(GPtrArray) assignment = draw(&x, (uint64_t)choice);
        const Heads fixed = x;
        const double total = expected(&x, &fixed, assignment, &options);

        assert_float_equal(ours(&x, &gradients, assignment, &options, &state).total, total,
                           1e-5 * (1 + fabs(total)));
        for (size_t i = 0; i < sizeof x / sizeof(float); i++)
            assert_derivative(((float *)&gradients)[i], (float *)&x + i, &x, &fixed, assignment, &options);
        for (int s = 0; s < SCENES; s++)
            for (int i = 0; i < EXAMPLES[s].n_objects; i++) {
                OvMatch *match = &g_array_index((GArray *)assignment->pdata[s], OvMatch, i);

                assert_derivative(match->d_quality, &match->quality, &x, &fixed, assignment, &options);
            }
    }
}

static void the_average_starts_at_the_first_annotated_box(void **unused)
{
    const OvLossOptions options = {.uncertainty = TRUE, .momentum = 0.9, .box_weight = 1};
    OvLossState state = {0};
    Heads x, gradients;
    g_autoptr(GPtrArray) assignment = draw(&x, 0);

    x.log_sigma[0] = -1;
    x.log_sigma[1] = -2;
    x.log_sigma[2 * SCENE_ROWS] = 0.5F;
    ours(&x, &gradients, assignment, &options, &state);
    assert_float_equal(state.average[0], -0.5, 1e-6);
    x.log_sigma[2 * SCENE_ROWS] = 2.5F;
    ours(&x, &gradients, assignment, &options, &state);
    assert_float_equal(state.average[0], -0.4, 1e-6);
}

static void without_annotated_boxes_the_loss_is_l1(void **unused)
{
    OvLossOptions options = {.momentum = 0.9, .box_weight = 1};
    OvLossState state = {0};
    Heads x, plain, uncertain;
    g_autoptr(GPtrArray) assignment = draw(&x, 0);

    g_array_set_size(assignment->pdata[0], 0);
    g_array_set_size(assignment->pdata[2], 0);
    assert_true(ours(&x, &plain, assignment, &options, &state).total > 0);
    options.uncertainty = TRUE;
    ours(&x, &uncertain, assignment, &options, &state);
    assert_memory_equal(&plain, &uncertain, sizeof plain);
    assert_false(state.seen[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_switch_matches_the_formulas),
                                       cmocka_unit_test(the_average_starts_at_the_first_annotated_box),
                                       cmocka_unit_test(without_annotated_boxes_the_loss_is_l1)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

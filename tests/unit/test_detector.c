/* The `sparse` network against finite differences, and the geometry around it. */
#include "base/random.h"
#include "geom/iou.h"
#include "models/detector/class_head.h"
#include "models/detector/example.h"
#include "models/detector/loss.h"
#include "models/detector/vote.h"
#include "models/sparse/sparse.h"
#include "nn/open.h"
#include "nn/tape.h"
#include "stages/train/prototypes.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { SCENES = 3, POINTS = 1500, NAMES = 3, TEXT_WIDTH = 12, PROTOTYPES = 5 };

static OvBox random_box(OvRandom *random)
{
    float v[7];

    for (int k = 0; k < 7; k++)
        v[k] = k < 3 || k == 6 ? ov_random_between(random, -3, 3) : ov_random_between(random, 0.2F, 2);
    return (OvBox){v[0], v[1], v[2], v[3], v[4], v[5], v[6]};
}

static void random_unit_vectors(float (*vectors)[TEXT_WIDTH], int count, OvRandom *random)
{
    for (int j = 0; j < count; j++) {
        float squares = 0;

        for (int k = 0; k < TEXT_WIDTH; k++) {
            vectors[j][k] = ov_random_normal(random);
            squares += vectors[j][k] * vectors[j][k];
        }
        for (int k = 0; k < TEXT_WIDTH; k++)
            vectors[j][k] /= sqrtf(squares);
    }
}

/* A floor, and two objects' tops. The first is also a thing. */
static OvExample random_scene(OvRandom *random)
{
    OvExample scene = {.n_points = POINTS, .n_objects = 2, .objects = g_new(OvObject, 2)};

    ov_example_reserve(&scene, POINTS, FALSE);
    for (int i = 0; i < 2; i++)
        scene.objects[i] =
            (OvObject){{(float)i * 1.4F - 0.7F, 0, 0.4F, 0.7F, 0.5F, 0.8F, ov_random_unit(random)},
                       (int)ov_random_below(random, NAMES),
                       i == 0,
                       1};
    scene.things =
        g_memdup2(&(OvObject){scene.objects[0].box, PROTOTYPES - 1, FALSE, 0.7F}, sizeof(OvObject));
    scene.n_things = 1;
    scene.things_complete = TRUE;
    for (int i = 0; i < POINTS; i++) {
        float *p = scene.xyz[i];

        p[0] = ov_random_between(random, -1.5F, 1.5F);
        p[1] = ov_random_between(random, -0.8F, 0.8F);
        p[2] = 0.1F * ov_random_unit(random);
        if (ov_box_contains(&scene.objects[p[0] > 0].box, p, 0))
            p[2] = 0.8F * ov_random_unit(random);
    }
    return scene;
}

typedef struct {
    OvDetector *detector;
    OvTape *tape;
    OvExample scenes[SCENES];
    void *inputs;
    GPtrArray *assignment; /* that of the first call: it passes no gradient */
    OvOutputs outputs;
} Model;

static double loss_at(Model *model, const float *weights)
{
    static const gint32 parents[NAMES] = {0, 1, 1};
    const OvLossOptions options = {
        .class_weight = 4, .box_weight = 0.5, .parent_weight = 0.25, .parents = {NULL, parents, parents}};
    int bad_scene;

    ov_params_write(model->detector->params, OV_VALUES, weights);
    assert_true(ov_outputs_compute(&model->outputs, model->detector, model->tape, model->inputs,
                                   model->scenes, SCENES, NULL));
    if (!model->assignment)
        model->assignment =
            ov_loss_assign(model->detector, model->inputs, model->scenes, &model->outputs, &bad_scene);

    return ov_loss(model->detector, model->inputs, model->scenes, model->assignment, &options,
                   &(OvLossState){0}, &model->outputs)
        .total;
}

/* Along its own gradient, the loss rises by that gradient's length. */
static void assert_param_gradient(Model *model, const OvParam *param, const float *weights,
                                  const float *gradients)
{
    const size_t size = ov_params_size(model->detector->params),
                 count = (size_t)param->rows * (size_t)param->cols;
    g_autofree float *moved = g_memdup2(weights, size * sizeof *weights);
    double length = 0, rise = 0;

    for (size_t i = param->offset; i < param->offset + count; i++)
        length = hypot(length, gradients[i]);
    assert_true(length > 0);

    const double step = MIN(1e-4 / length, 1e-2);

    for (int side = -1; side <= 1; side += 2) {
        for (size_t i = param->offset; i < param->offset + count; i++)
            moved[i] = (float)(weights[i] + side * step * gradients[i] / length);
        rise += side * loss_at(model, moved);
    }
    if (fabs(rise / (2 * step) - length) > 0.03 * length + 1e-5)
        fail_msg("%s: gradient %g, finite difference %g", param->name, length, rise / (2 * step));
}

/* The last scene is empty. */
static void whole_model_matches_finite_differences(void **unused)
{
    OvRandom random = ov_random(0, "model", 0);
    float vectors[NAMES][TEXT_WIDTH];
    const OvClassLevel levels[OV_LEVELS] = {
        {NAMES, NULL, vectors[0]}, {2, NULL, vectors[0]}, {2, NULL, vectors[1]}};
    OvNetSettings settings = {.width = 8, .moments = TRUE, .prototypes = PROTOTYPES};
    g_autoptr(OvDevice) device = ov_device_open(&(OvDeviceOptions){"cpu", "float32"}, 1, NULL);
    g_autoptr(OvTape) tape = ov_tape_new(device, OV_TRAINING);

    random_unit_vectors(vectors, NAMES, &random);
    assert_true(ov_preset_sparse.complete(&settings, NULL));

    g_autoptr(OvDetector) detector = ov_detector_new(
        &ov_preset_sparse, &settings, ov_class_head_names(levels, NULL, TEXT_WIDTH, FALSE), device, TRUE);
    Model model = {detector, tape, {random_scene(&random), random_scene(&random)}};
    g_autofree float *weights = g_new(float, ov_params_size(detector->params));
    g_autofree float *gradients = g_new(float, ov_params_size(detector->params));

    model.inputs = ov_preset_sparse.prepare(detector->net, model.scenes, SCENES, TRUE);
    ov_params_init(detector->params, 1);
    assert_true(ov_params_read(detector->params, OV_VALUES, weights, NULL));
    loss_at(&model, weights);
    ov_outputs_backward(&model.outputs, tape);
    assert_true(ov_params_read(detector->params, OV_GRADIENTS, gradients, NULL));
    for (int i = 0; i < ov_params_count(detector->params); i++)
        assert_param_gradient(&model, ov_params_at(detector->params, i), weights, gradients);
    ov_tape_reset(tape);
    ov_preset_sparse.inputs_free(model.inputs);
    ov_outputs_clear(&model.outputs);
    g_ptr_array_unref(model.assignment);
    for (int s = 0; s < SCENES; s++)
        ov_example_clear(&model.scenes[s]);
}

static double dot(const float *a, const float *b, int n)
{
    double sum = 0;

    for (int k = 0; k < n; k++)
        sum += a[k] * b[k];
    return sum;
}

/* The third name of training repeats the first, so it adds no axis. */
static void new_names_keep_their_cosines_with_trained_ones(void **unused)
{
    OvRandom random = ov_random(0, "names", 0);
    float vectors[NAMES + 2][TEXT_WIDTH];
    int names, axes;

    random_unit_vectors(vectors, NAMES + 2, &random);
    memcpy(vectors[2], vectors[0], sizeof *vectors);

    OvClassHead *head = ov_class_head_names((OvClassLevel[OV_LEVELS]){{NAMES, NULL, vectors[0]}},
                                            &(OvClassLevel){NAMES + 2, NULL, vectors[0]}, TEXT_WIDTH, FALSE);
    const float *texts = ov_class_head_texts(head, OV_LEVEL_CLASS, &names, &axes);

    assert_int_equal(names, NAMES + 2);
    for (int i = 0; i < NAMES; i++)
        for (int j = 0; j < names; j++)
            assert_float_equal(dot(texts + i * axes, texts + j * axes, axes),
                               dot(vectors[i], vectors[j], TEXT_WIDTH), 1e-5);
    ov_class_head_free(head);
}

/* Things lie closely around a few directions, which the prototypes must tell apart. */
static void a_prototype_has_the_mean_logit_of_its_things(void **unused)
{
    enum { THINGS = 200 };
    OvRandom random = ov_random(0, "things", 0);
    float kinds[NAMES][TEXT_WIDTH], noise[THINGS][TEXT_WIDTH], weights[THINGS];
    g_autoptr(OvRegions) things = ov_regions_new(THINGS, TEXT_WIDTH);

    random_unit_vectors(kinds, NAMES, &random);
    random_unit_vectors(noise, THINGS, &random);
    for (int i = 0; i < THINGS; i++) {
        for (int k = 0; k < TEXT_WIDTH; k++)
            noise[i][k] = kinds[i % NAMES][k] + 0.02F * noise[i][k];
        things->regions[i] = (OvRegion){.shift = -ov_random_unit(&random), ov_random_between(&random, 5, 15)};
        ov_region_set_vector(things, i, noise[i]);
        weights[i] = ov_random_between(&random, 0.1F, 1);
    }

    g_autoptr(OvRegions) prototypes = ov_prototypes_fit(things, weights);
    g_autofree int *nearest = ov_prototypes_nearest(prototypes, things);

    for (int i = 0; i < THINGS; i++)
        for (int j = 0; j < i; j++)
            assert_true(nearest[i] != nearest[j] || i % NAMES == j % NAMES);

    things->n = 2; /* few enough to share one prototype */
    g_autoptr(OvRegions) one = ov_prototypes_fit(things, weights);
    g_autofree float *own = ov_regions_logits(things, kinds[2], 1),
                     *mean = ov_regions_logits(one, kinds[2], 1);

    assert_int_equal(one->n, 1);
    assert_float_equal(*mean, (weights[0] * own[0] + weights[1] * own[1]) / (weights[0] + weights[1]), 0.05);
}

static void every_form_of_a_box_has_one_code(void **unused)
{
    OvRandom random = ov_random(0, "code", 0);
    const float site[3] = {0.3F, -1, 2};

    for (int i = 0; i < 200; i++) {
        OvBox box = random_box(&random);
        float code[OV_SPARSE_CODE], other[OV_SPARSE_CODE];

        box.w = i % 4 ? box.w : box.l;
        ov_sparse_encode(code, &box, site);
        ov_sparse_encode(other, &(OvBox){box.x, box.y, box.z, box.w, box.l, box.h, box.yaw + (float)G_PI_2},
                         site);
        for (int k = 0; k < OV_SPARSE_CODE; k++)
            assert_float_equal(code[k], other[k], 1e-4);

        const OvBox decoded = ov_sparse_box(code, site, FALSE);

        assert_true(ov_box_iou(&box, &decoded) > 0.9999);
    }
}

static void boxes_move_with_their_corners_and_back(void **unused)
{
    OvRandom random = ov_random(0, "move", 0);

    for (int i = 0; i < 200; i++) {
        const gboolean aligned = i % 3 == 0;
        const OvBox shift = random_box(&random);
        const OvMove move = {
            i % 2, aligned ? (float)i * (float)G_PI_2 : shift.yaw, shift.l, {shift.x, shift.y, shift.z}};
        const OvMove back = ov_move_inverse(&move);
        OvBox box = random_box(&random);
        float corners[8][3];

        box.yaw = aligned ? 0 : box.yaw;

        const OvBox moved = ov_move_box(&move, &box, aligned), returned = ov_move_box(&back, &moved, aligned);

        ov_box_corners(&box, corners);
        ov_move_points(&move, corners, 8);
        assert_int_equal(ov_box_count_points(&moved, corners[0], 8, 1e-3F), 8);
        assert_float_equal(ov_box_volume(&moved), ov_box_volume(&box) * pow(move.scale, 3), 1e-4);
        assert_true(ov_box_iou(&box, &returned) > 0.999);
        assert_true(!aligned || moved.yaw == 0);
    }
}

static void views_vote_on_boxes_and_scores(void **unused)
{
    const OvFound first[] = {
        {{0, 0, 0, 2, 1, 1, 0}, 0.8F, 0}, {{0, 0, 0, 2, 1, 1, 0}, 0.2F, 1}, {{5, 0, 0, 1, 1, 1, 0}, 0.9F, 0}};
    const OvFound second[] = {{{0.2F, 0, 0, 1, 2.4F, 1, (float)G_PI_2}, 0.8F, 0}};
    g_autoptr(GPtrArray) views = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

    g_ptr_array_add(views, g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(OvFound)), first, 3));
    g_ptr_array_add(views, g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(OvFound)), second, 1));

    g_autoptr(GArray) kept =
        ov_vote(views, &(OvVoteOptions){.nms_iou = 0.25, .vote_iou = 0.25, .max_boxes = 10});
    const OvFound *found = (OvFound *)kept->data;

    assert_int_equal(kept->len, 3);
    assert_true(ov_box_iou(&found[0].box, &(OvBox){0.1F, 0, 0, 2.2F, 1, 1, 0}) > 0.9999);
    assert_float_equal(found[0].score, 0.8, 1e-6);
    assert_float_equal(found[1].score, 0.45, 1e-6);
    assert_int_equal(found[2].label, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(whole_model_matches_finite_differences),
                                       cmocka_unit_test(new_names_keep_their_cosines_with_trained_ones),
                                       cmocka_unit_test(a_prototype_has_the_mean_logit_of_its_things),
                                       cmocka_unit_test(every_form_of_a_box_has_one_code),
                                       cmocka_unit_test(boxes_move_with_their_corners_and_back),
                                       cmocka_unit_test(views_vote_on_boxes_and_scores)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

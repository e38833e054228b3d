/* The parts of the uni3detr preset that the PyTorch model does not reach: where windows go, scenes that need
 * several or have no points, and farthest-point sampling at its edges. */
#include "base/random.h"
#include "models/detector/class_head.h"
#include "models/detector/example.h"
#include "models/detector/loss.h"
#include "models/uni3detr/farthest.h"
#include "models/uni3detr/inputs.h"
#include "nn/open.h"
#include "nn/tape.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { QUERIES = 5 };

static const float RANGE[3] = {6.4F, 6.4F, 2.56F};

static OvExample scattered(int n, const float extent[3], uint64_t key)
{
    OvExample example = {.n_points = n, .floor_z = 3, .key = key};
    OvRandom random = ov_random(key, "points", 0);

    ov_example_reserve(&example, n + 1, FALSE);
    for (int i = 0; i < n; i++)
        for (int a = 0; a < 3; a++)
            example.xyz[i][a] = 3 + extent[a] * ov_random_unit(&random);
    return example;
}

static void check_farthest(const float (*xyz)[3], int n)
{
    enum { COUNT = 60 };
    int32_t chosen[COUNT], expected = 0;
    g_autofree float *gap = g_new(float, n);

    ov_farthest_points(chosen, COUNT, (const float *)xyz, n);
    for (int k = 0; k < COUNT; k++) {
        const float *last = xyz[expected];

        assert_int_equal(chosen[k], expected);
        expected = 0;
        for (int i = 0; i < n; i++) {
            const float x = xyz[i][0] - last[0], y = xyz[i][1] - last[1], z = xyz[i][2] - last[2];

            gap[i] = fminf(k ? gap[i] : INFINITY, x * x + y * y + z * z);
            expected = gap[i] > gap[expected] ? i : expected;
        }
    }
}

static void farthest_points_equal_the_plain_scan(void **state)
{
    const float extents[][3] = {{6, 5, 2}, {6, 0, 0}, {0, 0, 0}, {1e4F, 3, 3}};
    const int sizes[] = {1, 2, 59, 3000};

    for (int e = 0; e < 4; e++)
        for (int s = 0; s < 4; s++) {
            g_auto(OvExample) cloud = scattered(sizes[s], extents[e], e);

            check_farthest(cloud.xyz, cloud.n_points);
            for (int i = 0; i < cloud.n_points; i++) /* whole numbers tie */
                for (int a = 0; a < 3; a++)
                    cloud.xyz[i][a] = roundf(cloud.xyz[i][a]);
            check_farthest(cloud.xyz, cloud.n_points);
        }
}

static GArray *cover(const OvExample *example)
{
    GArray *windows = g_array_new(FALSE, FALSE, sizeof(OvUniWindow));

    ov_uni_windows_to_cover(windows, example, 0, RANGE);
    return windows;
}

static void every_point_has_a_window_that_answers_for_it(void **state)
{
    const float extents[][3] = {{5, 6.3F, 2}, {6.5F, 3, 2}, {10.3F, 10.5F, 2}, {37, 8, 2}};
    const guint counts[] = {1, 2, 6, 18};

    for (int e = 0; e < 4; e++) {
        g_auto(OvExample) example = scattered(20000, extents[e], e);
        g_autoptr(GArray) windows = cover(&example);

        assert_int_equal(windows->len, counts[e]);
        for (int i = 0; i < example.n_points; i++) {
            const float *p = example.xyz[i];
            int owners = 0;

            for (guint w = 0; w < windows->len; w++) {
                const OvUniWindow *window = &g_array_index(windows, OvUniWindow, w);

                if (p[0] < window->own_low[0] || p[0] > window->own_high[0] || p[1] < window->own_low[1] ||
                    p[1] > window->own_high[1])
                    continue;
                owners++;
                assert_true(ov_uni_window_holds(window, RANGE, p));
            }
            assert_true(owners >= 1);
        }
    }
}

static void a_far_point_adds_no_window_for_itself_or_the_gap(void **state)
{
    g_auto(OvExample) example = scattered(5000, (float[]){3, 3, 2}, 0);

    example.xyz[7][0] = example.xyz[7][1] = 190;

    g_autoptr(GArray) windows = cover(&example);

    assert_int_equal(windows->len, 1);
}

static void training_reaches_every_object_of_a_large_scene(void **state)
{
    enum { OBJECTS = 5 };
    g_auto(OvExample) example = scattered(2000, (float[]){50, 4, 2}, 0);
    int seen[OBJECTS] = {0};

    example.objects = g_new0(OvObject, example.n_objects = OBJECTS);
    for (int i = 0; i < OBJECTS; i++)
        example.objects[i].box = (OvBox){3.5F + 12 * (float)i, 5, 4, 1, 1, 1, 0};
    for (example.key = 0; example.key < 100; example.key++) {
        const OvUniWindow window = ov_uni_window_to_learn(&example, 0, RANGE);
        int held = 0;

        for (int i = 0; i < OBJECTS; i++)
            if (ov_uni_window_holds(&window, RANGE, (float[]){example.objects[i].box.x, 5, 4}))
                seen[i]++, held++;
        assert_int_equal(held, 1);
    }
    for (int i = 0; i < OBJECTS; i++)
        assert_true(seen[i] > 5);
}

static OvDetector *untrained(OvDevice *device)
{
    OvNetSettings settings = {.width = 32, .depth = 2, .queries = QUERIES, .voxel = 0.2};
    const OvClassLevel levels[OV_LEVELS] = {ov_any_object};

    assert_true(ov_preset_uni3detr.complete(&settings, NULL));

    OvDetector *detector = ov_detector_new(&ov_preset_uni3detr, &settings,
                                           ov_class_head_names(levels, NULL, 1, FALSE), device, TRUE);

    ov_params_init(detector->params, 0);
    return detector;
}

static void a_step_takes_empty_scenes_and_more_objects_than_queries(void **state)
{
    g_autoptr(OvDevice) cpu = ov_device_open(&(OvDeviceOptions){"cpu", "float32"}, 1, NULL);
    g_autoptr(OvDetector) detector = untrained(cpu);
    g_autoptr(OvTape) tape = ov_tape_new(cpu, OV_TRAINING);
    g_auto(OvOutputs) outputs = {0};
    g_autofree float *gradients = g_new(float, ov_params_size(detector->params));
    OvExample batch[] = {scattered(0, RANGE, 0), scattered(1, RANGE, 1),
                         scattered(500, (float[]){5, 5, 2}, 2)};
    const OvLossOptions options = {.uncertainty = TRUE, .class_weight = 1, .box_weight = 1};
    int bad_scene;

    batch[2].objects = g_new(OvObject, batch[2].n_objects = 2 * QUERIES);
    for (int i = 0; i < batch[2].n_objects; i++) /* some have no thickness */
        batch[2].objects[i] = (OvObject){
            .box = {4 + 0.3F * (float)i, 5, 4, 1, (float)(i % 2), 1, 0}, .annotated = TRUE, .weight = 1};

    void *inputs = detector->preset->prepare(detector->net, batch, 3, TRUE);

    assert_true(ov_outputs_compute(&outputs, detector, tape, inputs, batch, 3, NULL));

    g_autoptr(GPtrArray) assignment = ov_loss_assign(detector, inputs, batch, &outputs, &bad_scene);
    const OvLossReport report =
        ov_loss(detector, inputs, batch, assignment, &options, &(OvLossState){0}, &outputs);

    assert_true(isfinite(report.total) && report.matches == 3 * QUERIES);
    ov_outputs_backward(&outputs, tape);
    assert_true(ov_params_read(detector->params, OV_GRADIENTS, gradients, NULL));
    for (size_t i = 0; i < ov_params_size(detector->params); i++)
        assert_true(isfinite(gradients[i]));
    detector->preset->inputs_free(inputs);
    for (int s = 0; s < 3; s++)
        ov_example_clear(&batch[s]);
}

/* What a network finds in one scene of a batch. */
static GArray *find(const OvDetector *detector, OvDevice *device, const OvExample *examples, int scenes,
                    int scene)
{
    g_autoptr(OvTape) tape = ov_tape_new(device, OV_INFERENCE);
    g_auto(OvOutputs) outputs = {0};
    GArray *found = g_array_new(FALSE, FALSE, sizeof(OvFound));
    void *inputs = detector->preset->prepare(detector->net, examples, scenes, FALSE);

    assert_true(ov_outputs_compute(&outputs, detector, tape, inputs, examples, scenes, NULL));

    const OvRows rows = ov_outputs_values(&outputs, 0, scene);

    assert_true(ov_rows_are_finite(&rows));
    detector->preset->decode(detector->net, inputs, scene, &rows, 1, 0, found);
    detector->preset->inputs_free(inputs);
    return found;
}

static void a_scene_is_the_same_alone_or_in_any_pass(void **state)
{
    g_autoptr(OvDevice) cpu = ov_device_open(&(OvDeviceOptions){"cpu", "float32"}, 1, NULL);
    g_autoptr(OvDetector) detector = untrained(cpu);
    OvExample batch[] = {scattered(0, RANGE, 0), scattered(1, RANGE, 1),
                         scattered(9000, (float[]){90, 8, 2}, 2), scattered(500, (float[]){9, 3, 2}, 3)};

    OvUniInputs *inputs = ov_preset_uni3detr.prepare(detector->net, batch, 4, FALSE);

    assert_true(inputs->passes->len > 1);
    ov_uni_inputs_free(inputs);
    for (int s = 0; s < 4; s++) {
        g_autoptr(GArray) alone = find(detector, cpu, &batch[s], 1, 0);
        g_autoptr(GArray) together = find(detector, cpu, batch, 4, s);

        assert_int_equal(alone->len > 0, batch[s].n_points > 0);
        assert_int_equal(alone->len, together->len);
        assert_true(alone->len == 0 || !memcmp(alone->data, together->data, alone->len * sizeof(OvFound)));
    }
    for (int s = 0; s < 4; s++)
        ov_example_clear(&batch[s]);
}

static void settings_are_the_published_ones_and_survive_a_model_file(void **state)
{
    OvNetSettings published = {0}, odd = {.voxel = 0.07, .range = {5, 9, 3}};
    g_autoptr(GError) error = NULL;

    assert_true(ov_uni_complete(&published, NULL) && ov_uni_complete(&odd, NULL));

    const OvUniShape shape = ov_uni_shape(&published);
    OvNetSettings again = odd;

    assert_memory_equal(shape.grid[0], ((int32_t[]){320, 320, 128}), sizeof shape.grid[0]);
    assert_memory_equal(shape.grid[3], ((int32_t[]){40, 40, 15}), sizeof shape.grid[0]);
    assert_true(ov_uni_complete(&again, NULL));
    assert_memory_equal(again.range, odd.range, sizeof odd.range);
    assert_false(ov_uni_complete(&(OvNetSettings){.range = {100, 100, 3}}, &error));
    assert_non_null(strstr(error->message, "too large"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(farthest_points_equal_the_plain_scan),
        cmocka_unit_test(every_point_has_a_window_that_answers_for_it),
        cmocka_unit_test(a_far_point_adds_no_window_for_itself_or_the_gap),
        cmocka_unit_test(training_reaches_every_object_of_a_large_scene),
        cmocka_unit_test(a_step_takes_empty_scenes_and_more_objects_than_queries),
        cmocka_unit_test(a_scene_is_the_same_alone_or_in_any_pass),
        cmocka_unit_test(settings_are_the_published_ones_and_survive_a_model_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The CUDA kernels' index arithmetic and launch shapes, against plain loops. */
#include "../../cuda/plan.h"
#include "base/random.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const int processor_counts[] = {1, 46, 108, 132};
enum { CARDS = sizeof processor_counts / sizeof *processor_counts, TRIES = 3000 };

/* Small numbers as often as large ones. */
static int32_t any_size(OvRandom *random, int bits)
{
    return 1 + (int32_t)ov_random_below(random, ((size_t)1 << (1 + ov_random_below(random, bits))) - 1);
}

static uint32_t quarter_of_the_bits(OvRandom *random)
{
    const uint64_t bits = ov_random_bits(random);

    return (uint32_t)(bits & bits >> 32);
}

static void divider_divides(void **state)
{
    OvRandom random = ov_random(0, "divider", 0);

    for (int32_t divisor = 1; divisor <= 4100; divisor++) {
        const int32_t top = INT32_MAX / divisor * divisor;
        const int32_t numbers[] = {0, divisor - 1, divisor, top - 1, top, INT32_MAX, any_size(&random, 31)};

        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
            assert_int_equal(ov_divide(numbers[i], ov_divider(divisor)), numbers[i] / divisor);
    }
}

/* The hardware's rule: address bits 4 to 6 are flipped by bits 7 to 9. */
static void swizzle_is_hoppers_and_spreads_over_banks(void **state)
{
    for (int chunk = 0; chunk < OV_LINE / OV_VECTOR; chunk++)
        for (int first = 0; first < OV_CONV_TILE; first += 8) {
            unsigned banks = 0;

            for (int line = first; line < first + 8; line++) {
                const int plain = line * OV_LINE_BYTES + chunk * OV_CHUNK_BYTES;

                assert_int_equal(ov_swizzle(line, chunk), plain ^ (plain >> 3 & 0x70));
                banks |= 1U << ov_swizzle(line, chunk) % OV_LINE_BYTES / OV_CHUNK_BYTES;
            }
            assert_int_equal(banks, 0xff);
        }
}

static void steps_are_those_with_a_tap_in_use(void **state)
{
    OvRandom random = ov_random(0, "steps", 0);

    for (int n = 0; n < TRIES; n++) {
        const int taps = 1 + (int)ov_random_below(&random, 27), channels = OV_VECTOR * any_size(&random, 6);
        const int steps = (int)ov_ceil_div(taps * channels, OV_LINE);
        const uint32_t used = quarter_of_the_bits(&random) & ((1U << taps) - 1);
        int next = ov_conv_next_step(0, steps, used, ov_divider(channels));

        for (int step = 0; step < steps; step++) {
            bool needed = false;

            for (int term = step * OV_LINE; term < (step + 1) * OV_LINE && term < taps * channels;
                 term += OV_VECTOR)
                needed |= used >> term / channels & 1;
            assert_int_equal(next == step, needed);
            if (needed)
                next = ov_conv_next_step(step + 1, steps, used, ov_divider(channels));
        }
        assert_int_equal(next, steps);
    }
}

static void widths_fit_the_layer_and_fill_the_card(void **state)
{
    assert_int_equal(ov_conv_width(256, 1500, 256, 132), 256);
    assert_int_equal(ov_conv_width(256, 1500, 128, 132), 128);
    assert_int_equal(ov_conv_width(96, 1500, 256, 132), 128);
    assert_int_equal(ov_conv_width(8, 1500, 256, 132), 64);
    assert_int_equal(ov_conv_width(256, 60, 256, 132), 128);
    assert_int_equal(ov_conv_width(256, 0, 256, 132), 64);
}

static void weight_gradient_parts_cover_the_rows_and_fill_the_card(void **state)
{
    OvRandom random = ov_random(0, "parts", 0);

    assert_true(ov_conv_part_steps(0, 1, 132) > 0);
    for (int n = 0; n < TRIES; n++) {
        const int steps = any_size(&random, 24), tiles = any_size(&random, 8),
                  slots = processor_counts[n % CARDS];
        const int each = ov_conv_part_steps(steps, tiles, slots);
        const int64_t blocks = ov_ceil_div(steps, each) * tiles;

        assert_in_range(each, 1, steps);
        assert_in_range(blocks / tiles, 1, OV_MAX_GRID_YZ);
        if (steps > 100000)
            assert_true(blocks > 0.9 * (double)(ov_ceil_div(blocks, slots) * slots));
    }
}

static void folds_give_each_row_and_column_one_thread(void **state)
{
    OvRandom random = ov_random(0, "folds", 0);

    for (int n = 0; n < TRIES; n++) {
        const int vectors = any_size(&random, 22), rows = any_size(&random, 31) - 1;
        const OvFold fold = ov_fold(vectors, rows, any_size(&random, 15), processor_counts[n % CARDS]);

        assert_int_equal(fold.across * fold.down, OV_BLOCK);
        assert_in_range(vectors, (fold.tiles - 1) * fold.across + 1, fold.tiles * fold.across);
        assert_in_range(fold.parts, 1, OV_MAX_GRID_YZ);
        assert_int_equal(ov_part_start(rows, 0, fold.parts), 0);
        assert_int_equal(ov_part_start(rows, fold.parts, fold.parts), rows);
        for (int part = 0; part < fold.parts; part++)
            assert_in_range(ov_part_start(rows, part + 1, fold.parts) - ov_part_start(rows, part, fold.parts),
                            rows / fold.parts, rows / fold.parts + 1);
    }
}

static void vectors_need_alignment(void **state)
{
    _Alignas(OV_CHUNK_BYTES) uint16_t values[OV_LINE];

    assert_true(ov_has_vectors(&(OvMatrix){0}));
    assert_true(ov_has_vectors(&(OvMatrix){values + 8, 2, 8, 24, OV_BF16}));
    assert_false(ov_has_vectors(&(OvMatrix){values + 4, 2, 8, 24, OV_BF16}));
    assert_false(ov_has_vectors(&(OvMatrix){values, 2, 12, 24, OV_BF16}));
    assert_false(ov_has_vectors(&(OvMatrix){values, 2, 8, 20, OV_BF16}));
}

static void grid_tables_are_each_others_reverse(void **state)
{
    OvRandom random = ov_random(0, "grids", 0);

    for (int n = 0; n < 100; n++) {
        OvGrid g = {.scenes = 2};
        int inputs = g.scenes, outputs = g.scenes, taps = 1, pairs = 0;

        for (int a = 0; a < 3; a++) {
            taps *= g.kernel[a] = 1 + (int)ov_random_below(&random, 3);
            g.stride[a] = 1 + (int)ov_random_below(&random, 4);
            g.pad[a] = (int)ov_random_below(&random, 2);
            inputs *= g.in[a] = g.kernel[a] + (int)ov_random_below(&random, 6);
            outputs *= g.out[a] = (g.in[a] + 2 * g.pad[a] - g.kernel[a]) / g.stride[a] + 1;
        }
        for (int tap = 0; tap < taps; tap++) {
            for (int row = 0; row < outputs; row++) {
                const int in = ov_grid_input(&g, row, tap);

                assert_true(in < 0 || (in < inputs && ov_grid_output(&g, in, tap) == row));
                pairs += in >= 0;
            }
            for (int row = 0; row < inputs; row++)
                pairs -= ov_grid_output(&g, row, tap) >= 0;
        }
        assert_int_equal(pairs, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(divider_divides),
        cmocka_unit_test(swizzle_is_hoppers_and_spreads_over_banks),
        cmocka_unit_test(steps_are_those_with_a_tap_in_use),
        cmocka_unit_test(widths_fit_the_layer_and_fill_the_card),
        cmocka_unit_test(weight_gradient_parts_cover_the_rows_and_fill_the_card),
        cmocka_unit_test(folds_give_each_row_and_column_one_thread),
        cmocka_unit_test(vectors_need_alignment),
        cmocka_unit_test(grid_tables_are_each_others_reverse)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/csv.h"
#include "base/parallel.h"
#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "base/tool.h"
#include "base/tree.h"
#include "formats/image_names.h"
#include "geom/camera.h"

#include <math.h>
#include <omp.h>
#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static void *square(size_t item, void *context, GError **error)
{
    g_usleep(item * 7919 % 300);
    if (item == 60 || item == 61) {
        ov_fail(error, "item %zu", item);
        return NULL;
    }
    return g_memdup2(&(size_t){item * item}, sizeof(size_t));
}

static gboolean expect_next(size_t item, void *result, void *next, GError **error)
{
    return (item == (*(size_t *)next)++ && *(size_t *)result == item * item) ||
           ov_fail(error, "out of order");
}

static void parallel_work_comes_out_in_order_and_stops_at_the_first_error(void **state)
{
    for (int threads = 1; threads <= 5; threads += 2) {
        size_t next = 10;
        const OvJob job = {NULL, square, expect_next, g_free, &next};
        g_autoptr(GError) error = NULL;

        omp_set_num_threads(threads);
        assert_true(ov_parallel(&job, 10, 50, &error));
        assert_false(ov_parallel(&job, 50, 500, &error));
        assert_string_equal(error->message, "item 60");
        assert_int_equal(next, 60);
    }
}

static void shards_cover_every_item_once(void **state)
{
    for (size_t n = 0; n < 20; n++) {
        for (size_t count = 1; count < 25; count++) {
            size_t first, end = 0;

            for (size_t i = 0, last_end = 0; i < count; i++, last_end = end) {
                ov_shard_range(&first, &end, (OvShard){i, count}, n);
                assert_int_equal(first, last_end);
                assert_in_range(end - first, n / count, n / count + 1);
            }
            assert_int_equal(end, n);
        }
    }
}

static void random_streams_are_normal_and_independent(void **state)
{
    enum { N = 40000 };
    double sum = 0, squares = 0, products = 0;

    for (int i = 0; i < N; i++) {
        OvRandom a = ov_random(1, "ab", i), b = ov_random(1, "ba", i);
        double x = ov_random_normal(&a);

        sum += x;
        squares += x * x;
        products += x * ov_random_normal(&b);
    }
    assert_float_equal(sum / N, 0, 0.02);
    assert_float_equal(squares / N, 1, 0.03);
    assert_float_equal(products / N, 0, 0.02);
}

static void random_text(char *text, size_t size, OvRandom *random)
{
    static const char alphabet[] = "a ,;\"'=+-@\n\t:#[~";
    size_t n = ov_random_below(random, size);

    for (size_t i = 0; i < n; i++)
        text[i] = alphabet[ov_random_below(random, sizeof alphabet - 1)];
    text[n] = '\0';
}

static void any_text_comes_back_from_csv_and_yaml(void **state)
{
    OvRandom random = ov_random(0, "text", 0);

    for (int i = 0; i < 3000; i++) {
        char text[7];
        g_autofree char *line = NULL;
        g_autoptr(GPtrArray) fields = g_ptr_array_new();
        size_t size;
        FILE *stream = open_memstream(&line, &size);

        random_text(text, sizeof text, &random);
        ov_csv_put_text(stream, text);
        fputs(",end\n", stream);
        fclose(stream);
        assert_true(ov_csv_record(fields, &(OvCsv){line, ','}));
        assert_int_equal(fields->len, 2);
        assert_int_equal(strspn(fields->pdata[0], "=+-@"), 0);
        assert_string_equal(ov_csv_text(fields->pdata[0]), text);

        g_autoptr(json_t) tree = json_pack("{s[s]}", text, text);
        g_autofree char *yaml = ov_yaml_format(tree);
        g_autoptr(json_t) back = ov_yaml_parse(yaml, "test", NULL);

        assert_true(json_equal(tree, back));
    }
}

static void yaml_that_is_ambiguous_or_explosive_is_refused(void **state)
{
    g_autoptr(GString) bomb = g_string_new("a0: &a0 [x, x]\n");
    g_autofree char *deep = g_strnfill(100, '[');

    for (int i = 1; i < 40; i++)
        g_string_append_printf(bomb, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);

    const char *const cases[][2] = {{"a: 1\na: 2", "line 2: 'a' is given twice"},
                                    {"a: 1\n---\nb: 2", "a second"},
                                    {bomb->str, "at most"},
                                    {deep, "at most"},
                                    {"a:\n\tb: 1", "indented with tabs"},
                                    {"a:\u00a01\nb: 2", "no-break spaces"},
                                    {"a: [1", "invalid YAML"}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        assert_null(ov_yaml_parse(cases[i][0], "test", &error));
        assert_non_null(strstr(error->message, cases[i][1]));
    }
}

static void a_comma_is_a_decimal_mark_only_where_it_parts_nothing(void **state)
{
    static const struct {
        const char *text;
        guint n;
        double last;
    } cases[] = {{"525 525 319,5 239,5", 4, 239.5},
                 {"1,5;-2,25", 2, -2.25},
                 {"1,5", 2, 5},
                 {" 1,5 ", 2, 5},
                 {"1, 5, 2", 3, 2},
                 {"1,2,3 4,5,6", 6, 6},
                 {"[[1,0] [0,1]]", 4, 1},
                 {"1.5,2 3,4", 4, 4}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GArray) numbers = ov_text_numbers(cases[i].text, NULL);

        assert_int_equal(numbers->len, cases[i].n);
        assert_true(g_array_index(numbers, double, numbers->len - 1) == cases[i].last);
    }
}

static void relative_paths_lead_back(void **state)
{
    const char *const cases[][3] = {{"/a/b/c.h5", "/a/b", "c.h5"},
                                    {"/a/bb/c.h5", "/a/b", "../bb/c.h5"},
                                    {"/a/c.h5", "/", "a/c.h5"},
                                    {"/c.h5", "/a/b", "../../c.h5"}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *relative = ov_path_relative(cases[i][0], cases[i][1]);

        assert_string_equal(relative, cases[i][2]);
    }
}

static void an_image_name_fits_only_its_own_scan(void **state)
{
    g_autoptr(OvImageNames) names = ov_image_names_new();

    ov_image_names_add(names, "scans/a/color/12.jpg", 0);
    ov_image_names_add(names, "scans/b/color/12.jpg", 1);
    ov_image_names_add(names, "scans/b/color/13.jpg", 2);
    assert_int_equal(ov_image_names_find(names, "D:\\data\\scans\\b\\color\\12.PNG"), 1);
    assert_int_equal(ov_image_names_find(names, "./a//color/12.jpg"), 0);
    assert_int_equal(ov_image_names_find(names, "13.jpg"), 2);
    assert_int_equal(ov_image_names_find(names, "12.jpg"), OV_IMAGE_AMBIGUOUS);
    assert_int_equal(ov_image_names_find(names, "scans/c/color/13.jpg"), OV_IMAGE_UNKNOWN);
}

static void a_transform_and_its_inverse_cancel(void **state)
{
    const OvRigid b_from_a = {{{0.36, 0.48, -0.8, 1}, {-0.8, 0.6, 0, 2}, {0.48, 0.64, 0.6, 3}}};
    const OvRigid mirror = {{{-1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
    const OvRigid a_from_b = ov_rigid_inverse(&b_from_a), same = ov_rigid_compose(&a_from_b, &b_from_a);

    for (int i = 0; i < 12; i++)
        assert_float_equal(same.m[i / 4][i % 4], (i / 4 == i % 4), 1e-6);
    assert_true(ov_rigid_is_valid(&b_from_a));
    assert_false(ov_rigid_is_valid(&mirror));
    assert_false(ov_rigid_is_valid(&(OvRigid){{{-INFINITY}}}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parallel_work_comes_out_in_order_and_stops_at_the_first_error),
        cmocka_unit_test(shards_cover_every_item_once),
        cmocka_unit_test(random_streams_are_normal_and_independent),
        cmocka_unit_test(any_text_comes_back_from_csv_and_yaml),
        cmocka_unit_test(yaml_that_is_ambiguous_or_explosive_is_refused),
        cmocka_unit_test(a_comma_is_a_decimal_mark_only_where_it_parts_nothing),
        cmocka_unit_test(relative_paths_lead_back),
        cmocka_unit_test(an_image_name_fits_only_its_own_scan),
        cmocka_unit_test(a_transform_and_its_inverse_cancel),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

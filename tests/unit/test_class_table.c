/* Which of the shipped table's classes are a name's distractors. */
#include "store/class_table.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static OvClassTable *table;

static bool *distractors_of(const OvClass *entry)
{
    bool *distractors = g_new(bool, (size_t)table->rows->n);

    ov_class_table_distractors(distractors, table, entry);
    return distractors;
}

static void known_distractors(void **state)
{
    static const struct {
        char *asked, *row;
        bool expected;
    } cases[] = {
        {"table", "table", false},
        {"table", "coffee table", false},
        {"table", "desk", true},
        {"table", "table lamp", true},
        {"table", "wall", true},
        {"table", "object", false},
        {"Couches", "sofa", false},
        {"office_chair", "chair", false},
        {"office chair", "armchair", true},
        {"chair", "recliner", false},
        {"recliner", "chair", false},
        {"board", "ironing board", true},
        {"red office chair", "office chair", false},
        {"red office chair", "chair", false},
        {"red office chair", "armchair", true},
        {"dentist chair", "armchair", true},
        {"electrical outlet", "power outlet", false},
        {"traffic light", "ceiling light", true},
        {"seats", "loveseat", false},
        {"appliances", "toaster", false},
        {"machine", "washing machine", false},
        {"elephant", "dog", true},
        {"object", "cup", false},
        {"object", "floor", true},
        {"s", "cup", true},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree bool *distractors = distractors_of(&(OvClass){.name = cases[i].asked});
        const bool found = distractors[ov_vocab_find(table->rows, cases[i].row)];

        if (found != cases[i].expected)
            fail_msg("%s %s a distractor of %s", cases[i].row, found ? "is" : "is not", cases[i].asked);
    }
}

static void truth_labels_are_no_distractors(void **state)
{
    g_autofree bool *distractors =
        distractors_of(&(OvClass){.name = "toilet", .truth = (char *[]){"toilet", "urinal", NULL}});

    assert_int_equal(distractors[ov_vocab_find(table->rows, "urinal")], false);
}

/* Completing a vocabulary gives a class only the aliases that no other class has taken. */
static void distractors_ignore_the_other_classes(void **state)
{
    g_auto(GStrv) names = ov_vocab_names(table->rows);
    g_autoptr(OvVocab) all = ov_vocab_from_names((const char *const *)names, NULL);

    assert_true(ov_vocab_complete(all, NULL));
    for (int i = 0; i < all->n; i++) {
        g_autofree bool *among_all = distractors_of(&all->classes[i]);
        g_autofree bool *with_all_aliases = distractors_of(&table->rows->classes[i]);
        g_autofree bool *bare = distractors_of(&(OvClass){.name = names[i]});

        assert_memory_equal(among_all, bare, (size_t)all->n * sizeof *bare);
        assert_memory_equal(with_all_aliases, bare, (size_t)all->n * sizeof *bare);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_distractors),
        cmocka_unit_test(truth_labels_are_no_distractors),
        cmocka_unit_test(distractors_ignore_the_other_classes),
    };
    g_autoptr(OvClassTable) shipped = table = ov_class_table_read(NULL);

    return table ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}

/* Which of the shipped table's classes are a name's distractors. */
#include "store/class_table.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static OvClassTable *table;

static OvRelation *relations_of(const OvClass *entry)
{
    OvRelation *relations = g_new(OvRelation, (size_t)table->rows->n);

    ov_class_table_relate(relations, table, entry);
    return relations;
}

static void known_relations(void **state)
{
    static const struct {
        char *asked, *row;
        OvRelation expected;
    } cases[] = {
        {"table", "table", OV_SYNONYM},
        {"table", "coffee table", OV_KIND},
        {"table", "desk", OV_DISTRACTOR},
        {"table", "table lamp", OV_DISTRACTOR},
        {"table", "wall", OV_DISTRACTOR},
        {"table", "object", OV_PARENT},
        {"Couches", "sofa", OV_SYNONYM},
        {"office_chair", "chair", OV_PARENT},
        {"office chair", "armchair", OV_DISTRACTOR},
        {"chair", "recliner", OV_KIND},
        {"recliner", "chair", OV_PARENT},
        {"board", "ironing board", OV_DISTRACTOR},
        {"red office chair", "office chair", OV_PARENT},
        {"red office chair", "chair", OV_PARENT},
        {"red office chair", "armchair", OV_DISTRACTOR},
        {"red chair", "armchair", OV_PARENT},
        {"seats", "loveseat", OV_KIND},
        {"appliances", "toaster", OV_KIND},
        {"machine", "washing machine", OV_KIND},
        {"elephant", "dog", OV_DISTRACTOR},
        {"object", "cup", OV_KIND},
        {"object", "floor", OV_DISTRACTOR},
        {"s", "cup", OV_DISTRACTOR},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree OvRelation *relations = relations_of(&(OvClass){.name = cases[i].asked});
        const OvRelation found = relations[ov_vocab_find(table->rows, cases[i].row)];

        if (found != cases[i].expected)
            fail_msg("%s is %d to %s, not %d", cases[i].row, found, cases[i].asked, cases[i].expected);
    }
}

static void truth_labels_are_no_distractors(void **state)
{
    g_autofree OvRelation *relations =
        relations_of(&(OvClass){.name = "toilet", .truth = (char *[]){"toilet", "urinal", NULL}});

    assert_int_equal(relations[ov_vocab_find(table->rows, "urinal")], OV_KIND);
}

/* Completing a vocabulary gives a class only the aliases that no other class has taken. */
static void relations_ignore_the_other_classes(void **state)
{
    g_auto(GStrv) names = ov_vocab_names(table->rows);
    g_autoptr(OvVocab) all = ov_vocab_from_names((const char *const *)names, NULL);

    assert_true(ov_vocab_complete(all, NULL));
    for (int i = 0; i < all->n; i++) {
        g_autofree OvRelation *among_all = relations_of(&all->classes[i]);
        g_autofree OvRelation *with_all_aliases = relations_of(&table->rows->classes[i]);
        g_autofree OvRelation *bare = relations_of(&(OvClass){.name = names[i]});

        assert_memory_equal(among_all, bare, (size_t)all->n * sizeof *bare);
        assert_memory_equal(with_all_aliases, bare, (size_t)all->n * sizeof *bare);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_relations),
        cmocka_unit_test(truth_labels_are_no_distractors),
        cmocka_unit_test(relations_ignore_the_other_classes),
    };
    g_autoptr(OvClassTable) shipped = table = ov_class_table_read(NULL);

    return table ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}

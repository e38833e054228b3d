#include "stages/discover/match/facts.h"

#include "base/identity.h"
#include "base/tree.h"
#include "store/class_table.h"

struct OvClassFacts {
    OvClassTable *table;
    int *rows;     /* by class: its row of the table, or -1 */
    bool *common;  /* by row */
    json_t *parts; /* from a row's name to a list of its wholes */
};

void ov_class_facts_free(OvClassFacts *facts)
{
    if (!facts)
        return;
    ov_class_table_free(facts->table);
    json_decref(facts->parts);
    g_free(facts->rows);
    g_free(facts->common);
    g_free(facts);
}

OvClassFacts *ov_class_facts_read(const OvVocab *vocab, GError **error)
{
    g_autofree char *path = ov_data_path("indoor-objects.yaml");
    g_autoptr(OvClassFacts) facts = g_new0(OvClassFacts, 1);
    g_autoptr(json_t) tree = ov_yaml_read(path, error);
    json_t *name;
    size_t i;

    if (!tree || !(facts->table = ov_class_table_read(error)))
        return NULL;
    facts->parts = json_incref(json_object_get(tree, "parts"));
    facts->common = g_new0(bool, (size_t)facts->table->rows->n);
    json_array_foreach (json_object_get(tree, "common"), i, name) {
        const int row =
            json_is_string(name) ? ov_vocab_find(facts->table->rows, json_string_value(name)) : -1;

        if (row < 0) {
            ov_fail(error, "%s: common, entry %zu: expected a class of the table", path, i + 1);
            return NULL;
        }
        facts->common[row] = true;
    }
    facts->rows = g_new(int, (size_t)vocab->n);
    for (int c = 0; c < vocab->n; c++)
        facts->rows[c] = ov_class_table_find(facts->table, &vocab->classes[c]);
    return g_steal_pointer(&facts);
}

static const OvClass *row_of(const OvClassFacts *facts, int32_t label)
{
    return facts && label >= 0 && facts->rows[label] >= 0 ? &facts->table->rows->classes[facts->rows[label]]
                                                          : NULL;
}

bool ov_class_is_rare(const OvClassFacts *facts, int32_t label)
{
    return row_of(facts, label) && !facts->common[facts->rows[label]];
}

bool ov_class_is_kind(const OvClassFacts *facts, int32_t label, int32_t parent)
{
    const OvClass *kind = row_of(facts, label), *general = row_of(facts, parent);

    return kind && general && ov_class_table_is_kind(facts->table, kind->name, general->name);
}

bool ov_class_is_part(const OvClassFacts *facts, int32_t label, int32_t whole)
{
    const OvClass *part = row_of(facts, label), *around = row_of(facts, whole);
    const json_t *wholes = part ? json_object_get(facts->parts, part->name) : NULL, *entry;
    size_t i;

    json_array_foreach (wholes, i, entry) {
        const char *name = json_string_value(entry);

        if (g_strcmp0(name, OV_UNNAMED) == 0 ||
            (name && around &&
             (g_str_equal(name, around->name) || g_strcmp0(name, around->mid) == 0 ||
              g_strcmp0(name, around->top) == 0 || ov_class_table_is_kind(facts->table, around->name, name))))
            return true;
    }
    return false;
}

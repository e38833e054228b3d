/* Picking and renaming boxes by a vocabulary. */
#include "store/vocab.h"

#include "base/log.h"

#include <string.h>

typedef int Lookup(const OvVocab *vocab, const char *name);

/* No rows, the vocabulary's classes, and the columns of `from`. */
static OvBoxes *boxes_for(const OvVocab *vocab, const OvBoxes *from)
{
    OvBoxes *boxes = ov_boxes_new(&from->protocol, NULL);

    for (int i = 0; i < vocab->n; i++)
        ov_names_add(boxes->classes, vocab->classes[i].name);
    for (const OvColumn *column = from->columns; column < from->columns + from->n_columns; column++)
        ov_boxes_add_column(boxes, column->name,
                            g_str_equal(column->name, OV_CLASS_SCORES) ? (size_t)vocab->n : column->width,
                            column->integer);
    return boxes;
}

/* Classes that become one keep the highest of their scores. */
static void copy_row(OvBoxes *to, const OvBoxes *from, size_t row, const int *class_of)
{
    size_t new_row = ov_boxes_add(to, from->box[row], class_of[from->label[row]], from->score[row]);

    ov_boxes_share_points(to, new_row, from, row);
    for (size_t c = 0; c < from->n_columns; c++) {
        const OvColumn *column = &from->columns[c];
        const float *values = column->values + row * column->width;
        float *new_values = to->columns[c].values + new_row * to->columns[c].width;

        if (!g_str_equal(column->name, OV_CLASS_SCORES)) {
            memcpy(new_values, values, column->width * sizeof *values);
            continue;
        }
        for (size_t k = 0; k < MIN(column->width, from->classes->n); k++)
            if (class_of[k] >= 0)
                new_values[class_of[k]] = MAX(new_values[class_of[k]], values[k]);
    }
}

static OvBoxes *pick_boxes(const OvVocab *vocab, const OvBoxes *from, Lookup *lookup, OvPick pick)
{
    OvBoxes *picked = boxes_for(vocab, from);
    g_autofree int *class_of = g_new(int, from->classes->n + 1);

    for (size_t k = 0; k < from->classes->n; k++)
        class_of[k] = lookup(vocab, from->classes->name[k]);
    for (size_t s = 0; s < from->scenes->n; s++) {
        ov_boxes_add_scene(picked, from->scenes->name[s]);
        for (size_t row = from->offsets[s]; row < from->offsets[s + 1]; row++) {
            int index = from->label[row] < 0 ? -1 : class_of[from->label[row]];

            if (index >= 0 && pick != (vocab->classes[index].base ? OV_PICK_NOVEL : OV_PICK_BASE))
                copy_row(picked, from, row, class_of);
        }
    }
    return picked;
}

/* The same for "end_table", "endtable" and "End-Tables". */
static char *loose_key(const char *name)
{
    char *key = ov_name_key(name), *end = key;

    for (const char *c = key; *c; c++)
        if (*c != ' ' && *c != '-' && (*c != 's' || c[1]))
            *end++ = *c;
    *end = '\0';
    return key;
}

/* Warns of each class that takes no label of the ground truth, though one is nearly its name. */
static void warn_of_spellings(const OvVocab *vocab, const OvBoxes *truth, OvPick pick)
{
    g_autoptr(GHashTable) unused = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree gboolean *label_occurs = g_new0(gboolean, truth->classes->n + 1); /* by label + 1 */
    g_autofree gboolean *has_truth = g_new0(gboolean, (size_t)vocab->n);

    for (size_t row = 0; row < truth->n; row++)
        label_occurs[truth->label[row] + 1] = TRUE;
    for (size_t k = 0; k < truth->classes->n; k++) {
        const int index = ov_vocab_find_truth(vocab, truth->classes->name[k]);

        if (label_occurs[k + 1] && index >= 0)
            has_truth[index] = TRUE;
        else if (label_occurs[k + 1])
            g_hash_table_insert(unused, loose_key(truth->classes->name[k]), truth->classes->name[k]);
    }
    for (int i = 0; i < vocab->n; i++) {
        g_autofree char *key = loose_key(vocab->classes[i].name);
        const char *label = g_hash_table_lookup(unused, key);

        if (label && !has_truth[i] && pick != (vocab->classes[i].base ? OV_PICK_NOVEL : OV_PICK_BASE))
            ov_warn("the class '%s' has no ground truth; to count the boxes labelled '%s', list that label "
                    "under the class's `truth` in the vocabulary",
                    vocab->classes[i].name, label);
    }
}

OvBoxes *ov_vocab_pick_truth(const OvVocab *vocab, const OvBoxes *truth, OvPick pick)
{
    g_auto(GStrv) names = ov_vocab_names(vocab);
    gboolean renamed = g_strv_equal((const char *const *)names, (const char *const *)truth->classes->name);

    if (!renamed)
        warn_of_spellings(vocab, truth, pick);
    return pick_boxes(vocab, truth, renamed ? ov_vocab_find : ov_vocab_find_truth, pick);
}

OvBoxes *ov_vocab_pick_found(const OvVocab *vocab, const OvBoxes *found, OvPick pick)
{
    return pick_boxes(vocab, found, ov_vocab_find, pick);
}

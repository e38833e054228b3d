/* Picking and renaming boxes by a vocabulary. */
#include "store/vocab.h"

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

OvBoxes *ov_vocab_pick_truth(const OvVocab *vocab, const OvBoxes *truth, OvPick pick)
{
    g_auto(GStrv) names = ov_vocab_names(vocab);
    gboolean renamed = g_strv_equal((const char *const *)names, (const char *const *)truth->classes->name);

    return pick_boxes(vocab, truth, renamed ? ov_vocab_find : ov_vocab_find_truth, pick);
}

OvBoxes *ov_vocab_pick_found(const OvVocab *vocab, const OvBoxes *found, OvPick pick)
{
    return pick_boxes(vocab, found, ov_vocab_find, pick);
}

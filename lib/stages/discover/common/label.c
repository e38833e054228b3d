#include "stages/discover/common/label.h"

#include "geom/iou.h"
#include "geom/nms.h"

#include <string.h>

typedef struct {
    const char *name;
    size_t offset, width;
    OvLabelColumns from; /* the least that has it */
    bool integer;
    bool read; /* otherwise it describes a pair, which whoever reads the file makes anew */
} Column;

enum { BOX_WIDTH = sizeof(OvBox) / sizeof(float), MAX_COUNT = 1 << 24 };

#define FIELD(name) offsetof(OvLabel, name)

static const Column COLUMNS[] = {
    {"frame", FIELD(frame), 1, OV_COLUMNS_LIFTED, .integer = true, .read = true},
    {"box2d", FIELD(box2d), 4, OV_COLUMNS_LIFTED, .read = true},
    {"score2d", FIELD(score2d), 1, OV_COLUMNS_LIFTED, .read = true},
    {"truncated", FIELD(truncated), 1, OV_COLUMNS_LIFTED, .integer = true, .read = true},
    {"masked", FIELD(masked), 1, OV_COLUMNS_LIFTED, .integer = true, .read = true},
    {OV_SEEN_BOX, FIELD(seen), BOX_WIDTH, OV_COLUMNS_LIFTED, .read = true},
    {"frames_searched", FIELD(frames_searched), 1, OV_COLUMNS_LIFTED, .integer = true, .read = true},
    {"votes", FIELD(votes), 1, OV_COLUMNS_LABELS, .integer = true, .read = true},
    {"proposal", FIELD(proposal_row), 1, OV_COLUMNS_LABELS, .integer = true, .read = true},
    {"name_score", FIELD(name_score), 1, OV_COLUMNS_LABELS, .read = true},
    {"lifted_box", FIELD(lifted), BOX_WIDTH, OV_COLUMNS_LABELS, .read = false},
    {"proposal_box", FIELD(proposal), BOX_WIDTH, OV_COLUMNS_LABELS, .read = false},
    {"iou", FIELD(iou), 1, OV_COLUMNS_LABELS, .read = false},
    {"score3d", FIELD(score3d), 1, OV_COLUMNS_LABELS, .read = false},
};

GArray *ov_labels_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(OvLabel));
}

/* A file may hold anything, so counts and indices are kept in range. */
static void read_field(OvLabel *label, const Column *column, const float *values)
{
    void *field = (char *)label + column->offset;

    if (column->integer)
        *(int32_t *)field = (int32_t)CLAMP(*values, -1, MAX_COUNT);
    else
        memcpy(field, values, column->width * sizeof *values);
}

GArray *ov_labels_of_scene(const OvBoxes *boxes, const char *scene, const int *class_map)
{
    const float *values[G_N_ELEMENTS(COLUMNS)];
    GArray *labels = ov_labels_new();
    size_t first, end;

    for (size_t c = 0; c < G_N_ELEMENTS(COLUMNS); c++)
        values[c] = COLUMNS[c].read ? ov_boxes_column(boxes, COLUMNS[c].name, COLUMNS[c].width) : NULL;
    ov_boxes_find_scene(&first, &end, boxes, scene);
    for (size_t row = first; row < end; row++) {
        OvLabel label = {.box = boxes->box[row],
                         .label = class_map && boxes->label[row] >= 0 ? class_map[boxes->label[row]] : -1,
                         .score = boxes->score[row],
                         .frame = -1,
                         .score2d = boxes->score[row],
                         .votes = 1,
                         .proposal_row = -1};

        for (size_t c = 0; c < G_N_ELEMENTS(COLUMNS); c++)
            if (values[c])
                read_field(&label, &COLUMNS[c], values[c] + row * COLUMNS[c].width);
        label.truncated = label.truncated > 0;
        label.votes = CLAMP(label.votes, 0, G_MAXINT16);
        if (!ov_box_is_valid(&label.seen))
            label.seen = label.box;
        g_array_append_val(labels, label);
    }
    return labels;
}

void ov_labels_append(OvBoxes *boxes, const char *scene, const GArray *labels, OvLabelColumns columns)
{
    const size_t first = boxes->n;

    ov_boxes_add_scene(boxes, scene);
    for (size_t i = 0; i < labels->len; i++) {
        const OvLabel *label = ov_label_at(labels, i);

        ov_boxes_add(boxes, label->box, label->label, label->score);
    }
    for (const Column *column = COLUMNS; column < COLUMNS + G_N_ELEMENTS(COLUMNS); column++) {
        if (column->from > columns)
            continue;
        float *values = ov_boxes_add_column(boxes, column->name, column->width, column->integer);

        for (size_t i = 0; i < labels->len; i++) {
            const void *field = (const char *)ov_label_at(labels, i) + column->offset;

            if (column->integer)
                values[first + i] = (float)*(const int32_t *)field;
            else
                memcpy(values + (first + i) * column->width, field, column->width * sizeof *values);
        }
    }
}

static int best_first(const void *left, const void *right)
{
    const OvLabel *a = left, *b = right;

    return (a->score < b->score) - (a->score > b->score);
}

void ov_labels_sort(GArray *labels)
{
    g_array_sort(labels, best_first);
}

size_t ov_labels_sweep(GArray *labels)
{
    const guint count = labels->len;
    guint kept = 0;

    for (size_t i = 0; i < count; i++)
        if (ov_label_at(labels, i)->score != OV_DROPPED)
            *ov_label_at(labels, kept++) = *ov_label_at(labels, i);
    g_array_set_size(labels, kept);
    return count - kept;
}

void ov_labels_suppress(GArray *labels, double max_iou, bool by_class)
{
    g_autoptr(GArray) all = g_array_copy(labels);
    g_autofree OvBox *boxes = ov_labels_boxes(all);
    g_autofree float *scores = g_new(float, all->len);
    g_autofree int32_t *classes = g_new(int32_t, all->len), *kept = g_new(int32_t, all->len);

    for (size_t i = 0; i < all->len; i++) {
        scores[i] = ov_label_at(all, i)->score;
        classes[i] = ov_label_at(all, i)->label;
    }
    g_array_set_size(labels,
                     (guint)ov_nms(boxes, scores, by_class ? classes : NULL, all->len, max_iou, kept));
    for (size_t i = 0; i < labels->len; i++)
        *ov_label_at(labels, i) = *ov_label_at(all, (size_t)kept[i]);
}

OvBox *ov_labels_boxes(const GArray *labels)
{
    OvBox *boxes = g_new(OvBox, labels->len);

    for (size_t i = 0; i < labels->len; i++)
        boxes[i] = ov_label_at(labels, i)->box;
    return boxes;
}

GArray *ov_labels_overlaps(const GArray *a, const GArray *b, double min_iou, GError **error)
{
    g_autofree OvBox *first = ov_labels_boxes(a), *second = ov_labels_boxes(b);
    GArray *overlaps = ov_box_overlaps(first, a->len, second, b->len, min_iou);

    if (!overlaps)
        ov_fail(error, "more than %d pairs of boxes overlap; raise --min-score2d or --min-score3d",
                OV_MAX_OVERLAPS);
    return overlaps;
}

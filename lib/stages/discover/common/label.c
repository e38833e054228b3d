#include "stages/discover/common/label.h"

#include "geom/iou.h"
#include "geom/nms.h"

#include <string.h>

typedef struct {
    const char *name;
    size_t offset, width;
    gboolean integer;
    OvLabelColumns from; /* the least that has it */
} Column;

enum { BOX_WIDTH = sizeof(OvBox) / sizeof(float) };

static const Column COLUMNS[] = {
    {"frame", offsetof(OvLabel, frame), 1, TRUE, OV_COLUMNS_LIFTED},
    {"box2d", offsetof(OvLabel, box2d), 4, FALSE, OV_COLUMNS_LIFTED},
    {"score2d", offsetof(OvLabel, score2d), 1, FALSE, OV_COLUMNS_LIFTED},
    {"truncated", offsetof(OvLabel, truncated), 1, TRUE, OV_COLUMNS_LIFTED},
    {"lifted_box", offsetof(OvLabel, lifted), BOX_WIDTH, FALSE, OV_COLUMNS_LABELS},
    {"proposal_box", offsetof(OvLabel, proposal), BOX_WIDTH, FALSE, OV_COLUMNS_LABELS},
    {"iou", offsetof(OvLabel, iou), 1, FALSE, OV_COLUMNS_LABELS},
    {"score3d", offsetof(OvLabel, score3d), 1, FALSE, OV_COLUMNS_LABELS},
    {"votes", offsetof(OvLabel, votes), 1, TRUE, OV_COLUMNS_LABELS},
};

GArray *ov_labels_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(OvLabel));
}

GArray *ov_labels_of_scene(const OvBoxes *boxes, const char *scene, const int *class_map)
{
    const float *frames = ov_boxes_column(boxes, "frame", 1), *box2d = ov_boxes_column(boxes, "box2d", 4);
    const float *score2d = ov_boxes_column(boxes, "score2d", 1),
                *truncated = ov_boxes_column(boxes, "truncated", 1),
                *votes = ov_boxes_column(boxes, "votes", 1);
    GArray *labels = ov_labels_new();
    size_t first, end;

    ov_boxes_find_scene(&first, &end, boxes, scene);
    for (size_t row = first; row < end; row++) {
        const bool has_frame = frames && frames[row] >= 0 && frames[row] < (float)G_MAXINT32;
        OvLabel label = {.box = boxes->box[row],
                         .label = class_map && boxes->label[row] >= 0 ? class_map[boxes->label[row]] : -1,
                         .score = boxes->score[row],
                         .frame = has_frame ? (int32_t)frames[row] : -1,
                         .score2d = score2d ? score2d[row] : boxes->score[row],
                         .truncated = truncated && truncated[row] > 0,
                         .votes = votes ? (int32_t)CLAMP(votes[row], 0, G_MAXINT16) : 1};

        if (box2d)
            memcpy(label.box2d, box2d + 4 * row, sizeof label.box2d);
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

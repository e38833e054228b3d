#include "geom/nms.h"

#include "geom/box_tree.h"

#include <stdlib.h>

typedef struct {
    float score;
    int32_t row;
} Ranked;

static int best_first(const void *left, const void *right)
{
    const Ranked *a = left, *b = right;

    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->row < b->row ? -1 : 1;
}

void ov_rank_scores(const float *scores, size_t count, int32_t *order)
{
    if (count == 0)
        return;
    g_autofree Ranked *ranked = g_new(Ranked, count);

    for (size_t i = 0; i < count; i++)
        ranked[i] = (Ranked){scores[i], (int32_t)i};
    qsort(ranked, count, sizeof *ranked, best_first);
    for (size_t i = 0; i < count; i++)
        order[i] = ranked[i].row;
}

size_t ov_nms(const OvBox *boxes, const float *scores, const int32_t *labels, size_t count, double max_iou,
              int32_t *kept)
{
    g_autoptr(OvBoxTree) tree = ov_box_tree_new(boxes, count);
    g_autofree int32_t *near = g_new(int32_t, count);
    g_autofree bool *settled = g_new0(bool, count); /* kept or suppressed */
    size_t kept_count = 0;

    ov_rank_scores(scores, count, kept);
    for (size_t i = 0; i < count; i++) {
        const int32_t row = kept[i];

        if (settled[row])
            continue;
        settled[row] = true;
        kept[kept_count++] = row;
        for (size_t k = ov_box_tree_near(near, tree, &tree->prisms[row], 0); k-- > 0;)
            if (!settled[near[k]] && (!labels || labels[near[k]] == labels[row]))
                settled[near[k]] = ov_prism_iou(&tree->prisms[row], &tree->prisms[near[k]]) > max_iou;
    }
    return kept_count;
}

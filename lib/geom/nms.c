#include "geom/nms.h"

#include "geom/iou.h"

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
    g_autofree OvPrism *prisms = g_new(OvPrism, count);
    size_t kept_count = 0;

    ov_rank_scores(scores, count, kept);
    for (size_t i = 0; i < count; i++) {
        const int32_t row = kept[i];
        const OvPrism prism = ov_prism(&boxes[row]);
        bool suppressed = false;

        for (size_t k = 0; k < kept_count && !suppressed; k++)
            suppressed =
                (!labels || labels[kept[k]] == labels[row]) && ov_prism_iou(&prisms[k], &prism) > max_iou;
        if (!suppressed) {
            prisms[kept_count] = prism;
            kept[kept_count++] = row;
        }
    }
    return kept_count;
}

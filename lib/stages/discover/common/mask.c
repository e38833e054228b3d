#include "stages/discover/common/mask.h"

OvMaskIndex ov_mask_index(const OvMask *mask, const OvView *view)
{
    const float whole[4] = {0, 0, (float)view->color.width, (float)view->color.height};
    OvMaskIndex index = {.run_ends = g_new(uint32_t, mask->n_runs),
                         .n_runs = mask->n_runs,
                         .width = mask->width,
                         .height = mask->height,
                         .extent = ov_view_from_color(view, whole)};
    uint32_t end = 0;

    for (size_t i = 0; i < mask->n_runs; i++)
        index.run_ends[i] = end += mask->runs[i];
    return index;
}

void ov_mask_index_clear(OvMaskIndex *index)
{
    g_clear_pointer(&index->run_ends, g_free);
}

bool ov_mask_covers(const OvMaskIndex *index, float x, float y)
{
    if (!index->run_ends)
        return true;
    const float column = (x - index->extent.x0) / (index->extent.x1 - index->extent.x0) * (float)index->width;
    const float row = (y - index->extent.y0) / (index->extent.y1 - index->extent.y0) * (float)index->height;

    if (!(column >= 0 && row >= 0 && column < (float)index->width && row < (float)index->height))
        return false;
    const uint32_t place = (uint32_t)column * (uint32_t)index->height + (uint32_t)row;
    size_t low = 0, high = index->n_runs - 1;

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (index->run_ends[middle] <= place)
            low = middle + 1;
        else
            high = middle;
    }
    return low % 2 == 1;
}

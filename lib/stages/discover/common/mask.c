#include "stages/discover/common/mask.h"

OvMaskIndex ov_mask_index(const OvMask *mask, const OvView *view)
{
    const float whole[4] = {0, 0, (float)view->color.width, (float)view->color.height};
    OvMaskIndex index = {.run_ends = g_new(uint32_t, mask->n_runs),
                         .column_runs = g_new(uint32_t, mask->n_runs ? (size_t)mask->width + 1 : 0),
                         .width = mask->width,
                         .height = mask->height,
                         .extent = ov_view_from_color(view, whole)};
    uint32_t end = 0, column = 0;

    for (uint32_t run = 0; run < mask->n_runs; run++) {
        index.run_ends[run] = end += mask->runs[run];
        for (; column * (uint32_t)mask->height < end; column++)
            index.column_runs[column] = run;
    }
    if (mask->n_runs > 0)
        index.column_runs[column] = (uint32_t)mask->n_runs - 1;
    return index;
}

void ov_mask_index_clear(OvMaskIndex *index)
{
    g_clear_pointer(&index->run_ends, g_free);
    g_clear_pointer(&index->column_runs, g_free);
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
    const uint32_t *runs = index->column_runs + (uint32_t)column;
    size_t low = runs[0], high = runs[1];

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (index->run_ends[middle] <= place)
            low = middle + 1;
        else
            high = middle;
    }
    return low % 2 == 1;
}

#include "geom/coverage.h"

#include <math.h>
#include <stdint.h>

static const float NEXT_VIEW_WORTH = 0.3F;

double *ov_cell_worths_new(size_t cells)
{
    double *worth = g_new(double, cells + 1);

    for (size_t c = 0; c < cells; c++)
        worth[c] = 1;
    return worth;
}

static int by_gain(const void *left, const void *right, void *context G_GNUC_UNUSED)
{
    const OvCoveringView *a = left, *b = right;

    return a->gain != b->gain ? (a->gain < b->gain) - (a->gain > b->gain)
                              : (a->frame > b->frame) - (a->frame < b->frame);
}

static double gain_of(const GArray *cells, const double *worth, gboolean mean)
{
    double sum = 0;

    for (guint k = 0; k < cells->len; k++)
        sum += worth[g_array_index(cells, int32_t, k)];
    return !mean ? sum : cells->len ? sum / cells->len : 1;
}

/* A view's gain never rises, so one that leads even with its new gain is the best. */
size_t ov_cover_greedily(OvCoveringView *views, size_t n, size_t most, double *worth, gboolean mean)
{
    g_autofree OvCoveringView *offers = g_memdup2(views, n * sizeof *views);
    g_autoptr(GSequence) queue = g_sequence_new(NULL);
    size_t chosen = 0;

    for (size_t i = 0; i < n; i++) {
        offers[i].gain = INFINITY;
        g_sequence_insert_sorted(queue, &offers[i], by_gain, NULL);
    }
    while (chosen < MIN(most, n)) {
        GSequenceIter *first = g_sequence_get_begin_iter(queue);
        OvCoveringView *offer = g_sequence_get(first);

        offer->gain = gain_of(offer->cells, worth, mean);
        g_sequence_sort_changed(first, by_gain, NULL);
        if (!g_sequence_iter_is_begin(first))
            continue;
        g_sequence_remove(first);
        views[chosen++] = *offer;
        for (guint k = 0; k < offer->cells->len; k++)
            worth[g_array_index(offer->cells, int32_t, k)] *= NEXT_VIEW_WORTH;
    }
    return chosen;
}

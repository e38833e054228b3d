/* Greedy choice of the views that between them show the most surface. */
#pragma once

#include <glib.h>

typedef struct {
    size_t frame;        /* the caller's number for it; the lower wins a tie */
    const GArray *cells; /* of int32_t: those that it shows, once each */
    double gain;         /* set once it is chosen */
} OvCoveringView;

/* (cells), all 1. A cell's worth falls to 0.3^k once k chosen views show it: a second view still helps. */
double *ov_cell_worths_new(size_t cells);

/* Chooses up to `most` of the n views, each time the one of highest gain, writes them in that order to the
 * start of `views`, and returns how many. A view's gain is the sum of its cells' `worth`, which is updated.
 * With `mean` it is their mean, or 1 for a view without cells. */
size_t ov_cover_greedily(OvCoveringView *views, size_t n, size_t most, double *worth, gboolean mean);

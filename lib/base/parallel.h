/* Independent items on all threads, with results and errors in the items' order. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *what; /* the progress bar's label, or NULL for none */
    /* Any thread. Returns the item's result, or NULL with *error set. */
    void *(*work)(size_t item, void *context, GError **error);
    /* One thread at a time, in order; may be NULL. */
    gboolean (*emit)(size_t item, void *result, void *context, GError **error);
    GDestroyNotify free_result; /* may be NULL */
    void *context;
} OvJob;

/* Runs items first to end - 1, holding a few results a thread. A lone item runs outside any parallel
 * region, so its own OpenMP loops get the threads. */
OV_CHECKED gboolean ov_parallel(const OvJob *job, size_t first, size_t end, GError **error);

/* What --threads says; by default every core that this process may use. */
int ov_threads(void);
/* Starts OpenMP's threads, the first time. libgomp itself would exit, without a hint, if it could not. */
OV_CHECKED gboolean ov_threads_start(GError **error);

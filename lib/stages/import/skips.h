/* Counts of what an import leaves out. */
#pragma once

#include <glib.h>

typedef struct OvSkips OvSkips;

OvSkips *ov_skips_new(void);
void ov_skips_free(OvSkips *skips);

/* `what` is the kind: "frames with an invalid pose". The first place of each kind is kept. */
void ov_skips_add(OvSkips *skips, const char *what, const char *place);
/* A line for each kind. */
GStrv ov_skips_describe(const OvSkips *skips);

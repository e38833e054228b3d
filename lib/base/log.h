/* Messages and progress, on stderr. Any thread may call these. */
#pragma once

#include <glib.h>

void ov_log_set_quiet(gboolean quiet);
gboolean ov_log_is_quiet(void);
/* "TOOL: message" on one line, unless --quiet. */
void ov_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The same even with --quiet, for errors and for what a user must not miss. */
void ov_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A bar with the time left on a terminal; elsewhere a line a minute. */
typedef struct OvProgress OvProgress;

OvProgress *ov_progress_new(const char *what, size_t total);
void ov_progress_add(OvProgress *progress, size_t done);
void ov_progress_free(OvProgress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvProgress, ov_progress_free)

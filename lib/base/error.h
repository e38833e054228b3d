/* Errors: one line that names the file, the place, what was expected and what was found. */
#pragma once

#include <glib.h>

#define OV_CHECKED G_GNUC_WARN_UNUSED_RESULT
#define OV_ERROR ov_error_quark()

typedef enum { OV_ERROR_FAILED, OV_ERROR_USAGE, OV_ERROR_NO_TRUTH } OvErrorCode;

GQuark ov_error_quark(void);

/* Each sets *error and returns FALSE, for `return ov_fail(...)`. */
gboolean ov_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* A fault in the command line: the tool exits with 2. */
gboolean ov_misuse(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* "PATH: " and errno's text. */
gboolean ov_fail_errno(GError **error, const char *path);
/* Puts the place, and ": ", before the message that is already in *error. */
gboolean ov_fail_in(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

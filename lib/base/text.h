/* Text files as people save them. */
#pragma once

#include "base/error.h"

/* Text takes many times its size once it is cut into lines or parsed into a tree, so those have less. */
enum { OV_TEXT_MAX_MB = 1024, OV_LINES_MAX_MB = 256, OV_LINES_MAX = 5000000 };

/* UTF-8 text, without its byte-order mark and with every line end as "\n". */
OV_CHECKED char *ov_text_read(const char *path, GError **error);
/* The same, for a kind of file with a lower limit. */
OV_CHECKED char *ov_text_read_within(const char *path, size_t max_mb, GError **error);
/* Its lines, stripped of surrounding space. Empty ones stay, so entry i is line i + 1. */
OV_CHECKED GStrv ov_text_lines(const char *path, GError **error);

/* Whether all of `text`, but surrounding space, is one number. "inf" and "nan" count. */
OV_CHECKED gboolean ov_text_number(double *value, const char *text);
/* The same for a whole decimal number from `low` to `high`, both short of the limits of 64 bits. Unlike
 * g_ascii_string_to_signed() it ignores errno, which the lock in GLib's first conversion can set. */
OV_CHECKED gboolean ov_text_integer(gint64 *value, const char *text, gint64 low, gint64 high);
/* The numbers (doubles) in `text`, separated by space, commas, semicolons or brackets. Where space or
 * semicolons part them, they may have decimal commas. */
OV_CHECKED GArray *ov_text_numbers(const char *text, GError **error);

#include "base/text.h"

#include "base/input.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define QUOTED_BYTES 40
#define SPACES " \t\n\r"
#define SEPARATORS SPACES ",;[]"

char *ov_text_read(const char *path, GError **error)
{
    return ov_text_read_within(path, OV_TEXT_MAX_MB, error);
}

char *ov_text_read_within(const char *path, size_t max_mb, GError **error)
{
    GBytes *bytes = ov_input_bytes(path, max_mb, error);
    size_t size;
    const char *bad;

    if (!bytes)
        return NULL;

    g_autofree char *text = g_bytes_unref_to_data(bytes, &size);

    if (!g_utf8_validate_len(text, size, &bad)) {
        ov_fail(error, "%s: expected text in UTF-8, found another encoding or binary data at byte %td", path,
                bad - text);
        return NULL;
    }

    const char *from = text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    char *to = text;

    for (; *from; from++) {
        if (*from != '\r')
            *to++ = *from;
        else if (from[1] != '\n')
            *to++ = '\n';
    }
    *to = '\0';
    return g_steal_pointer(&text);
}

GStrv ov_text_lines(const char *path, GError **error)
{
    g_autofree char *text = ov_text_read_within(path, OV_LINES_MAX_MB, error);
    size_t n = 0;

    for (const char *end = text; end && (end = strchr(end, '\n')); end++) {
        if (++n > OV_LINES_MAX) {
            ov_fail(error, "%s: expected at most %d lines, found more", path, OV_LINES_MAX);
            return NULL;
        }
    }

    GStrv lines = text ? g_strsplit_set(text, "\n", -1) : NULL;

    for (GStrv line = lines; line && *line; line++)
        g_strstrip(*line);
    return lines;
}

gboolean ov_text_number(double *value, const char *text)
{
    char *end;

    *value = g_ascii_strtod(text, &end);
    return end != text && end[strspn(end, SPACES)] == '\0';
}

gboolean ov_text_integer(gint64 *value, const char *text, gint64 low, gint64 high)
{
    char *end;

    *value = g_ascii_strtoll(text, &end, 10);
    return end != text && end[strspn(end, SPACES)] == '\0' && *value >= low && *value <= high;
}

/* As in "525 319,5" and "0,5;1,5": other marks part the numbers, and none has a point or a second comma. */
static gboolean has_decimal_commas(const char *text)
{
    gboolean parted = FALSE, has_comma = FALSE;

    text += strspn(text, SPACES);
    if (!strchr(text, ',') || strpbrk(text, ".["))
        return FALSE;
    for (const char *c = text; *c; c++) {
        if (*c == ',' && (has_comma || c == text || !g_ascii_isdigit(c[-1]) || !g_ascii_isdigit(c[1])))
            return FALSE;
        has_comma |= *c == ',';
        if (strchr(SPACES ";", *c)) {
            parted |= g_ascii_isdigit(c[1]) || c[1] == '-';
            has_comma = FALSE;
        }
    }
    return parted;
}

GArray *ov_text_numbers(const char *text, GError **error)
{
    g_autofree char *with_points = has_decimal_commas(text) ? g_strdelimit(g_strdup(text), ",", '.') : NULL;
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(double));

    for (text = with_points ? with_points : text; *(text += strspn(text, SEPARATORS));) {
        size_t length = strcspn(text, SEPARATORS);
        char *end;
        double value = g_ascii_strtod(text, &end);

        if (end != text + length) {
            ov_fail(error, "expected a number, found '%.*s'", (int)MIN(length, QUOTED_BYTES), text);
            return NULL;
        }
        g_array_append_val(numbers, value);
        text = end;
    }
    return g_steal_pointer(&numbers);
}

#include "stages/view/losses.h"

#include "base/csv.h"
#include "base/text.h"

#include <math.h>

enum { MOST_POINTS = 300, MOST_COLUMNS = 256 };

static gboolean append_row(GArray *table, const GPtrArray *fields, guint width, GError **error)
{
    if (fields->len != width)
        return ov_fail(error, "expected %u values as in the header, found %u", width, fields->len);
    for (guint i = 0; i < width; i++) {
        const char *field = fields->pdata[i];
        double value = NAN;

        if (*field && !ov_text_number(&value, field))
            return ov_fail(error, "expected a number, found '%.40s'", field);
        g_array_append_val(table, value);
    }
    return TRUE;
}

static json_t *thinned_column(const GArray *table, size_t width, size_t column)
{
    const size_t rows = table->len / width, run = (rows + MOST_POINTS - 1) / MOST_POINTS;
    json_t *values = json_array();

    for (size_t first = 0; first < rows; first += run) {
        double sum = 0, count = 0;

        for (size_t row = first; row < MIN(first + run, rows); row++) {
            const double value = g_array_index(table, double, row *width + column);

            sum += isfinite(value) ? value : 0;
            count += isfinite(value) != 0;
        }
        json_array_append_new(values, isfinite(sum / count) ? json_real(sum / count) : json_null());
    }
    return values;
}

static json_t *parse_log(char *text, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    g_autoptr(GArray) table = g_array_new(FALSE, FALSE, sizeof(double));
    OvCsv csv = {.next = text, .separator = ','};
    char *last_line = strrchr(text, '\n');

    /* Training may be writing a row just now. */
    if (last_line)
        last_line[1] = '\0';
    if (!ov_csv_record(names, &csv) || names->len < 2 || names->len > MOST_COLUMNS) {
        ov_fail(error, "line 1: expected a training log's header, with 2 to %d columns", MOST_COLUMNS);
        return NULL;
    }
    while (csv.next && *csv.next) {
        const gboolean closed = ov_csv_record(fields, &csv) || ov_fail(error, "a quote is left open");

        if (closed && fields->len == 1 && !*(char *)fields->pdata[0])
            continue;
        if (!closed || !append_row(table, fields, names->len, error)) {
            ov_fail_in(error, "line %zu", csv.line);
            return NULL;
        }
    }
    json_t *columns = json_array();

    for (guint i = 0; i < names->len; i++)
        json_array_append_new(columns, json_pack("{s:s, s:o}", "name", names->pdata[i], "values",
                                                 thinned_column(table, names->len, i)));
    return columns;
}

json_t *ov_losses_read(const char *path, GError **error)
{
    g_autofree char *text = ov_text_read(path, error);
    g_autofree char *name = g_filename_display_basename(path);

    if (!text)
        return NULL;
    json_t *columns = parse_log(text, error);

    if (!columns) {
        ov_fail_in(error, "%s", path);
        return NULL;
    }
    return json_pack("{s:s, s:o}", "name", name, "columns", columns);
}

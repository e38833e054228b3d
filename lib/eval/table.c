#include "eval/table.h"

#include "base/csv.h"

#include <math.h>
#include <string.h>

/* What surrounds the cells of a row, and a bold figure. */
static const struct {
    const char *start, *between, *end, *bold_start, *bold_end;
} MARKS[] = {[OV_TABLE_TEXT] = {"", "  ", "\n", "", ""},
             [OV_TABLE_MARKDOWN] = {"| ", " | ", " |\n", "**", "**"},
             [OV_TABLE_LATEX] = {"", " & ", " \\\\\n", "\\textbf{", "}"}};

/* What stands for a character of a name. In LaTeX, a bracket or star that starts a row would be read as an
 * argument of the command before it. */
static const char *const ESCAPES[][128] = {
    [OV_TABLE_MARKDOWN] = {['<'] = "&lt;", ['&'] = "&amp;", ['~'] = "&#126;", ['$'] = "&#36;"},
    [OV_TABLE_LATEX] = {['\\'] = "\\textbackslash{}",
                        ['^'] = "\\textasciicircum{}",
                        ['~'] = "\\textasciitilde{}",
                        ['<'] = "\\textless{}",
                        ['>'] = "\\textgreater{}",
                        ['|'] = "\\textbar{}",
                        ['`'] = "\\textasciigrave{}",
                        ['['] = "{[}",
                        ['*'] = "{*}",
                        ['('] = "{(}"}};
static const char *const BACKSLASHED[] = {
    [OV_TABLE_TEXT] = "", [OV_TABLE_MARKDOWN] = "\\`*_[]|", [OV_TABLE_LATEX] = "#$%&_{}"};

static void clear_cell(void *cell)
{
    g_free(((OvCell *)cell)->text);
}

OvTable *ov_table_new(guint name_columns)
{
    OvTable *table = g_new(OvTable, 1);

    *table = (OvTable){.name_columns = name_columns,
                       .cells = g_array_new(FALSE, FALSE, sizeof(OvCell)),
                       .notes = g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(table->cells, clear_cell);
    return table;
}

void ov_table_free(OvTable *table)
{
    g_array_unref(table->cells);
    g_ptr_array_unref(table->notes);
    g_free(table);
}

void ov_table_add_name(OvTable *table, const char *name)
{
    g_array_append_vals(table->cells, &(OvCell){.text = g_utf8_make_valid(name, -1)}, 1);
}

void ov_table_add_heading(OvTable *table, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *name = g_strdup_vprintf(format, args);

    va_end(args);
    ov_table_add_name(table, name);
    table->columns++;
}

void ov_table_add_figure(OvTable *table, double value, int decimals, gboolean bold)
{
    char *text = isnan(value) ? g_strdup("") : g_strdup_printf("%.*f", decimals, value);

    g_array_append_vals(table->cells, &(OvCell){text, TRUE, bold}, 1);
}

static char *escape(const char *text, OvTableFormat format)
{
    GString *escaped = g_string_new(NULL);

    for (const char *at = text; *at; at++) {
        const guchar c = g_ascii_iscntrl(*at) ? ' ' : (guchar)*at;

        if (c < G_N_ELEMENTS(ESCAPES[0]) && ESCAPES[format][c])
            g_string_append(escaped, ESCAPES[format][c]);
        else
            g_string_append_printf(escaped, "%s%c", strchr(BACKSLASHED[format], c) ? "\\" : "", c);
        if (format == OV_TABLE_LATEX && c == '-' && at[1] == '-') /* or the two would be a dash */
            g_string_append(escaped, "{}");
    }
    return g_string_free(escaped, FALSE);
}

static char *cell_text(const OvCell *cell, OvTableFormat format)
{
    if (!cell->figure)
        return escape(cell->text, format);
    if (!*cell->text)
        return g_strdup("-");
    return cell->bold ? g_strconcat(MARKS[format].bold_start, cell->text, MARKS[format].bold_end, NULL)
                      : g_strdup(cell->text);
}

static void write_csv(FILE *stream, const OvTable *table)
{
    for (guint i = 0; i < table->cells->len; i++) {
        ov_csv_put_text(stream, g_array_index(table->cells, OvCell, i).text);
        fputc((i + 1) % table->columns ? ',' : '\n', stream);
    }
}

static void write_row(FILE *stream, const OvTable *table, char *const *texts, const long *widths,
                      OvTableFormat format)
{
    for (guint c = 0; c < table->columns; c++) {
        const int room = (int)(widths[c] - g_utf8_strlen(texts[c], -1));

        fprintf(stream, "%s%*s%s%*s", c ? MARKS[format].between : MARKS[format].start,
                c < table->name_columns ? 0 : room, "", texts[c], c < table->name_columns ? room : 0, "");
    }
    fputs(MARKS[format].end, stream);
}

static void write_markdown_rule(FILE *stream, const OvTable *table, const long *widths)
{
    for (guint c = 0; c < table->columns; c++) {
        g_autofree char *dashes = g_strnfill((size_t)widths[c] + 1, '-');

        fprintf(stream, "|%s%c", dashes, c < table->name_columns ? '-' : ':');
    }
    fputs("|\n", stream);
}

static void write_rows(FILE *stream, const OvTable *table, OvTableFormat format)
{
    g_auto(GStrv) texts = g_new0(char *, table->cells->len + 1);
    g_autofree long *widths = g_new0(long, table->columns);

    for (guint i = 0; i < table->cells->len; i++) {
        texts[i] = cell_text(&g_array_index(table->cells, OvCell, i), format);
        widths[i % table->columns] = MAX(widths[i % table->columns], g_utf8_strlen(texts[i], -1));
    }
    for (size_t row = 0; row < table->cells->len / table->columns; row++) {
        const gboolean ruled = row > 0 && row == table->rule_before;

        if (format == OV_TABLE_MARKDOWN && row == 1)
            write_markdown_rule(stream, table, widths);
        else if (format == OV_TABLE_LATEX && (row == 1 || ruled))
            fputs("\\midrule\n", stream);
        else if (format == OV_TABLE_TEXT && ruled)
            fputc('\n', stream);
        write_row(stream, table, texts + row * table->columns, widths, format);
    }
}

void ov_table_write(FILE *stream, const OvTable *table, OvTableFormat format)
{
    if (format == OV_TABLE_CSV) {
        write_csv(stream, table);
        return;
    }
    if (format == OV_TABLE_LATEX) {
        fputs("% needs \\usepackage{booktabs}\n\\begin{tabular}{", stream);
        for (guint c = 0; c < table->columns; c++)
            fputc(c < table->name_columns ? 'l' : 'r', stream);
        fputs("}\n\\toprule\n", stream);
    }
    write_rows(stream, table, format);
    if (format == OV_TABLE_LATEX)
        fputs("\\bottomrule\n\\end{tabular}\n", stream);
    for (guint i = 0; i < table->notes->len; i++) {
        g_autofree char *note =
            escape(table->notes->pdata[i], format == OV_TABLE_MARKDOWN ? format : OV_TABLE_TEXT);

        fprintf(stream, "%s%s\n",
                format == OV_TABLE_LATEX      ? "% "
                : format == OV_TABLE_MARKDOWN ? "\n"
                                              : "",
                note);
    }
}

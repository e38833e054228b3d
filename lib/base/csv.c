#include "base/csv.h"

#include <string.h>

#define FORMULA_STARTS "=+-@\t\r"

/* Unquotes in place, from the opening quote. Returns what follows the closing one, or NULL. */
static char *unquote(char *field, size_t *line)
{
    char *to = field;

    for (char *from = field + 1; *from; *to++ = *from++) {
        if (*from == '"' && *++from != '"') {
            *to = '\0';
            return from;
        }
        *line += *from == '\n';
    }
    return NULL;
}

gboolean ov_csv_record(GPtrArray *fields, OvCsv *csv)
{
    char ending;

    g_ptr_array_set_size(fields, 0);
    csv->line++;
    do {
        char *field = csv->next;

        while (*field == ' ')
            field++;

        gboolean quoted = *field == '"';
        char *end = quoted ? unquote(field, &csv->line) : field;

        if (!end)
            return FALSE;
        while (*end && *end != csv->separator && *end != '\n')
            end++;
        ending = *end;
        *end = '\0';
        csv->next = ending ? end + 1 : end;
        g_ptr_array_add(fields, quoted ? field : g_strstrip(field));
    } while (ending == csv->separator);
    return TRUE;
}

static gboolean looks_like_formula(const char *text)
{
    text += strspn(text, "'"); /* so that text which starts with the guard itself comes back whole */
    return *text && strchr(FORMULA_STARTS, *text);
}

void ov_csv_put_text(FILE *stream, const char *text)
{
    gboolean quoted = strpbrk(text, "\",;\t\n\r") || *text == ' ' || g_str_has_suffix(text, " ");

    if (quoted)
        fputc('"', stream);
    if (looks_like_formula(text))
        fputc('\'', stream);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', stream);
        fputc(*text, stream);
    }
    if (quoted)
        fputc('"', stream);
}

const char *ov_csv_text(const char *field)
{
    return field + (*field == '\'' && looks_like_formula(field));
}

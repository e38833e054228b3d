#include "store/class_list.h"

#include "base/log.h"
#include "base/text.h"
#include "store/vocab.h"

#include <string.h>

#define SEPARATORS ",;\t|"
#define MAX_TITLE_LINES 5
#define MAX_NUMBER 1000000000

void ov_class_list_free(OvClassList *list)
{
    g_ptr_array_unref(list->names);
    g_array_unref(list->numbers);
    g_free(list);
}

static OvClassList *list_new(void)
{
    OvClassList *list = g_new(OvClassList, 1);

    *list = (OvClassList){g_ptr_array_new_with_free_func(g_free), g_array_new(FALSE, FALSE, sizeof(gint64))};
    return list;
}

static gboolean is_number(const char *text)
{
    return text && ov_text_integer(&(gint64){0}, text, 0, MAX_NUMBER);
}

/* `number` may be NULL. */
static void add(OvClassList *list, const char *name, const char *number)
{
    gint64 value;

    g_ptr_array_add(list->names, g_strstrip(g_strdup(name)));
    if (number && ov_text_integer(&value, number, 0, MAX_NUMBER))
        g_array_append_val(list->numbers, value);
}

/* ---- YAML and JSON ---- */

/* From [name, ...], [{id, name}, ...], {number: name, ...} or {name: number, ...}; otherwise NULL. */
static OvClassList *from_node(json_t *node)
{
    g_autoptr(OvClassList) list = list_new();
    const char *key;
    json_t *item;
    size_t i;

    json_array_foreach (node, i, item) {
        const char *name = json_string_value(json_is_object(item) ? json_object_get(item, "name") : item);

        if (!name)
            return NULL;
        add(list, name, json_string_value(json_object_get(item, "id")));
    }
    json_object_foreach (node, key, item) {
        const char *value = json_string_value(item);

        if (!value || !(is_number(key) || is_number(value)))
            return NULL;
        add(list, is_number(key) ? value : key, is_number(key) ? key : value);
    }
    return list->names->len ? g_steal_pointer(&list) : NULL;
}

/* Under the keys of Ultralytics, Hugging Face, COCO and others, or as a map by itself. */
static OvClassList *from_tree(json_t *tree)
{
    static const char *const keys[] = {"names", "id2label", "categories", "classes", "class_names", "labels"};

    if (json_object_get(tree, "base") || json_object_get(tree, "novel"))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (json_object_get(tree, keys[i]))
            return from_node(json_object_get(tree, keys[i]));
    return json_is_object(tree) || json_object_get(json_array_get(tree, 0), "id") ? from_node(tree) : NULL;
}

/* ---- Text: rows of fields ---- */

typedef struct {
    const char *text;
    int number;
    guint first, n; /* its fields */
} Line;

typedef struct {
    GArray *lines;     /* of Line: those with a field */
    GPtrArray *fields; /* of char * */
} Table;

static void add_field(Table *table, const char *text, size_t length)
{
    g_autofree char *field = g_strstrip(g_strndup(text, length));

    if (*field)
        g_ptr_array_add(table->fields, g_steal_pointer(&field));
}

/* Room for a number and a few more columns beside each name. */
static gboolean is_full(const Table *table)
{
    return table->fields->len > 8 * OV_VOCAB_MAX_CLASSES;
}

static void split_at_separators(Table *table, const char *line)
{
    while (!is_full(table) && *(line += strspn(line, " " SEPARATORS))) {
        const char *close = *line == '"' || *line == '\'' ? strchr(line + 1, *line) : NULL;
        gboolean quoted = close && strchr(SEPARATORS, close[1 + strspn(close + 1, " ")]);
        size_t length = quoted ? (size_t)(close - line) + 1 : strcspn(line, SEPARATORS);

        add_field(table, line + quoted, length - (quoted ? 2 : 0));
        line += length;
    }
}

/* Not the dots of "3.5", "t.v." and "St. Bernard". */
static gboolean ends_phrase(const char *line, const char *dot)
{
    const char *word = dot;

    while (word > line && word[-1] != ' ' && word[-1] != '.')
        word--;
    if (word == dot)
        return TRUE;
    if (g_ascii_isdigit(dot[-1]))
        return !g_ascii_isdigit(dot[1]) && !g_ascii_isdigit(*word);
    return dot - word > 2 || (dot - word == 2 && !(g_ascii_isupper(word[0]) && g_ascii_islower(word[1])));
}

/* As in Grounding DINO's prompts: "chair . coffee table . sofa ." */
static void split_at_dots(Table *table, const char *line)
{
    const char *start = line;

    for (const char *dot = line; !is_full(table) && (dot = strchr(dot, '.')); dot++) {
        if (ends_phrase(line, dot)) {
            add_field(table, start, (size_t)(dot - start));
            start = dot + 1;
        }
    }
    add_field(table, start, strlen(start));
}

static void add_line(Table *table, char *text, int number, gboolean alone)
{
    Line line = {text, number, table->fields->len, 0};
    const gboolean closed = g_str_has_suffix(text, ".");

    if (*text == '#' || !text[strspn(text, " -:=" SEPARATORS)]) /* a comment, or a table's rule */
        return;
    if (!strpbrk(text, SEPARATORS "\"") && (closed || alone)) {
        split_at_dots(table, text);
    } else {
        g_autofree char *open = g_strdup(text);

        if (closed && ends_phrase(text, strrchr(text, '.')))
            *strrchr(open, '.') = '\0';
        split_at_separators(table, open);
    }
    line.n = table->fields->len - line.first;
    if (line.n)
        g_array_append_val(table->lines, line);
}

static const Line *line_at(const Table *table, guint i)
{
    return &g_array_index(table->lines, Line, i);
}

static const char *field_at(const Table *table, guint line, int column)
{
    const Line *at = line_at(table, line);

    return column >= 0 && (guint)column < at->n ? table->fields->pdata[at->first + (guint)column] : NULL;
}

/* The column of the line that matches, or -1. */
static int find_heading(const Table *table, guint line, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS, 0, NULL);

    for (int column = 0; field_at(table, line, column); column++)
        if (g_regex_match(regex, field_at(table, line, column), 0, NULL))
            return column;
    return -1;
}

static int find_name_column(const Table *table, guint line)
{
    const int name = find_heading(table, line, "^((class|category|label)[ _]?names?|names?)$");

    return name >= 0 ? name : find_heading(table, line, "^(class(es)?|category|categories)$");
}

/* Drops the lines above a heading of several columns. */
static void drop_titles(Table *table)
{
    for (guint i = 1; i < MIN(table->lines->len, MAX_TITLE_LINES) && line_at(table, i - 1)->n == 1; i++) {
        if (line_at(table, i)->n > 1 && find_name_column(table, i) >= 0) {
            g_array_remove_range(table->lines, 0, i);
            return;
        }
    }
}

static gboolean is_numbers(const Table *table, guint first_line, int column)
{
    for (guint i = first_line; i < table->lines->len; i++)
        if (!is_number(field_at(table, i, column)))
            return FALSE;
    return TRUE;
}

/* One list that goes on over several lines: all but the last end in a separator, and they are not a table
 * whose last column is empty. */
static gboolean is_wrapped(const Table *table, guint first_line)
{
    gboolean alike = TRUE;

    for (guint i = first_line; i < table->lines->len; i++) {
        const Line *line = line_at(table, i);
        const char end = line->text[strlen(line->text) - 1];

        if (!strchr(SEPARATORS ".", end) && i + 1 < table->lines->len)
            return FALSE;
        alike &= line->n == line_at(table, first_line)->n && strchr(SEPARATORS, end);
    }
    return !alike || first_line + 1 == table->lines->len;
}

static gboolean take_columns(OvClassList *list, const Table *table, guint first_line, int name, int number,
                             GError **error)
{
    for (guint i = first_line; i < table->lines->len; i++) {
        /* Blank fields are gone, so only a full row shows which is which. */
        if (line_at(table, i)->n != line_at(table, 0)->n &&
            (name > 1 || (name == 1 && !is_number(field_at(table, i, 0)))))
            return ov_fail(error, "line %d: expected %u columns, found %u", line_at(table, i)->number,
                           line_at(table, 0)->n, line_at(table, i)->n);
        if (!field_at(table, i, name))
            return ov_fail(error, "line %d: expected a name, found none", line_at(table, i)->number);
        add(list, field_at(table, i, name), field_at(table, i, number));
    }
    return TRUE;
}

static gboolean take_fields(OvClassList *list, const Table *table, guint first_line, GError **error)
{
    const gboolean wrapped = is_wrapped(table, first_line);

    for (guint i = first_line; i < table->lines->len; i++) {
        const Line *line = line_at(table, i);

        if (line->n > 1 && !wrapped)
            return ov_fail(
                error,
                "line %d: expected one name a line, found several columns: '%.80s'; a table needs a "
                "heading 'name'",
                line->number, line->text);
        for (int k = 0; (guint)k < line->n; k++) {
            const char *field = field_at(table, i, k);

            if (line->n > 1 && is_number(field))
                return ov_fail(error, "line %d: expected names, found the number %s among them", line->number,
                               field);
            add(list, field + (k > 0 && g_str_has_prefix(field, "and ") ? strlen("and ") : 0), NULL);
        }
    }
    return TRUE;
}

static gboolean take_names(OvClassList *list, const Table *table, GError **error)
{
    const int heading = find_name_column(table, 0);
    const int id = find_heading(table, 0, "^((class|category|label)[ _]?)?(id|index)$");
    const guint n_columns = line_at(table, 0)->n, n_lines = table->lines->len;

    if (heading >= 0 && (n_columns == 1 || n_lines > 1 || id >= 0)) {
        ov_note("line %d of the class list, '%.80s', is taken as a heading", line_at(table, 0)->number,
                line_at(table, 0)->text);
        return n_columns == 1 ? take_fields(list, table, 1, error)
                              : take_columns(list, table, 1, heading, id, error);
    }
    for (int number = 0; number < 2 && n_columns == 2 && table->fields->len == 2 * n_lines; number++)
        if (is_numbers(table, 0, number))
            return take_columns(list, table, 0, 1 - number, number, error);
    return take_fields(list, table, 0, error);
}

/* Parts "0 chair" or "chair 0", if every name is so and no two are then the same, as "2 seater" and "3
 * seater" would be. A lone name keeps any number but 0. */
static void take_off_numbers(OvClassList *list, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autoptr(OvClassList) parted = list_new();
    g_autoptr(OvNames) names = ov_names_new();
    g_autoptr(OvNames) numbers = ov_names_new();

    for (guint i = 0; i < list->names->len; i++) {
        g_autoptr(GMatchInfo) match = NULL;

        if (!g_regex_match(regex, list->names->pdata[i], 0, &match))
            return;

        g_autofree char *name = g_match_info_fetch_named(match, "name");
        g_autofree char *number = g_match_info_fetch_named(match, "number");

        ov_names_add(names, name);
        ov_names_add(numbers, number);
        add(parted, name, number);
    }
    if (numbers->n == list->names->len && (2 * names->n > numbers->n) &&
        (numbers->n > 1 || ov_names_find(numbers, "0") == 0)) {
        const OvClassList whole = *list;

        *list = *parted;
        *parted = whole;
    }
}

static OvClassList *from_lines(char *text, GError **error)
{
    g_autoptr(OvClassList) list = list_new();
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(Line));
    g_autoptr(GPtrArray) fields = g_ptr_array_new_with_free_func(g_free);
    Table table = {lines, fields};
    const gboolean alone = !strchr(g_strchomp(text) + strspn(text, " \t\n"), '\n');
    int number = 0;

    for (char *line; !is_full(&table) && (line = strsep(&text, "\n"));)
        add_line(&table, g_strstrip(line), ++number, alone);
    drop_titles(&table);
    if (lines->len && !is_full(&table) && !take_names(list, &table, error))
        return NULL;
    if (is_full(&table) || list->names->len > OV_VOCAB_MAX_CLASSES) {
        ov_fail(error, "expected at most %d classes, found more", OV_VOCAB_MAX_CLASSES);
        return NULL;
    }
    if (list->names->len > 1 && is_numbers(&table, 1, 0) && line_at(&table, 0)->n == 1 && lines->len > 1) {
        ov_fail(error, "expected names, found only numbers");
        return NULL;
    }
    if (!list->numbers->len)
        take_off_numbers(list, "^(?<number>[0-9]{1,9})(?: ++[-:=]? *+|[:=.)] *+)(?<name>[^0-9].*)$");
    if (!list->numbers->len)
        take_off_numbers(list, "^(?<name>.{0,200}[^ :=])[ :=]{1,9}(?<number>[0-9]{1,9})$");
    return g_steal_pointer(&list);
}

/* Detected from the content, as a pipe has no extension: a line with a key, an item or an opening bracket. */
static gboolean is_yaml(const char *text)
{
    return g_regex_match_simple("^[ \\t]*+([\\[{]|-[ -](?![- ]*+\\|)|[^#\\n:]*:(\\s|$)|(base|novel):)", text,
                                G_REGEX_MULTILINE, 0);
}

static char *replace(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    char *replaced = g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);

    return replaced ? replaced : g_strdup(text);
}

/* Lists are often pasted from a chat or from Python: this drops fences, bullets, a list's numbering and
 * "NAME =", makes a tuple a list, and keeps every line's place. */
static char *without_markup(const char *text)
{
    g_autofree char *spaced = replace(text, "\u00a0|\u202f", " ");
    g_autofree char *unmarked =
        replace(spaced, "^(```.*|([*]|\u2022|[0-9]++[.)])[ \\t]++|\\w++ *+= *+(?=[\\[({\"']))", "");

    return replace(unmarked, "(?s)\\A(\\s*+)\\((\\s*+[\"'].*)\\)\\s*+\\z", "\\1[\\2]");
}

gboolean ov_class_list_read(OvClassList **list, json_t **tree, const char *path, GError **error)
{
    g_autofree char *text = ov_text_read_within(path, OV_VOCAB_MAX_MB, error);

    if (!text)
        return FALSE;

    g_autofree char *plain = without_markup(text);

    if (!is_yaml(plain))
        return (*list = from_lines(plain, error)) || ov_fail_in(error, "%s", path);
    if (!(*tree = ov_yaml_parse(plain, path, error)))
        return FALSE;
    if ((*list = from_tree(*tree)))
        g_clear_pointer(tree, ov_json_free);
    return TRUE;
}

/* Boxes as CSV: scene,class,x,y,z,l,w,h,yaw[,score][,qx,qy,qz,qw]. */
#include "base/csv.h"
#include "base/log.h"
#include "base/output.h"
#include "base/text.h"
#include "store/boxes.h"

#include <math.h>
#include <string.h>

#define SEPARATORS ",;\t|"
#define MAX_TITLE_LINES 20

enum { SCENE, CLASS, X, Y, Z, L, W, H, YAW, SCORE, QX, QY, QZ, QW, N_COLUMNS };

static const char *const column_names[N_COLUMNS] = {"scene", "class", "x",     "y",  "z",  "l",  "w",
                                                    "h",     "yaw",   "score", "qx", "qy", "qz", "qw"};

static const struct {
    int column;
    const char *name;
} other_names[] = {
    {CLASS, "label"}, {CLASS, "category"}, {CLASS, "class_name"}, {SCORE, "confidence"}, {SCORE, "conf"}};

typedef struct {
    int field[N_COLUMNS]; /* where each column is in a record, or -1 */
    guint n_fields;       /* in the header; 0 without one */
} Layout;

typedef struct {
    int scene, label;
    float value[N_COLUMNS];
} Row;

/* Where fields are not separated by commas, a comma is the decimal mark. */
static gboolean parse_number(double *value, char *text)
{
    char *comma = strchr(text, ',');

    if (comma)
        *comma = '.';

    gboolean parsed = ov_text_number(value, text) && isfinite((float)*value);

    if (comma)
        *comma = ',';
    return parsed;
}

static int find_field(const GPtrArray *fields, const char *name)
{
    for (guint i = 0; i < fields->len; i++)
        if (g_ascii_strcasecmp(fields->pdata[i], name) == 0)
            return (int)i;
    return -1;
}

/* Whether the record names columns, or is a box in the standard order. */
static gboolean find_layout(Layout *layout, const GPtrArray *fields)
{
    guint named = 0, numbers = 0;
    double value;

    for (int c = 0; c < N_COLUMNS; c++) {
        layout->field[c] = find_field(fields, column_names[c]);
        for (size_t i = 0; i < G_N_ELEMENTS(other_names); i++)
            if (layout->field[c] < 0 && other_names[i].column == c)
                layout->field[c] = find_field(fields, other_names[i].name);
        named += layout->field[c] >= 0;
        numbers += c >= X && c < (int)fields->len && parse_number(&value, fields->pdata[c]);
    }
    layout->n_fields = named > Z ? fields->len : 0;
    if (layout->n_fields)
        return TRUE;
    for (int c = 0; c <= SCORE; c++)
        layout->field[c] = c;
    return numbers > H - X;
}

/* Finds the separator and the layout from the first line that shows them, and puts `csv` at the first box. */
static gboolean read_heading(Layout *layout, OvCsv *csv, GPtrArray *fields, GError **error)
{
    char *start = csv->next;
    size_t titles = 0;

    for (size_t line = 0; *csv->next && titles < MAX_TITLE_LINES; line++) {
        size_t length = strcspn(csv->next, "\n");
        char *after = csv->next + length + (csv->next[length] != '\0');

        for (const char *separator = SEPARATORS; *separator; separator++) {
            g_autofree char *copy = g_strndup(csv->next, length);

            csv->separator = *separator;
            if (!ov_csv_record(fields, &(OvCsv){.next = copy, .separator = *separator}) ||
                !find_layout(layout, fields))
                continue;
            /* Without a header, a title line cannot be distinguished from the name of an empty scene. */
            csv->line = layout->n_fields ? line + 1 : 0;
            csv->next = layout->n_fields ? after : start;
            for (int c = 0; c <= YAW; c++)
                if (layout->field[c] < 0 && c != CLASS)
                    return ov_fail(error, "line %zu: expected a column '%s', found none", line + 1,
                                   column_names[c]);
            return TRUE;
        }
        titles += length > 0;
        csv->next = after;
    }
    return ov_fail(error,
                   "expected boxes as HDF5, or as CSV with columns scene,class,x,y,z,l,w,h,yaw; found %s",
                   titles ? "neither" : "an empty file");
}

static char *field_of(const GPtrArray *fields, const Layout *layout, int column)
{
    int i = layout->field[column];

    return i >= 0 && i < (int)fields->len ? fields->pdata[i] : "";
}

static OvBox box_of(const Row *row)
{
    const float *v = row->value;

    return (OvBox){v[X], v[Y], v[Z], v[L], v[W], v[H], v[YAW]};
}

static gboolean parse_numbers(Row *row, const GPtrArray *fields, const Layout *layout, GError **error)
{
    for (int c = X; c < N_COLUMNS; c++) {
        char *text = field_of(fields, layout, c);
        double value = 1;

        /* A header that names the score promises one in every row. */
        gboolean optional = layout->field[c] < 0 || (c == SCORE && !layout->n_fields && !*text);

        if (!optional && !parse_number(&value, text))
            return ov_fail(error, "%s: expected a number, found '%.40s'", column_names[c], text);
        row->value[c] = (float)value;
    }

    OvBox box = box_of(row);

    return ov_box_is_valid(&box) ||
           ov_fail(error, "expected positive sizes, found %g x %g x %g", box.l, box.w, box.h);
}

static gboolean parse_record(GArray *rows, OvNames *scenes, OvNames *classes, const GPtrArray *fields,
                             const Layout *layout, GError **error)
{
    const char *scene = ov_csv_text(field_of(fields, layout, SCENE));
    const char *name = ov_csv_text(field_of(fields, layout, CLASS));
    guint filled = 0, used = 0, most = layout->n_fields ? layout->n_fields : SCORE + 1;
    Row row;

    for (guint i = 0; i < fields->len; i++) {
        if (*(char *)fields->pdata[i]) {
            filled++;
            used = i + 1;
        }
    }
    /* An empty row, the header again where files were joined, or a Markdown fence. */
    if (!filled || g_ascii_strcasecmp(field_of(fields, layout, YAW), "yaw") == 0 ||
        g_str_has_prefix(scene, "```"))
        return TRUE;
    if (!*name && filled > 1 && g_ascii_strcasecmp(scene, "total") == 0) {
        ov_warn("a row '%s' without a class is taken as a sheet's sums, and skipped", scene);
        return TRUE;
    }
    if (used > most)
        return ov_fail(error, "expected at most %u fields, found %u", most, used);
    if (!*scene)
        return ov_fail(error, "expected the scene's name, found none");
    row.scene = ov_names_add(scenes, scene);
    if (filled == 1)
        return TRUE;
    row.label = *name ? ov_names_add(classes, name) : -1;
    g_array_append_val(rows, row);
    return parse_numbers(&g_array_index(rows, Row, rows->len - 1), fields, layout, error);
}

static int by_scene(const void *a, const void *b)
{
    return ((const Row *)a)->scene - ((const Row *)b)->scene;
}

static void add_rows(OvBoxes *boxes, GArray *rows, const OvNames *scenes, gboolean rotated)
{
    const Row *row = (const Row *)rows->data, *end = row + rows->len;
    const Row *last = row;

    while (last + 1 < end && by_scene(last, last + 1) <= 0)
        last++;
    if (last + 1 < end)
        g_array_sort(rows, by_scene); /* stable */
    ov_boxes_reserve(boxes, rows->len);

    float *rotation = rotated ? ov_boxes_add_column(boxes, OV_ROTATION, 4, FALSE) : NULL;

    for (size_t s = 0; s < scenes->n; s++) {
        ov_boxes_add_scene(boxes, scenes->name[s]);
        for (; row < end && row->scene == (int)s; row++) {
            size_t added = ov_boxes_add(boxes, box_of(row), row->label, row->value[SCORE]);

            if (rotation)
                memcpy(rotation + 4 * added, row->value + QX, 4 * sizeof(float));
        }
    }
}

static gboolean parse(OvBoxes *boxes, OvCsv *csv, GError **error)
{
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Row));
    g_autoptr(OvNames) scenes = ov_names_new();
    Layout layout = {0};

    if (!read_heading(&layout, csv, fields, error))
        return FALSE;
    if (layout.field[CLASS] < 0)
        ov_note("a CSV file has no column 'class', so its boxes have none");
    while (*csv->next) {
        size_t line = csv->line + 1;

        if (!ov_csv_record(fields, csv))
            return ov_fail(error, "line %zu: a quote is never closed", line);
        if (!parse_record(rows, scenes, boxes->classes, fields, &layout, error))
            return ov_fail_in(error, "line %zu", line);
    }

    gboolean rotated = layout.field[QW] >= 0;

    /* Only boxes in source or camera coordinates have a rotation, and they must not be mixed with boxes in
     * world coordinates. */
    if (rotated)
        g_strlcpy(boxes->protocol.coordinates, "source", OV_PROTOCOL_WORD);
    add_rows(boxes, rows, scenes, rotated);
    return TRUE;
}

OvBoxes *ov_boxes_read_csv(const char *path, GError **error)
{
    g_autofree char *text = ov_text_read(path, error);
    g_autoptr(OvBoxes) boxes = ov_boxes_new(NULL, NULL);

    if (!text)
        return NULL;
    if (!parse(boxes, &(OvCsv){.next = text}, error)) {
        ov_fail_in(error, "%s", path);
        return NULL;
    }
    return g_steal_pointer(&boxes);
}

/* With the fewest digits that parse back to the same float. */
static void put_numbers(FILE *stream, const float *values, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        char text[32];

        for (int digits = 7; digits <= 9; digits++) {
            snprintf(text, sizeof text, ",%.*g", digits, values[i] + 0.0); /* and no negative zero */
            if (strtof(text + 1, NULL) == values[i])
                break;
        }
        fputs(text, stream);
    }
}

gboolean ov_boxes_write_csv(const OvBoxes *boxes, const char *path, GError **error)
{
    g_autoptr(OvOutput) output = ov_output_open(path, error);
    const float *rotation = ov_boxes_column(boxes, OV_ROTATION, 4);
    int last_column = rotation ? QW : SCORE;

    if (!output)
        return FALSE;

    FILE *stream = ov_output_stream(output);

    for (int c = 0; c <= last_column; c++)
        fprintf(stream, "%s%c", column_names[c], c < last_column ? ',' : '\n');
    for (size_t s = 0; s < boxes->scenes->n; s++) {
        if (boxes->offsets[s] == boxes->offsets[s + 1]) {
            ov_csv_put_text(stream, boxes->scenes->name[s]);
            fprintf(stream, "%.*s\n", last_column, ",,,,,,,,,,,,,");
        }
        for (size_t row = boxes->offsets[s]; row < boxes->offsets[s + 1]; row++) {
            const OvBox *box = &boxes->box[row];

            ov_csv_put_text(stream, boxes->scenes->name[s]);
            fputc(',', stream);
            ov_csv_put_text(stream, boxes->label[row] < 0 ? "" : boxes->classes->name[boxes->label[row]]);
            put_numbers(
                stream,
                (float[]){box->x, box->y, box->z, box->l, box->w, box->h, box->yaw, boxes->score[row]},
                SCORE + 1 - X);
            if (rotation)
                put_numbers(stream, rotation + 4 * row, 4);
            fputc('\n', stream);
        }
    }
    return ov_output_commit(output, error);
}

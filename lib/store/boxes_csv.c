/* Boxes as CSV: scene,class,x,y,z,l,w,h,yaw[,score][,qx,qy,qz,qw]. */
#include "base/csv.h"
#include "base/log.h"
#include "base/output.h"
#include "base/text.h"
#include "store/boxes_heading.h"
#include "store/float_text.h"
#include "store/frame_check.h"

#include <math.h>
#include <string.h>

#define SEPARATORS ",;\t|"
#define MAX_TITLE_LINES 20
#define MAX_FIELDS 65536

typedef struct {
    OvBoxesHeading heading;
    char *header;   /* the header row's fields, joined; NULL without one */
    guint n_fields; /* in the header */
} Layout;

static void clear_layout(Layout *layout)
{
    g_free(layout->header);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Layout, clear_layout)

typedef struct {
    int scene, label;
    double centre[3];
    OvBox box;
    float score, rotation[4];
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

static char *join_fields(const GPtrArray *fields)
{
    GString *joined = g_string_new(NULL);

    for (guint i = 0; i < fields->len; i++)
        g_string_append_printf(joined, "%s\n", (char *)fields->pdata[i]);
    return g_string_free(g_string_ascii_down(joined), FALSE);
}

/* Whether the record names columns, or is a box in the standard order. */
static gboolean find_layout(Layout *layout, const GPtrArray *fields)
{
    guint numbers = 0;
    double value;

    if (fields->len <= MAX_FIELDS && ov_boxes_heading_read(&layout->heading, fields) > OV_CSV_Z) {
        layout->header = join_fields(fields);
        layout->n_fields = fields->len;
        return TRUE;
    }
    layout->heading = ov_boxes_heading_standard();
    for (guint c = OV_CSV_X; c < MIN(fields->len, OV_CSV_COLUMNS); c++)
        numbers += parse_number(&value, fields->pdata[c]) != FALSE;
    return numbers > OV_CSV_H - OV_CSV_X;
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
            return ov_boxes_heading_check(&layout->heading, error) || ov_fail_in(error, "line %zu", line + 1);
        }
        titles += length > 0;
        csv->next = after;
    }
    return ov_fail(error,
                   "expected boxes as HDF5, or as CSV with columns scene,class,x,y,z,l,w,h,yaw; found %s",
                   titles ? "neither" : "an empty file");
}

static char *field_at(const GPtrArray *fields, int i)
{
    return i >= 0 && i < (int)fields->len ? fields->pdata[i] : "";
}

static char *field_of(const GPtrArray *fields, const Layout *layout, OvCsvColumn column)
{
    return field_at(fields, layout->heading.column[column].field);
}

/* Where a class's number stands beside its name, the name. */
static const char *class_of(const GPtrArray *fields, const Layout *layout)
{
    const OvBoxesHeading *heading = &layout->heading;
    double number;

    for (int i = 0; heading->n_class_fields > 1 && i < heading->n_class_fields; i++)
        if (!ov_text_number(&number, field_at(fields, heading->class_fields[i])))
            return field_at(fields, heading->class_fields[i]);
    return field_of(fields, layout, OV_CSV_CLASS);
}

static gboolean is_header_again(const GPtrArray *fields, const Layout *layout)
{
    if (!g_ascii_isalpha(*field_of(fields, layout, OV_CSV_X)))
        return FALSE;

    g_autofree char *joined = join_fields(fields);

    return layout->header ? g_str_equal(joined, layout->header)
                          : g_str_has_prefix(joined, "scene\nclass\nx\ny\nz\nl\nw\nh\nyaw\n");
}

static gboolean parse_numbers(Row *row, const GPtrArray *fields, const Layout *layout, GError **error)
{
    const OvCsvField *column = layout->heading.column;
    double v[OV_CSV_COLUMNS] = {[OV_CSV_SCORE] = 1, [OV_CSV_QW] = 1};

    for (OvCsvColumn c = OV_CSV_X; c < OV_CSV_COLUMNS; c++) {
        char *text = field_of(fields, layout, c);

        /* A header that names the score promises one in every row. */
        if (column[c].field < 0 || (c == OV_CSV_SCORE && !layout->header && !*text))
            continue;
        if (!parse_number(&v[c], text))
            return ov_fail(error, "%s: expected a number, found '%.40s'", ov_csv_column_names[c], text);
        v[c] *= column[c].factor;
    }
    for (int k = 0; k < 3; k++)
        row->centre[k] = v[OV_CSV_X + k] + column[OV_CSV_X + k].lift * v[OV_CSV_H];
    for (int k = 0; k < 4; k++)
        row->rotation[k] = (float)v[OV_CSV_QX + k];
    if (column[OV_CSV_YAW].has_unit && fabs(v[OV_CSV_YAW]) > 2 * G_PI)
        v[OV_CSV_YAW] = remainder(v[OV_CSV_YAW], 2 * G_PI);
    row->score = (float)v[OV_CSV_SCORE];
    row->box =
        (OvBox){(float)row->centre[0], (float)row->centre[1], (float)row->centre[2], (float)v[OV_CSV_L],
                (float)v[OV_CSV_W],    (float)v[OV_CSV_H],    (float)v[OV_CSV_YAW]};
    if (!ov_box_is_valid(&row->box))
        return ov_fail(error, "expected positive sizes, found %g x %g x %g", row->box.l, row->box.w,
                       row->box.h);
    if (column[OV_CSV_QW].field < 0)
        return TRUE;

    const OvRigid pose = ov_pose_from_quaternion(v + OV_CSV_QX, row->centre);

    return ov_rigid_is_valid(&pose) || ov_fail(error, "expected qx,qy,qz,qw of length 1");
}

static gboolean parse_record(GArray *rows, OvNames *scenes, OvNames *classes, const GPtrArray *fields,
                             const Layout *layout, GError **error)
{
    const char *scene = ov_csv_text(field_of(fields, layout, OV_CSV_SCENE));
    const char *name = ov_csv_text(class_of(fields, layout));
    guint filled = 0, used = 0, most = layout->n_fields ? layout->n_fields : OV_CSV_SCORE + 1;
    Row row;

    for (guint i = 0; i < fields->len; i++) {
        if (*(char *)fields->pdata[i]) {
            filled++;
            used = i + 1;
        }
    }
    /* An empty row, the header again where files were joined, or a Markdown fence. */
    if (!filled || is_header_again(fields, layout) || g_str_has_prefix(scene, "```"))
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
            size_t added = ov_boxes_add(boxes, row->box, row->label, row->score);

            ov_boxes_set_centre(boxes, added, row->centre);
            if (rotation)
                memcpy(rotation + 4 * added, row->rotation, sizeof row->rotation);
        }
    }
}

static gboolean advise(GError **error, const char *advice)
{
    g_autoptr(GError) cause = error ? g_steal_pointer(error) : NULL;

    return cause && ov_fail(error, "%s; %s", cause->message, advice);
}

/* A unit that the header states is believed. */
static gboolean check_units(const OvBoxes *boxes, const OvBoxesHeading *heading, GError **error)
{
    const OvCsvField *column = heading->column;

    return (ov_boxes_check_yaws(boxes, error) ||
            advise(error, "in the header row, call that column yaw_deg, or else yaw_rad")) &&
           ((column[OV_CSV_L].has_unit && column[OV_CSV_W].has_unit && column[OV_CSV_H].has_unit) ||
            ov_boxes_check_sizes(boxes, error) ||
            advise(error, "in the header row, end the names of x, y, z, l, w and h with _mm, _cm or _m"));
}

static gboolean are_all_numbers(const OvNames *names)
{
    double number;

    for (size_t i = 0; i < names->n; i++)
        if (!ov_text_number(&number, names->name[i]))
            return FALSE;
    return names->n > 0;
}

static gboolean parse(OvBoxes *boxes, OvCsv *csv, GError **error)
{
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Row));
    g_autoptr(OvNames) scenes = ov_names_new();
    g_auto(Layout) layout = {0};

    if (!read_heading(&layout, csv, fields, error))
        return FALSE;
    if (!layout.heading.n_class_fields)
        ov_note("a CSV file has no column 'class', so its boxes have none");
    while (*csv->next) {
        size_t line = csv->line + 1;

        if (!ov_csv_record(fields, csv))
            return ov_fail(error, "line %zu: a quote is never closed", line);
        if (!parse_record(rows, scenes, boxes->classes, fields, &layout, error))
            return ov_fail_in(error, "line %zu", line);
    }

    if (are_all_numbers(boxes->classes))
        ov_warn(
            "the classes in a CSV file are numbers, which match no names; if another column has the names, "
            "call it class_name");

    gboolean rotated = layout.heading.column[OV_CSV_QW].field >= 0;

    /* Only boxes in source or camera coordinates have a rotation, and they must not be mixed with boxes in
     * world coordinates. */
    if (rotated)
        g_strlcpy(boxes->protocol.coordinates, "source", OV_PROTOCOL_WORD);
    add_rows(boxes, rows, scenes, rotated);
    return check_units(boxes, &layout.heading, error);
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

static void put_numbers(FILE *stream, const float *values, size_t n)
{
    char text[OV_FLOAT_TEXT];

    for (size_t i = 0; i < n; i++)
        fprintf(stream, ",%s", ov_float_text(text, values[i]));
}

/* A coordinate far from the origin goes to a tenth of a millimetre. */
static void put_centre(FILE *stream, const OvBoxes *boxes, size_t row)
{
    double centre[3];

    ov_boxes_centre(centre, boxes, row);
    for (size_t k = 0; k < 3; k++) {
        if (fabs(centre[k]) >= OV_FAR_M)
            fprintf(stream, ",%.4f", centre[k]);
        else
            put_numbers(stream, &(float){(float)centre[k]}, 1);
    }
}

gboolean ov_boxes_write_csv(const OvBoxes *boxes, const char *path, GError **error)
{
    g_autoptr(OvOutput) output = ov_output_open(path, error);
    const float *rotation = ov_boxes_column(boxes, OV_ROTATION, 4);
    int last_column = rotation ? OV_CSV_QW : OV_CSV_SCORE;

    if (!output)
        return FALSE;

    FILE *stream = ov_output_stream(output);

    for (int c = 0; c <= last_column; c++)
        fprintf(stream, "%s%c", ov_csv_column_names[c], c < last_column ? ',' : '\n');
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
            put_centre(stream, boxes, row);
            put_numbers(stream, (float[]){box->l, box->w, box->h, box->yaw, boxes->score[row]}, 5);
            if (rotation)
                put_numbers(stream, rotation + 4 * row, 4);
            fputc('\n', stream);
        }
    }
    return ov_output_commit(output, error);
}

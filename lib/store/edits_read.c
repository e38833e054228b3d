/* Corrections as CSV. The page's corrections.js writes them, and people change them by hand. */
#include "base/csv.h"
#include "base/text.h"
#include "store/edits.h"

#include <math.h>
#include <string.h>

#define SEPARATORS ",;\t|"
#define ORIGIN "origin"

enum { MAX_MB = 32, MAX_TITLE_LINES = 20, BOX_VALUES = sizeof(OvBox) / sizeof(float), QUATERNION = 4 };
enum {
    EDIT,
    SCENE,
    CLASS,
    BOX,
    NEW_CLASS = BOX + BOX_VALUES,
    NEW_BOX,
    NOTE = NEW_BOX + BOX_VALUES,
    ROTATION,
    N_COLUMNS = ROTATION + QUATERNION
};

const char *const ov_edit_words[OV_EDIT_KINDS] = {"confirm", "rename", "move", "merge", "delete", "add"};

static const char *const column_names[N_COLUMNS] = {
    "edit",  "scene", "class", "x",     "y",     "z",       "l",    "w",  "h",  "yaw", "new_class", "new_x",
    "new_y", "new_z", "new_l", "new_w", "new_h", "new_yaw", "note", "qx", "qy", "qz",  "qw"};

typedef struct {
    OvEdits *edits;
    OvCsv csv;
    GPtrArray *fields;
    int field_of[N_COLUMNS]; /* where each column is in a record, or -1 */
    guint n_fields;
    GHashTable *seen; /* from place_key() to the edit's position + 1 */
} Reader;

static char *field(const Reader *reader, int column)
{
    const int i = reader->field_of[column];

    return i >= 0 && i < (int)reader->fields->len ? reader->fields->pdata[i] : "";
}

static int column_named(const char *name)
{
    g_autofree char *key = g_strdelimit(g_strstrip(g_ascii_strdown(name, -1)), " -", '_');

    for (int c = 0; c < N_COLUMNS; c++)
        if (g_str_equal(key, column_names[c]))
            return c;
    return -1;
}

static gboolean is_header(const GPtrArray *fields)
{
    int named = 0;

    for (guint i = 0; i < fields->len; i++)
        named += column_named(fields->pdata[i]) >= 0;
    return named > BOX;
}

/* A column that is not known may be a misspelt one, whose corrections would be lost. */
static gboolean read_columns(Reader *reader, GError **error)
{
    memset(reader->field_of, -1, sizeof reader->field_of);
    reader->n_fields = reader->fields->len;
    for (guint i = 0; i < reader->fields->len; i++) {
        const char *name = reader->fields->pdata[i];
        const int column = column_named(name);

        if (column < 0 && g_ascii_strncasecmp(name, "new", strlen("new")) == 0)
            return ov_fail(error, "expected new_class or new_x to new_yaw, found a column '%.40s'", name);
        if (column >= 0 && reader->field_of[column] >= 0)
            return ov_fail(error, "expected one column '%s', found two", column_names[column]);
        if (column >= 0)
            reader->field_of[column] = (int)i;
    }
    for (int c = 0; c < NEW_CLASS; c++)
        if (reader->field_of[c] < 0)
            return ov_fail(error, "expected a column '%s', found none", column_names[c]);
    return TRUE;
}

static gboolean read_header(Reader *reader, GError **error)
{
    OvCsv *csv = &reader->csv;

    for (size_t titles = 0; *csv->next && titles < MAX_TITLE_LINES;) {
        const size_t length = strcspn(csv->next, "\n");
        const char *line = csv->next;

        csv->next += length + (line[length] != '\0');
        csv->line++;
        titles += length > 0;
        for (const char *separator = SEPARATORS; *separator; separator++) {
            g_autofree char *copy = g_strndup(line, length);

            csv->separator = *separator;
            if (ov_csv_record(reader->fields, &(OvCsv){.next = copy, .separator = *separator}) &&
                is_header(reader->fields))
                return read_columns(reader, error) || ov_fail_in(error, "line %zu", csv->line);
        }
    }
    return ov_fail(error, "expected corrections as CSV, with the header edit,scene,class,x,y,z,l,w,h,yaw");
}

/* An empty field keeps its value if it is `optional`. */
static gboolean read_numbers(double *values, const Reader *reader, int first, int count, gboolean optional,
                             GError **error)
{
    for (int i = 0; i < count; i++) {
        const char *text = field(reader, first + i);
        g_autofree char *dotted = g_strdelimit(g_strdup(text), ",", '.');

        if ((*text || !optional) && !(ov_text_number(&values[i], dotted) && isfinite((float)values[i])))
            return ov_fail(error, "%s: expected a number, found '%.40s'", column_names[first + i], text);
    }
    return TRUE;
}

static gboolean read_box(OvBox *box, double values[BOX_VALUES], const Reader *reader, int first,
                         GError **error)
{
    if (!read_numbers(values, reader, first, BOX_VALUES, first == NEW_BOX, error))
        return FALSE;
    *box = (OvBox){(float)values[0], (float)values[1], (float)values[2], (float)values[3],
                   (float)values[4], (float)values[5], (float)values[6]};
    return ov_box_is_valid(box) ||
           ov_fail(error, "expected positive sizes, found %g x %g x %g", box->l, box->w, box->h);
}

static gboolean read_origin(OvSceneEdits *scene, const Reader *reader, GError **error)
{
    double shift[3] = {0}, xyzw[QUATERNION] = {0};

    if (!read_numbers(shift, reader, BOX, 3, FALSE, error) ||
        !read_numbers(xyzw, reader, ROTATION, QUATERNION, FALSE, error))
        return FALSE;
    const OvRigid pose = ov_pose_from_quaternion(xyzw, shift);

    if (!ov_rigid_is_valid(&pose))
        return ov_fail(error, "qx, qy, qz, qw: expected a unit quaternion");
    for (int i = 0; scene->has_origin && i < 12; i++)
        if (pose.m[i / 4][i % 4] != scene->source_from_world.m[i / 4][i % 4])
            return ov_fail(error, "expected one origin for a scene, found another");
    scene->source_from_world = pose;
    scene->has_origin = TRUE;
    return TRUE;
}

static gboolean has_any(const Reader *reader, int first, int end)
{
    while (first < end && !*field(reader, first))
        first++;
    return first < end;
}

static gboolean read_edit(OvEdit *edit, const Reader *reader, GError **error)
{
    const char *word = field(reader, EDIT), *new_name = ov_csv_text(field(reader, NEW_CLASS));
    double values[BOX_VALUES] = {0};

    while (edit->kind < OV_EDIT_KINDS && g_ascii_strcasecmp(word, ov_edit_words[edit->kind]) != 0)
        edit->kind++;
    if (edit->kind == OV_EDIT_KINDS)
        return ov_fail(error, "edit: expected confirm, rename, move, merge, delete or add, found '%.40s'",
                       word);
    if (edit->kind == OV_EDIT_RENAME && !*new_name)
        return ov_fail(error, "new_class: expected the new name, found none");
    if ((edit->kind == OV_EDIT_MOVE || edit->kind == OV_EDIT_MERGE) && !has_any(reader, NEW_BOX, NOTE))
        return ov_fail(error, "new_x to new_yaw: expected the new box, found none");
    if ((edit->kind == OV_EDIT_CONFIRM || edit->kind == OV_EDIT_DELETE || edit->kind == OV_EDIT_ADD) &&
        has_any(reader, NEW_CLASS, NOTE))
        return ov_fail(error, "%s takes no new_class or new box; rename and move do",
                       ov_edit_words[edit->kind]);
    edit->name = *field(reader, CLASS) ? ov_csv_text(field(reader, CLASS)) : OV_UNNAMED;
    edit->new_name = *new_name ? new_name : edit->name;
    edit->note = ov_csv_text(field(reader, NOTE));
    return read_box(&edit->box, values, reader, BOX, error) &&
           read_box(&edit->new_box, values, reader, NEW_BOX, error);
}

static char *place_key(int scene, const char *role, const OvBox *box)
{
    return g_strdup_printf("%d %a %a %a %a %a %a %a %s", scene, box->x + 0.0, box->y + 0.0, box->z + 0.0,
                           box->l, box->w, box->h, box->yaw + 0.0, role);
}

/* The scene's earlier edit with this key. Without one, the key becomes that of the next edit. */
static const OvEdit *earlier_edit(const Reader *reader, const GArray *edits, char *key)
{
    const guint known = GPOINTER_TO_UINT(g_hash_table_lookup(reader->seen, key));

    g_hash_table_insert(reader->seen, key, GUINT_TO_POINTER(known ? known : edits->len + 1));
    return known ? &g_array_index(edits, OvEdit, known - 1) : NULL;
}

static gboolean same_result(const OvEdit *a, const OvEdit *b)
{
    g_autofree char *place_a = place_key(0, a->new_name, &a->new_box);
    g_autofree char *place_b = place_key(0, b->new_name, &b->new_box);

    return (a->kind == OV_EDIT_DELETE) == (b->kind == OV_EDIT_DELETE) && g_str_equal(place_a, place_b);
}

/* A row that is repeated, as where two files were joined, counts once. */
static gboolean add_edit(const Reader *reader, int scene, OvEdit edit, GError **error)
{
    GArray *edits = g_array_index(reader->edits->of_scene, OvSceneEdits, scene).edits;
    g_autofree char *role = g_strconcat(edit.kind == OV_EDIT_ADD ? "added " : "found ", edit.name, NULL);
    const OvEdit *other = earlier_edit(reader, edits, place_key(scene, role, &edit.box));

    if (other)
        return same_result(other, &edit) ||
               ov_fail(error, "line %zu corrects the same object in another way; keep one of them",
                       other->line);
    if (edit.kind == OV_EDIT_MERGE)
        other = earlier_edit(reader, edits, place_key(scene, "merged", &edit.new_box));
    if (other && !same_result(other, &edit))
        return ov_fail(error, "new_class: expected '%s', as line %zu gives the merged object, found '%s'",
                       other->new_name, other->line, edit.new_name);
    edit.leader = other ? other->leader : edits->len;
    g_array_append_val(edits, edit);
    return TRUE;
}

static gboolean read_record(const Reader *reader, size_t line, GError **error)
{
    const char *first = reader->fields->pdata[0];
    OvEdits *edits = reader->edits;
    OvEdit edit = {.line = line};

    if (*first == '#' || g_str_has_prefix(first, "```") || !has_any(reader, 0, N_COLUMNS) ||
        column_named(field(reader, EDIT)) == EDIT)
        return TRUE;
    for (guint i = reader->n_fields; i < reader->fields->len; i++)
        if (*(char *)reader->fields->pdata[i])
            return ov_fail(error, "expected at most %u fields, found %u", reader->n_fields, i + 1);
    const gboolean origin = g_ascii_strcasecmp(field(reader, EDIT), ORIGIN) == 0;

    if (!origin && !read_edit(&edit, reader, error))
        return FALSE;
    if (!*field(reader, SCENE))
        return ov_fail(error, "expected the scene's name, found none");
    const int scene = ov_names_add(edits->scenes, ov_csv_text(field(reader, SCENE)));

    if ((guint)scene == edits->of_scene->len)
        g_array_append_vals(edits->of_scene, &(OvSceneEdits){.edits = g_array_new(FALSE, FALSE, sizeof edit)},
                            1);
    return origin ? read_origin(&g_array_index(edits->of_scene, OvSceneEdits, scene), reader, error)
                  : add_edit(reader, scene, edit, error);
}

static gboolean parse(OvEdits *edits, GError **error)
{
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reader reader = {.edits = edits, .csv = {.next = edits->text}, .fields = fields, .seen = seen};

    if (!read_header(&reader, error))
        return FALSE;
    while (*reader.csv.next) {
        const size_t line = reader.csv.line + 1;

        if (!ov_csv_record(fields, &reader.csv))
            return ov_fail(error, "line %zu: a quote is never closed", line);
        if (!read_record(&reader, line, error))
            return ov_fail_in(error, "line %zu", line);
    }
    return TRUE;
}

OvEdits *ov_edits_read(const char *path, GError **error)
{
    g_autoptr(OvEdits) edits = g_new(OvEdits, 1);

    *edits = (OvEdits){g_strdup(path), ov_text_read_within(path, MAX_MB, error), ov_names_new(),
                       g_array_new(FALSE, FALSE, sizeof(OvSceneEdits))};
    if (!edits->text)
        return NULL;
    if (!parse(edits, error)) {
        ov_fail_in(error, "%s", path);
        return NULL;
    }
    return g_steal_pointer(&edits);
}

void ov_edits_free(OvEdits *edits)
{
    for (guint s = 0; s < edits->of_scene->len; s++)
        g_array_unref(g_array_index(edits->of_scene, OvSceneEdits, s).edits);
    g_array_unref(edits->of_scene);
    ov_names_free(edits->scenes);
    g_free(edits->text);
    g_free(edits->path);
    g_free(edits);
}

OvSceneEdits *ov_edits_of_scene(const OvEdits *edits, const char *scene)
{
    const int position = edits ? ov_names_find(edits->scenes, scene) : -1;

    return position < 0 ? NULL : &g_array_index(edits->of_scene, OvSceneEdits, position);
}

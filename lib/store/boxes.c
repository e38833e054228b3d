/* The table of boxes in memory; boxes_h5.c, boxes_csv.c and boxes_json.c read and write it. */
#include "store/boxes.h"

#include <math.h>
#include <string.h>

OvBoxes *ov_boxes_new(const OvProtocol *protocol, const OvNames *classes)
{
    OvBoxes *boxes = g_new0(OvBoxes, 1);

    if (protocol)
        boxes->protocol = *protocol;
    boxes->scenes = ov_names_new();
    boxes->classes = ov_names_new();
    boxes->offsets = g_new0(size_t, 1);
    for (size_t c = 0; classes && c < classes->n; c++)
        ov_names_add(boxes->classes, classes->name[c]);
    ov_boxes_reserve(boxes, 1);
    return boxes;
}

OvBoxes *ov_boxes_new_like(const OvBoxes *boxes)
{
    OvBoxes *like = ov_boxes_new(&boxes->protocol, boxes->classes);

    for (const OvColumn *column = boxes->columns; column < boxes->columns + boxes->n_columns; column++)
        ov_boxes_add_column(like, column->name, column->width, column->integer);
    like->constants = g_strdup(boxes->constants);
    like->encoder = g_strdup(boxes->encoder);
    return like;
}

void ov_boxes_free(OvBoxes *boxes)
{
    if (!boxes)
        return;
    for (size_t i = 0; i < boxes->n_columns; i++) {
        g_free(boxes->columns[i].name);
        g_free(boxes->columns[i].values);
    }
    for (size_t row = 0; boxes->points && row < boxes->n; row++)
        g_bytes_unref(boxes->points[row]);
    g_free(boxes->points);
    ov_names_free(boxes->scenes);
    ov_names_free(boxes->classes);
    g_free(boxes->offsets);
    g_free(boxes->box);
    g_free(boxes->label);
    g_free(boxes->score);
    g_free(boxes->columns);
    g_free(boxes->constants);
    g_free(boxes->encoder);
    g_free(boxes);
}

void ov_boxes_add_constants(OvBoxes *boxes, const char *constants)
{
    g_auto(GStrv) lines = g_strsplit(constants ? constants : "", "\n", -1);

    for (GStrv line = lines; *line; line++) {
        g_autofree char *tool = g_strndup(*line, strcspn(*line, ":") + 1);
        char *old = boxes->constants;

        if (**line && !(old && strstr(old, tool))) {
            boxes->constants = g_strconcat(old ? old : "", *line, "\n", NULL);
            g_free(old);
        }
    }
}

void ov_boxes_reserve(OvBoxes *boxes, size_t rows)
{
    if (rows <= boxes->capacity)
        return;
    boxes->capacity = MAX(rows, 2 * boxes->capacity);
    boxes->box = g_renew(OvBox, boxes->box, boxes->capacity);
    boxes->label = g_renew(int32_t, boxes->label, boxes->capacity);
    boxes->score = g_renew(float, boxes->score, boxes->capacity);
    if (boxes->points)
        boxes->points = g_renew(GBytes *, boxes->points, boxes->capacity);
    for (OvColumn *column = boxes->columns; column < boxes->columns + boxes->n_columns; column++)
        column->values = g_renew(float, column->values, boxes->capacity *MAX(column->width, 1));
}

void ov_boxes_add_scene(OvBoxes *boxes, const char *scene)
{
    size_t s = boxes->scenes->n;

    if ((size_t)ov_names_add(boxes->scenes, scene) != s)
        g_error("scene %s was added twice", scene);
    boxes->offsets = g_renew(size_t, boxes->offsets, (size_t)2 << g_bit_storage(s)); /* grows by doubling */
    boxes->offsets[s + 1] = boxes->n;
}

static void clear_rows(OvColumn *column, size_t first, size_t end)
{
    for (size_t i = first * column->width; i < end * column->width; i++)
        column->values[i] = column->integer ? -1 : 0;
}

size_t ov_boxes_add(OvBoxes *boxes, OvBox box, int32_t label, float score)
{
    size_t row = boxes->n;

    g_assert(boxes->scenes->n > 0);
    ov_boxes_reserve(boxes, row + 1);
    boxes->box[row] = box;
    boxes->label[row] = label;
    boxes->score[row] = score;
    if (boxes->points)
        boxes->points[row] = NULL;
    for (size_t i = 0; i < boxes->n_columns; i++)
        clear_rows(&boxes->columns[i], row, row + 1);
    boxes->offsets[boxes->scenes->n] = ++boxes->n;
    return row;
}

static OvColumn *find_column(const OvBoxes *boxes, const char *name)
{
    for (size_t i = 0; i < boxes->n_columns; i++)
        if (g_str_equal(boxes->columns[i].name, name))
            return &boxes->columns[i];
    return NULL;
}

void ov_boxes_remove_column(OvBoxes *boxes, const char *name)
{
    OvColumn *column = find_column(boxes, name);

    if (!column)
        return;
    g_free(column->name);
    g_free(column->values);
    *column = boxes->columns[--boxes->n_columns];
}

float *ov_boxes_column(const OvBoxes *boxes, const char *name, size_t width)
{
    const OvColumn *column = find_column(boxes, name);

    return column && column->width == width ? column->values : NULL;
}

/* A column that is there but narrower is widened: class scores grow with the classes. */
static OvColumn *ensure_column(OvBoxes *boxes, const char *name, size_t width, gboolean integer)
{
    OvColumn *column = find_column(boxes, name);

    if (!column) {
        boxes->columns = g_renew(OvColumn, boxes->columns, ++boxes->n_columns);
        column = &boxes->columns[boxes->n_columns - 1];
        *column = (OvColumn){.name = g_strdup(name), .integer = integer, .values = g_new(float, 1)};
    }
    if (column->width < width) {
        g_autofree float *old = column->values;
        size_t old_width = column->width;

        column->width = width;
        column->values = g_new(float, boxes->capacity *width);
        clear_rows(column, 0, boxes->n);
        for (size_t row = 0; row < boxes->n; row++)
            memcpy(column->values + row * width, old + row * old_width, old_width * sizeof *old);
    }
    return column;
}

float *ov_boxes_add_column(OvBoxes *boxes, const char *name, size_t width, gboolean integer)
{
    return ensure_column(boxes, name, width, integer)->values;
}

float *ov_boxes_cells(OvBoxes *boxes, size_t row, const char *name, size_t width, gboolean integer)
{
    const OvColumn *column = ensure_column(boxes, name, width, integer);

    return column->values + row * column->width;
}

void ov_boxes_centre(double centre[3], const OvBoxes *boxes, size_t row)
{
    const float *rest = ov_boxes_column(boxes, OV_CENTRE_REST, 3);
    const float rounded[] = {boxes->box[row].x, boxes->box[row].y, boxes->box[row].z};

    for (size_t k = 0; k < 3; k++)
        centre[k] = (double)rounded[k] + (rest ? rest[3 * row + k] : 0);
}

void ov_boxes_set_centre(OvBoxes *boxes, size_t row, const double centre[3])
{
    float *rounded[] = {&boxes->box[row].x, &boxes->box[row].y, &boxes->box[row].z};
    float *rest = ov_boxes_column(boxes, OV_CENTRE_REST, 3);

    for (size_t k = 0; k < 3; k++) {
        const gboolean far = fabs(centre[k]) >= OV_FAR_M;

        *rounded[k] = (float)centre[k];
        if (far && !rest)
            rest = ov_boxes_add_column(boxes, OV_CENTRE_REST, 3, FALSE);
        if (rest)
            rest[3 * row + k] = far ? (float)(centre[k] - *rounded[k]) : 0;
    }
}

OvBox *ov_boxes_local(const OvBoxes *boxes, size_t first, size_t end, const OvBox *near)
{
    OvBox *local = g_new(OvBox, end - first + 1);
    double origin[] = {near->x, near->y, near->z}, centre[3];

    for (size_t k = 0; k < 3; k++)
        origin[k] = fabs(origin[k]) >= OV_FAR_M ? origin[k] : 0;
    for (size_t row = first; row < end; row++) {
        OvBox *box = &local[row - first];

        ov_boxes_centre(centre, boxes, row);
        *box = boxes->box[row];
        box->x = (float)(centre[0] - origin[0]);
        box->y = (float)(centre[1] - origin[1]);
        box->z = (float)(centre[2] - origin[2]);
    }
    return local;
}

int ov_boxes_id(const OvBoxes *boxes, size_t scene, size_t row)
{
    const float *ids = ov_boxes_column(boxes, OV_ID, 1);

    return ids && ids[row] >= 0 && ids[row] <= OV_MAX_ID ? (int)ids[row] : (int)(row - boxes->offsets[scene]);
}

/* Takes over the reference. */
static void put_points(OvBoxes *boxes, size_t row, GBytes *points)
{
    if (!boxes->points)
        boxes->points = g_new0(GBytes *, boxes->capacity);
    g_bytes_unref(boxes->points[row]);
    boxes->points[row] = points;
}

void ov_boxes_set_points(OvBoxes *boxes, size_t row, const float *xyz, size_t count)
{
    put_points(boxes, row, count > 0 ? g_bytes_new(xyz, 3 * count * sizeof *xyz) : NULL);
}

void ov_boxes_share_points(OvBoxes *boxes, size_t row, const OvBoxes *from, size_t from_row)
{
    if (from->points && from->points[from_row])
        put_points(boxes, row, g_bytes_ref(from->points[from_row]));
}

const float *ov_boxes_points(size_t *count, const OvBoxes *boxes, size_t row)
{
    gsize bytes = 0;
    const float *xyz =
        boxes->points && boxes->points[row] ? g_bytes_get_data(boxes->points[row], &bytes) : NULL;

    *count = bytes / (3 * sizeof *xyz);
    return xyz;
}

/* Class scores go to the classes of the same name; those that `boxes` does not list are left out. */
static void copy_class_scores(OvBoxes *boxes, size_t row, const OvNames *classes, const float *scores)
{
    OvColumn *to = ensure_column(boxes, OV_CLASS_SCORES, boxes->classes->n, FALSE);

    for (size_t c = 0; c < classes->n; c++) {
        int found = ov_names_find(boxes->classes, classes->name[c]);

        if (found >= 0)
            to->values[row * to->width + (size_t)found] = scores[c];
    }
}

size_t ov_boxes_add_row(OvBoxes *boxes, const OvBoxes *from, size_t row)
{
    int32_t label = from->label[row];
    size_t added = ov_boxes_add(boxes, from->box[row],
                                label < 0 ? -1 : ov_names_add(boxes->classes, from->classes->name[label]),
                                from->score[row]);

    for (const OvColumn *column = from->columns; column < from->columns + from->n_columns; column++) {
        const float *values = column->values + row * column->width;

        if (column->width == from->classes->n && g_str_equal(column->name, OV_CLASS_SCORES)) {
            copy_class_scores(boxes, added, from->classes, values);
        } else {
            OvColumn *to = ensure_column(boxes, column->name, column->width, column->integer);

            memcpy(to->values + added * to->width, values, column->width * sizeof *values);
        }
    }
    ov_boxes_share_points(boxes, added, from, row);
    return added;
}

void ov_boxes_append(OvBoxes *boxes, const OvBoxes *from)
{
    for (size_t c = 0; c < from->classes->n; c++)
        ov_names_add(boxes->classes, from->classes->name[c]);
    if (find_column(boxes, OV_CLASS_SCORES))
        ensure_column(boxes, OV_CLASS_SCORES, boxes->classes->n, FALSE);
    for (size_t s = 0; s < from->scenes->n; s++) {
        ov_boxes_add_scene(boxes, from->scenes->name[s]);
        for (size_t row = from->offsets[s]; row < from->offsets[s + 1]; row++)
            ov_boxes_add_row(boxes, from, row);
    }
}

gboolean ov_boxes_find_scene(size_t *first, size_t *end, const OvBoxes *boxes, const char *scene)
{
    int s = ov_names_find(boxes->scenes, scene);

    *first = s < 0 ? 0 : boxes->offsets[s];
    *end = s < 0 ? 0 : boxes->offsets[s + 1];
    return s >= 0;
}

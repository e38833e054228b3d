#include "store/boxes_json.h"

#include "base/path.h"
#include "store/frame_check.h"

#include <math.h>
#include <string.h>

#define KIND "boxes"
#define VERSION 1
#define POINTS "points"
#define POINT_OFFSETS "point_offsets"
#define BOX_WIDTH (sizeof(OvBox) / sizeof(float))

/* Where the rows that are read lie in the file. */
typedef struct {
    size_t first, total;
} Span;

static gboolean has_points(OvH5 *file)
{
    return ov_h5_has(file, POINT_OFFSETS);
}

static gboolean read_points(OvBoxes *boxes, OvH5 *file, Span span, GError **error)
{
    if (!has_points(file))
        return TRUE;
    g_autofree size_t *all_offsets = ov_h5_read_offsets(file, POINT_OFFSETS, span.total, POINTS, error);

    if (!all_offsets)
        return FALSE;
    const size_t *offsets = all_offsets + span.first, count = offsets[boxes->n] - offsets[0];
    const size_t point_bytes = 3 * sizeof(float);
    float *xyz = ov_h5_read_slice(file, POINTS, OV_H5_F32, offsets[0], count, 3, error);

    if (!xyz)
        return FALSE;
    g_autoptr(GBytes) all = g_bytes_new_take(xyz, count * point_bytes);

    boxes->points = g_new0(GBytes *, boxes->capacity);
    for (size_t row = 0; row < boxes->n; row++)
        if (offsets[row + 1] > offsets[row])
            boxes->points[row] = g_bytes_new_from_bytes(all, (offsets[row] - offsets[0]) * point_bytes,
                                                        (offsets[row + 1] - offsets[row]) * point_bytes);
    return TRUE;
}

static gboolean read_optional_columns(OvBoxes *boxes, OvH5 *file, Span span, GError **error)
{
    static const char *const required[] = {"scenes", "offsets", "classes", "box", "label", "score", NULL};
    g_auto(GStrv) names = ov_h5_list(file);

    for (GStrv name = names; *name; name++) {
        size_t rows, width;
        gboolean integer;

        if (g_str_equal(*name, OV_CLASS_SCORES) &&
            !ov_h5_check_rows(file, (const char *[]){*name, NULL}, span.total, error))
            return FALSE;
        if (g_str_equal(*name, POINTS) && has_points(file))
            continue;
        /* Other datasets that users keep in the file are ignored. */
        if (g_strv_contains(required, *name) || !ov_h5_shape(&rows, &width, &integer, file, *name, NULL) ||
            rows != span.total || !width)
            continue;
        if (rows && g_str_equal(*name, OV_CLASS_SCORES))
            width = boxes->classes->n;
        if (!ov_h5_read_rows(ov_boxes_add_column(boxes, *name, width, integer), file, *name, OV_H5_F32,
                             span.first, boxes->n, width, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean check_rows(const OvBoxes *boxes, const char *path, size_t first, GError **error)
{
    for (size_t row = 0; row < boxes->n; row++) {
        const OvBox *box = &boxes->box[row];

        if (!ov_box_is_valid(box))
            return ov_fail(error, "%s: /box: row %zu: expected positive sizes, found %g x %g x %g", path,
                           first + row, box->l, box->w, box->h);
        if (boxes->label[row] < -1 || boxes->label[row] >= (int)boxes->classes->n)
            return ov_fail(error, "%s: /label: row %zu: expected -1 or one of the %zu classes, found %d",
                           path, first + row, boxes->classes->n, boxes->label[row]);
    }
    return TRUE;
}

/* Far from the origin, /box may hold more digits than a float. */
static gboolean read_far_centres(OvBoxes *boxes, OvH5 *file, Span span, GError **error)
{
    gboolean far = FALSE;

    for (const OvBox *box = boxes->box; box < boxes->box + boxes->n; box++)
        far |= fabsf(box->x) >= OV_FAR_M || fabsf(box->y) >= OV_FAR_M || fabsf(box->z) >= OV_FAR_M;
    if (!far)
        return TRUE;

    g_autofree double *exact =
        ov_h5_read_slice(file, "box", OV_H5_F64, span.first, boxes->n, BOX_WIDTH, error);

    for (size_t row = 0; exact && row < boxes->n; row++)
        ov_boxes_set_centre(boxes, row, exact + row * BOX_WIDTH);
    return exact != NULL;
}

/* Only for a file that another program wrote. */
static gboolean check_units(const OvBoxes *boxes, OvH5 *file, GError **error)
{
    g_autofree char *version = ov_h5_get_text(file, "tool_version");

    return version || (ov_boxes_check_yaws(boxes, error) && ov_boxes_check_sizes(boxes, error)) ||
           ov_fail_in(error, "%s: /box", ov_h5_path(file));
}

/* Scores are optional, since ground truth needs none. */
static float *read_scores(OvH5 *file, size_t first, size_t n, GError **error)
{
    if (ov_h5_has(file, "score"))
        return ov_h5_read_slice(file, "score", OV_H5_F32, first, n, 0, error);

    float *ones = g_new(float, n + 1);

    for (size_t i = 0; i < n; i++)
        ones[i] = 1;
    return ones;
}

/* Narrows the offsets to the rows from the first wanted scene to the last. */
static Span narrow(OvBoxes *boxes, const OvNames *wanted)
{
    const size_t total = boxes->offsets[boxes->scenes->n];
    size_t first = wanted ? total : 0, end = wanted ? 0 : total, from, to;

    for (size_t s = 0; wanted && s < wanted->n; s++)
        if (ov_boxes_find_scene(&from, &to, boxes, wanted->name[s])) {
            first = MIN(first, from);
            end = MAX(end, to);
        }
    first = MIN(first, end);
    for (size_t s = 0; s <= boxes->scenes->n; s++)
        boxes->offsets[s] = CLAMP(boxes->offsets[s], first, end) - first;
    boxes->n = boxes->capacity = end - first;
    return (Span){first, total};
}

static OvBoxes *read_h5(const char *path, const OvNames *wanted, GError **error)
{
    g_autoptr(OvH5) file = ov_h5_open(path, KIND, VERSION, error);
    g_autoptr(OvBoxes) boxes = g_new0(OvBoxes, 1);

    if (!file || !(boxes->scenes = ov_h5_read_names(file, "scenes", error)) ||
        !(boxes->classes = ov_h5_read_names(file, "classes", error)) ||
        !(boxes->offsets = ov_h5_read_offsets(file, "offsets", boxes->scenes->n, "box", error)))
        return NULL;
    boxes->protocol = ov_protocol_read(file);
    boxes->constants = ov_h5_get_text(file, "constants");
    boxes->encoder = ov_h5_get_text(file, "encoder");

    const Span span = narrow(boxes, wanted);

    if (!ov_h5_check_rows(file, (const char *[]){"label", "score", NULL}, span.total, error) ||
        !(boxes->box = ov_h5_read_slice(file, "box", OV_H5_F32, span.first, boxes->n, BOX_WIDTH, error)) ||
        !(boxes->label = ov_h5_read_slice(file, "label", OV_H5_I32, span.first, boxes->n, 0, error)) ||
        !(boxes->score = read_scores(file, span.first, boxes->n, error)))
        return NULL;
    ov_boxes_reserve(boxes, 1);
    return check_rows(boxes, path, span.first, error) && check_units(boxes, file, error) &&
                   read_optional_columns(boxes, file, span, error) &&
                   read_far_centres(boxes, file, span, error) && read_points(boxes, file, span, error)
               ? g_steal_pointer(&boxes)
               : NULL;
}

OvBoxes *ov_boxes_read_for(const char *path, const OvNames *wanted, GError **error)
{
    if (ov_h5_is_hdf5(path) || ov_path_has_ending(path, ".h5"))
        return read_h5(path, wanted, error);
    return ov_boxes_are_json(path) ? ov_boxes_read_json(path, error) : ov_boxes_read_csv(path, error);
}

OvBoxes *ov_boxes_read(const char *path, GError **error)
{
    return ov_boxes_read_for(path, NULL, error);
}

static void write_box(OvH5 *file, const OvBoxes *boxes)
{
    if (!ov_boxes_column(boxes, OV_CENTRE_REST, 3)) {
        ov_h5_write(file, "box", OV_H5_F32, boxes->box, boxes->n, BOX_WIDTH);
        return;
    }

    g_autofree double *exact = g_new(double, boxes->n *BOX_WIDTH + 1);

    for (size_t i = 0; i < boxes->n * BOX_WIDTH; i++)
        exact[i] = ((const float *)boxes->box)[i];
    for (size_t row = 0; row < boxes->n; row++)
        ov_boxes_centre(exact + row * BOX_WIDTH, boxes, row);
    ov_h5_write(file, "box", OV_H5_F64, exact, boxes->n, BOX_WIDTH);
}

static void write_column(OvH5 *file, const OvBoxes *boxes, const OvColumn *column)
{
    gboolean by_class = g_str_equal(column->name, OV_CLASS_SCORES);
    size_t width = column->width == 1 && !by_class ? 0 : column->width;
    size_t n_integers = column->integer ? boxes->n * column->width : 0;
    g_autofree int32_t *integers = g_new(int32_t, n_integers);

    if (!column->width || g_str_equal(column->name, OV_CENTRE_REST))
        return;
    for (size_t i = 0; i < n_integers; i++)
        integers[i] = (int32_t)column->values[i];
    if (g_str_equal(column->name, OV_VECTOR)) { /* most proposals of a single frame have none */
        ov_h5_expect_sparse(file, column->name, OV_H5_F32, width);
        ov_h5_append(file, column->name, OV_H5_F32, column->values, boxes->n, width);
    } else if (column->integer)
        ov_h5_write(file, column->name, OV_H5_I32, integers, boxes->n, width);
    else
        ov_h5_write(file, column->name, OV_H5_F32, column->values, boxes->n, width);
}

static void write_points(OvH5 *file, const OvBoxes *boxes)
{
    g_autofree size_t *offsets = g_new0(size_t, boxes->n + 1);
    size_t count;

    for (size_t row = 0; row < boxes->n; row++) {
        ov_boxes_points(&count, boxes, row);
        offsets[row + 1] = offsets[row] + count;
    }
    if (offsets[boxes->n] == 0)
        return;
    g_autofree float *all = g_new(float, 3 * offsets[boxes->n]);

    for (size_t row = 0; row < boxes->n; row++) {
        const float *xyz = ov_boxes_points(&count, boxes, row);

        if (xyz)
            memcpy(all + 3 * offsets[row], xyz, 3 * count * sizeof *xyz);
    }
    ov_h5_write(file, POINT_OFFSETS, OV_H5_I64, offsets, boxes->n + 1, 0);
    ov_h5_write(file, POINTS, OV_H5_F32, all, offsets[boxes->n], 3);
}

gboolean ov_boxes_write(const OvBoxes *boxes, const char *path, GError **error)
{
    if (ov_path_has_ending(path, ".csv"))
        return ov_boxes_write_csv(boxes, path, error);
    if (ov_path_has_ending(path, ".json"))
        return ov_boxes_write_json(boxes, path, error);

    g_autoptr(OvH5) file = ov_h5_create(path, KIND, VERSION, error);

    if (!file || !check_rows(boxes, path, 0, error))
        return FALSE;
    ov_protocol_write(file, &boxes->protocol);
    if (boxes->constants)
        ov_h5_set_text(file, "constants", boxes->constants);
    if (boxes->encoder)
        ov_h5_set_text(file, "encoder", boxes->encoder);
    ov_h5_write_strings(file, "scenes", boxes->scenes->name, boxes->scenes->n);
    ov_h5_write_strings(file, "classes", boxes->classes->name, boxes->classes->n);
    ov_h5_write(file, "offsets", OV_H5_I64, boxes->offsets, boxes->scenes->n + 1, 0);
    write_box(file, boxes);
    ov_h5_write(file, "label", OV_H5_I32, boxes->label, boxes->n, 0);
    ov_h5_write(file, "score", OV_H5_F32, boxes->score, boxes->n, 0);
    for (size_t i = 0; i < boxes->n_columns; i++)
        write_column(file, boxes, &boxes->columns[i]);
    write_points(file, boxes);
    return ov_h5_commit(file, error);
}

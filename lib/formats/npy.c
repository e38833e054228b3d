#include "formats/npy.h"

#include "base/text.h"
#include "formats/number.h"

#include <math.h>

enum { MAX_HEADER_BYTES = 10000, MAX_AXES = 3, MAX_COLUMNS = 16 };

static const char MAGIC[] = "\x93NUMPY";

typedef struct {
    const uint8_t *data;
    OvNumberType type;
    gboolean big_endian;
    int n_axes;                              /* without those of length 1 */
    size_t length[MAX_AXES], step[MAX_AXES]; /* steps are in bytes */
    char shape[64];                          /* as the header has it, for messages */
} Array;

gboolean ov_is_npy(GBytes *bytes)
{
    return g_bytes_get_size(bytes) >= strlen(MAGIC) &&
           memcmp(g_bytes_get_data(bytes, NULL), MAGIC, strlen(MAGIC)) == 0;
}

/* The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (480, 640), }. Returns the
 * group of `pattern` that follows the key, or NULL. */
static char *find_value(const char *header, const char *key, const char *pattern)
{
    g_autofree char *whole = g_strdup_printf("['\"]%s['\"]\\s*:\\s*%s", key, pattern);
    g_autoptr(GRegex) regex = g_regex_new(whole, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex, header, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static gboolean parse_type(Array *array, const char *header, GError **error)
{
    static const char *const TYPES[] = {
        [OV_INT8] = "i1",  [OV_UINT8] = "u1",  [OV_INT16] = "i2",   [OV_UINT16] = "u2",
        [OV_INT32] = "i4", [OV_UINT32] = "u4", [OV_FLOAT32] = "f4", [OV_FLOAT64] = "f8",
        [OV_INT64] = "i8", [OV_FLOAT16] = "f2"};
    g_autofree char *type = find_value(header, "descr", "['\"]([<>|][A-Za-z][0-9]{0,9})['\"]");

    for (size_t t = 0; type && t < G_N_ELEMENTS(TYPES); t++) {
        if (g_str_equal(type + 1, TYPES[t])) {
            array->type = (OvNumberType)t;
            array->big_endian = *type == '>';
            return TRUE;
        }
    }
    return ov_fail(error, "expected an array of plain numbers, found %s",
                   !type            ? "records or a damaged header"
                   : type[1] == 'O' ? "pickled objects"
                                    : type);
}

static gboolean parse_shape(Array *array, const char *header, size_t data_size, GError **error)
{
    g_autofree char *shape = find_value(header, "shape", "\\(([0-9L, ]*)\\)");
    g_autofree char *order = find_value(header, "fortran_order", "(True|False)");
    size_t step = ov_number_size(array->type);

    if (!shape || !order)
        return ov_fail(error, "the NPY header has no shape or no fortran_order");

    g_auto(GStrv) lengths = g_strsplit_set(shape, "L, ", -1);

    g_strlcpy(array->shape, shape, sizeof array->shape);
    for (GStrv word = lengths; *word; word++) {
        gint64 length = 1;

        if ((**word && !ov_text_integer(&length, *word, 1, G_MAXINT32)) ||
            (length > 1 && array->n_axes == MAX_AXES))
            return ov_fail(error, "expected an image or points, found the shape (%s)", array->shape);
        if (length > 1)
            array->length[array->n_axes++] = (size_t)length;
    }
    for (int k = 0; k < array->n_axes; k++) {
        int axis = *order == 'T' ? k : array->n_axes - 1 - k;

        if (array->length[axis] > data_size / step)
            return ov_fail(error, "the NPY file is cut short: %zu bytes do not fill the shape (%s)",
                           data_size, array->shape);
        array->step[axis] = step;
        step *= array->length[axis];
    }
    return TRUE;
}

/* The magic, two bytes of version, the header's length in 2 bytes (4 from version 2), the header, the data.
 */
static gboolean parse(Array *array, GBytes *bytes, GError **error)
{
    enum { VERSION_AT = 6, LENGTH_AT = 8 };
    size_t size;
    const uint8_t *data = g_bytes_get_data(bytes, &size);

    if (!ov_is_npy(bytes) || size < LENGTH_AT + 4)
        return ov_fail(error, "expected an NPY file, found %s", size ? "other data" : "no data");

    const OvNumberType length_type = data[VERSION_AT] == 1 ? OV_UINT16 : OV_UINT32;
    const size_t start = LENGTH_AT + ov_number_size(length_type);
    const size_t length = (size_t)ov_number_decode(data + LENGTH_AT, length_type, FALSE);

    if (length > MIN(size - start, MAX_HEADER_BYTES))
        return ov_fail(error, "the NPY header is cut short, or over %d bytes long", MAX_HEADER_BYTES);

    g_autofree char *header = g_strndup((const char *)data + start, length);

    *array = (Array){.data = data + start + length};
    return parse_type(array, header, error) && parse_shape(array, header, size - start - length, error);
}

static double value_at(const Array *array, size_t offset)
{
    return ov_number_decode(array->data + offset, array->type, array->big_endian);
}

OvRaster *ov_npy_decode_raster(GBytes *bytes, GError **error)
{
    Array array = {0};

    if (!parse(&array, bytes, error) ||
        !(array.n_axes == 2 ||
          ov_fail(error, "expected an image of the shape (height, width), found (%s)", array.shape)))
        return NULL;

    const size_t height = array.length[0], width = array.length[1];
    OvRaster *raster = ov_raster_new((gint64)width, (gint64)height, error);

    for (size_t v = 0; raster && v < height; v++)
        for (size_t u = 0; u < width; u++)
            raster->values[v * width + u] = (float)value_at(&array, v * array.step[0] + u * array.step[1]);
    return raster;
}

/* ---- Point clouds, as (rows, points in a row, columns) ---- */

static gboolean shape_as_points(Array *array, GError **error)
{
    if (array->n_axes == 2) {
        const int columns = array->length[1] > MAX_COLUMNS ? 0 : 1;
        const Array given = *array;

        array->length[0] = 1;
        array->length[1] = given.length[1 - columns];
        array->step[1] = given.step[1 - columns];
        array->length[2] = given.length[columns];
        array->step[2] = given.step[columns];
    }
    if (array->length[2] < 3 || array->length[2] > MAX_COLUMNS)
        return ov_fail(error, "expected points of the shape (N, 3) to (N, %d), found (%s)", MAX_COLUMNS,
                       array->shape);
    if (ov_number_size(array->type) == 1)
        return ov_fail(error, "expected points, found an array of bytes");
    return ov_cloud_check_count(array->length[0] * array->length[1], error);
}

static double column_of(const Array *points, size_t point, size_t column)
{
    return value_at(points, point / points->length[1] * points->step[0] +
                                point % points->length[1] * points->step[1] + column * points->step[2]);
}

/* What the three columns after z are multiplied by to give bytes, or 0 if they are no colours. Normals, their
 * usual rival, have negative values. */
static double color_gain(const Array *points, size_t n)
{
    double largest = 0;

    for (size_t i = 0; i < 3 * n && points->length[2] >= 6; i++) {
        double value = column_of(points, i / 3, 3 + i % 3);

        if (value < 0 || value > UINT8_MAX)
            return 0;
        largest = fmax(largest, value);
    }
    return largest == 0 ? 0 : largest <= 1 ? UINT8_MAX : 1;
}

OvCloud *ov_npy_decode_cloud(GBytes *bytes, GError **error)
{
    Array points = {0};

    if (!parse(&points, bytes, error) || !shape_as_points(&points, error))
        return NULL;

    const size_t n = points.length[0] * points.length[1];
    const double gain = color_gain(&points, n);
    OvCloud *cloud = ov_cloud_new(n, gain > 0);

    for (size_t i = 0; i < n; i++) {
        for (size_t k = 0; k < 3; k++) {
            cloud->xyz[i][k] = column_of(&points, i, k);
            if (cloud->rgb)
                cloud->rgb[i][k] = (uint8_t)fmax(column_of(&points, i, 3 + k) * gain + 0.5, 0); /* NaN is 0 */
        }
    }
    return cloud;
}

#include "formats/ply_private.h"

#include "base/input.h"
#include "base/text.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

static const char *const ENCODINGS[] = {"ascii", "binary_little_endian", "binary_big_endian"};
static const char *const TYPES[2 * N_TYPES] = {"char",  "uchar",  "short",   "ushort", "int",   "uint",
                                               "float", "double", "int8",    "uint8",  "int16", "uint16",
                                               "int32", "uint32", "float32", "float64"};
/* Coordinates, then the spellings of colour from the least to the most preferred. The first is a Gaussian
 * splat's constant spherical harmonic. */
enum { SPLAT = 3, N_NAMES = 18 };
static const char *const NAMES[N_NAMES] = {
    "x",           "y",   "z", "f_dc_0", "f_dc_1",      "f_dc_2",        "scalar_red",   "scalar_green",
    "scalar_blue", "r",   "g", "b",      "diffuse_red", "diffuse_green", "diffuse_blue", "red",
    "green",       "blue"};

static size_t size_of(int type)
{
    return ov_number_size((OvNumberType)type);
}

/* ---- Header ---- */

static int find_word(const char *word, const char *const *words, int n)
{
    while (--n >= 0 && g_ascii_strcasecmp(word, words[n]) != 0)
        ;
    return n;
}

static int find_type(const char *word)
{
    return find_word(word, TYPES, 2 * N_TYPES) % N_TYPES;
}

static gboolean add_property(Element *element, const char *count_type, const char *type, const char *name)
{
    Property property = {find_type(type), count_type ? find_type(count_type) : NO_TYPE, element->row_size};
    const int known = find_word(name, NAMES, N_NAMES), role = known < RED ? known : RED + known % 3;

    if (property.type == NO_TYPE || (count_type && property.count_type == NO_TYPE) ||
        element->n_properties == MAX_PROPERTIES)
        return FALSE;
    if (role >= 0 && !count_type && known >= element->name[role]) {
        element->role[role] = element->n_properties;
        element->name[role] = known;
    }
    element->has_lists |= count_type != NULL;
    element->row_size += size_of(count_type ? property.count_type : property.type);
    element->properties[element->n_properties++] = property;
    return TRUE;
}

static gboolean parse_line(Ply *ply, const char *line)
{
    char word[5][32];
    int n = sscanf(line, "%31s %31s %31s %31s %31s", word[0], word[1], word[2], word[3], word[4]);
    gint64 count;

    ply->z_is_up |= g_str_equal(line, UP_COMMENT);
    if (n < 1 || g_str_equal(word[0], "comment") || g_str_equal(word[0], "obj_info"))
        return TRUE;
    if (n == 3 && g_str_equal(word[0], "format")) {
        int encoding = find_word(word[1], ENCODINGS, G_N_ELEMENTS(ENCODINGS));

        ply->encoding = (Encoding)encoding;
        return encoding >= 0;
    }
    if (n == 3 && g_str_equal(word[0], "element") && ply->n_elements < MAX_ELEMENTS &&
        ov_text_integer(&count, word[2], 0, G_MAXINT32)) {
        ply->elements[ply->n_elements++] = (Element){.count = (size_t)count,
                                                     .is_vertex = g_str_equal(word[1], "vertex"),
                                                     .role = {-1, -1, -1, -1, -1, -1}};
        return TRUE;
    }
    if (!g_str_equal(word[0], "property") || !ply->n_elements)
        return FALSE;

    Element *element = &ply->elements[ply->n_elements - 1];

    if (n == 5 && g_str_equal(word[1], "list"))
        return add_property(element, word[2], word[3], word[4]);
    return n == 3 && add_property(element, NULL, word[1], word[2]);
}

gboolean ov_ply_parse_header(Ply *ply, GError **error)
{
    if (!g_str_has_prefix(ply->at, "ply"))
        return ov_fail(error, "expected a PLY file, found %s",
                       ply->at == ply->end ? "no data" : "other data");
    for (int number = 1;; number++) {
        const char *line_end = memchr(ply->at, '\n', (size_t)(ply->end - ply->at));

        if (!line_end)
            return ov_fail(error, "the PLY header has no end");

        g_autofree char *line = g_strstrip(g_strndup(ply->at, (size_t)(line_end - ply->at)));

        ply->at = line_end + 1;
        if (g_str_equal(line, "end_header"))
            return TRUE;
        if (number > 1 && !parse_line(ply, line))
            return ov_fail(error, "line %d of the PLY header is not a format, element or property", number);
    }
}

/* ---- Data ---- */

static inline gboolean take(double *value, Ply *ply, int type)
{
    if (ply->encoding == ASCII) {
        const char *start = ply->at;

        *value = g_ascii_strtod(start, (char **)&ply->at);
        return ply->at != start;
    }
    if ((size_t)(ply->end - ply->at) < size_of(type))
        return FALSE;
    *value = ov_number_decode(ply->at, (OvNumberType)type, ply->encoding == BIG);
    ply->at += size_of(type);
    return TRUE;
}

static inline gboolean skip_list(Ply *ply, const Property *list)
{
    double length, item;

    if (!take(&length, ply, list->count_type) || !(length >= 0 && length <= (double)(ply->end - ply->at)))
        return FALSE;
    if (ply->encoding != ASCII) {
        size_t size = (size_t)length * size_of(list->type);
        gboolean fits = size <= (size_t)(ply->end - ply->at);

        ply->at += fits ? size : 0;
        return fits;
    }
    for (size_t i = 0; i < (size_t)length; i++)
        if (!take(&item, ply, list->type))
            return FALSE;
    return TRUE;
}

static inline gboolean take_row(double *values, Ply *ply, const Element *element)
{
    for (int k = 0; k < element->n_properties; k++) {
        const Property *property = &element->properties[k];

        if (!(property->count_type == NO_TYPE ? take(&values[k], ply, property->type)
                                              : skip_list(ply, property)))
            return FALSE;
    }
    return TRUE;
}

gboolean ov_ply_skip_row(Ply *ply, const Element *element)
{
    double values[MAX_PROPERTIES];

    return take_row(values, ply, element);
}

/* Files keep colour from 0 to 1, 255 or 65535 in any type of number, so the largest value tells which. */
static void set_colors(OvCloud *cloud, const float (*colors)[3], const Element *vertices)
{
    const double y00 = 0.28209479177387814; /* 1 / (2 sqrt(pi)) */
    const gboolean is_splat = vertices->name[RED] == SPLAT,
                   is_real = vertices->properties[vertices->role[RED]].type >= OV_FLOAT32;
    float largest = 0;

    for (size_t i = 0; i < cloud->n; i++)
        largest = fmaxf(largest, fmaxf(colors[i][0], fmaxf(colors[i][1], colors[i][2])));

    const double scale = is_real && largest < 2     ? UINT8_MAX
                         : largest <= UINT8_MAX + 1 ? 1
                                                    : (double)UINT8_MAX / UINT16_MAX;

    for (size_t i = 0; i < cloud->n; i++) {
        for (int k = 0; k < 3; k++) {
            const double value = is_splat ? UINT8_MAX * (0.5 + y00 * colors[i][k]) : scale * colors[i][k];

            cloud->rgb[i][k] = (uint8_t)fmin(fmax(value + 0.5, 0), UINT8_MAX);
        }
    }
}

/* The usual binary layout, where x, y, z and the colour can each be copied whole. */
static gboolean is_packed(const Ply *ply, const Element *vertices, gboolean with_color)
{
    for (int role = 0; role < (with_color ? N_ROLES : RED); role++) {
        int first = role < RED ? X : RED;

        if (vertices->role[role] != vertices->role[first] + role - first ||
            vertices->properties[vertices->role[role]].type != (role < RED ? OV_FLOAT32 : OV_UINT8))
            return FALSE;
    }
    return ply->encoding == LITTLE && !vertices->has_lists;
}

static void copy_packed(OvCloud *points, const char *rows, const Element *vertices)
{
    const OvCloud to = *points;
    const size_t row_size = vertices->row_size;
    const char *xyz = rows + vertices->properties[vertices->role[X]].offset;
    const char *rgb = to.rgb ? rows + vertices->properties[vertices->role[RED]].offset : NULL;

    for (size_t i = 0; i < to.n; i++) {
        float point[3];

        memcpy(point, xyz + i * row_size, sizeof point);
        for (int k = 0; k < 3; k++)
            to.xyz[i][k] = point[k];
        if (rgb)
            memcpy(to.rgb[i], rgb + i * row_size, sizeof *to.rgb);
    }
}

/* Returns how many rows were whole. `points` is NULL for an element that is only checked. */
static size_t take_element(OvCloud *points, Ply *ply, const Element *element)
{
    const int *role = element->role;
    double values[MAX_PROPERTIES];

    if (points && is_packed(ply, element, points->rgb != NULL)) {
        copy_packed(points, ply->at, element);
        ply->at += element->count * element->row_size;
        return element->count;
    }

    g_autofree float(*colors)[3] = points && points->rgb ? g_malloc0_n(points->n, sizeof *colors) : NULL;

    for (size_t i = 0; i < element->count && element->n_properties; i++) {
        if (!take_row(values, ply, element))
            return i;
        for (int k = 0; points && k < 3; k++) {
            points->xyz[i][k] = values[role[X + k]];
            if (colors)
                colors[i][k] = (float)values[role[RED + k]];
        }
    }
    if (colors)
        set_colors(points, (const float(*)[3])colors, element);
    return element->count;
}

gboolean ov_ply_parse_data(OvCloud **points, Ply *ply, GError **error)
{
    for (int e = 0; e < ply->n_elements; e++) {
        const Element *element = &ply->elements[e];
        const int *role = element->role;
        size_t least_row = ply->encoding == ASCII ? (size_t)element->n_properties : element->row_size;
        gboolean wanted = element->is_vertex && !*points && role[X] >= 0 && role[Y] >= 0 && role[Z] >= 0;
        size_t whole = least_row ? (size_t)(ply->end - ply->at) / least_row : element->count;

        if (whole >= element->count) {
            if (wanted)
                *points = ov_cloud_new(element->count, role[RED] >= 0 && role[GREEN] >= 0 && role[BLUE] >= 0);
            whole = take_element(wanted ? *points : NULL, ply, element);
        }
        if (whole < element->count)
            return ov_fail(error, "the PLY file is cut short or damaged: expected %zu %s", element->count,
                           element->is_vertex ? "vertices" : "faces or other rows");
    }
    if (*points)
        (*points)->z_is_up = ply->z_is_up;
    return (*points && (*points)->n) || ov_fail(error, "expected vertices with x, y and z, found none");
}

/* Faces are read only to see that the file is whole. Where they are plain triangles at its end, its size
 * shows that. Drops such an element, and returns how much of the data is left. */
static size_t drop_triangles(Ply *ply, size_t data_size)
{
    const Element *faces = &ply->elements[MAX(ply->n_elements, 1) - 1];
    size_t before = 0;

    if (ply->encoding == ASCII || faces->n_properties != 1 || !faces->has_lists)
        return data_size;
    for (const Element *element = ply->elements; element < faces; element++) {
        if (element->has_lists)
            return data_size;
        before += element->count * element->row_size;
    }
    if (before + faces->count * (faces->row_size + 3 * size_of(faces->properties[0].type)) != data_size)
        return data_size;
    ply->n_elements--;
    return before;
}

/* Points `ply` at so many bytes of the file, or at fewer if it ends. */
static char *read_part(Ply *ply, FILE *file, size_t offset, size_t size)
{
    char *bytes = g_malloc(size + 1);

    size = fseeko(file, (off_t)offset, SEEK_SET) == 0 ? fread(bytes, 1, size, file) : 0;
    bytes[size] = '\0';
    ply->at = bytes;
    ply->end = bytes + size;
    return bytes;
}

static gboolean parse_file(OvCloud **points, FILE *file, GError **error)
{
    g_autofree Ply *ply = g_new0(Ply, 1);
    struct stat status;

    if (fstat(fileno(file), &status) != 0)
        return ov_fail_errno(error, "reading");

    size_t size = (size_t)status.st_size;

    if (size > (size_t)OV_PLY_MAX_MB << 20)
        return ov_fail(error, "expected at most %d MiB, found %zu bytes", OV_PLY_MAX_MB, size);

    g_autofree char *header = read_part(ply, file, 0, MIN(size, MAX_HEADER_BYTES));

    if (ferror(file))
        return ov_fail_errno(error, "reading");
    if (!ov_ply_parse_header(ply, error))
        return FALSE;

    size_t start = (size_t)(ply->at - header);
    G_GNUC_UNUSED g_autofree char *data = read_part(ply, file, start, drop_triangles(ply, size - start));

    return ferror(file) ? ov_fail_errno(error, "reading") : ov_ply_parse_data(points, ply, error);
}

OvCloud *ov_ply_read_cloud(const char *path, GError **error)
{
    g_autoptr(FILE) file = ov_input_open(path, error);
    g_autoptr(OvCloud) points = NULL;

    if (!file || !(parse_file(&points, file, error) || ov_fail_in(error, "%s", path)))
        return NULL;
    return g_steal_pointer(&points);
}

OvPoints *ov_ply_read(const char *path, GError **error)
{
    g_autoptr(OvCloud) cloud = ov_ply_read_cloud(path, error);
    OvPoints *points = cloud ? ov_points_new(cloud->n, cloud->rgb != NULL) : NULL;

    for (size_t i = 0; cloud && i < cloud->n; i++)
        for (int k = 0; k < 3; k++)
            points->xyz[i][k] = (float)cloud->xyz[i][k];
    if (cloud && cloud->rgb)
        memcpy(points->rgb, cloud->rgb, cloud->n * sizeof *cloud->rgb);
    return points;
}

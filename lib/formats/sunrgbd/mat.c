#include "formats/sunrgbd/mat.h"

#include "base/input.h"
#include "formats/number.h"

#include <libdeflate.h>
#include <string.h>

enum { HEADER = 128, TAG = 8, FILE_MAX_MB = 256, VARIABLE_MAX_MB = 512 };
/* The types of elements; those up to DOUBLE are numbers. */
enum {
    INT8 = 1,
    UINT8,
    INT16,
    UINT16,
    INT32,
    UINT32,
    SINGLE,
    DOUBLE = 9,
    MATRIX = 14,
    COMPRESSED,
    UTF8,
    UTF16
};

typedef struct {
    uint32_t type, size;
    const uint8_t *data;
} Element;

static uint32_t load_u32(const uint8_t *at)
{
    return (uint32_t)ov_number_decode(at, OV_UINT32, FALSE);
}

/* An element of up to 4 bytes may share the 8 of its tag. */
static gboolean take_element(Element *element, OvMat *cursor)
{
    size_t left = (size_t)(cursor->end - cursor->at);

    if (left < TAG)
        return FALSE;

    uint32_t first = load_u32(cursor->at);
    gboolean small = first > UINT16_MAX;

    *element = small ? (Element){first & UINT16_MAX, first >> 16, cursor->at + TAG / 2}
                     : (Element){first, load_u32(cursor->at + TAG / 2), cursor->at + TAG};
    if (element->size > (small ? TAG / 2 : left - TAG))
        return FALSE;

    size_t padding = element->type == COMPRESSED ? 0 : -element->size % TAG;

    cursor->at += small ? TAG : MIN(TAG + (size_t)element->size + padding, left);
    return TRUE;
}

static gboolean take_field_names(OvMat *records)
{
    Element size, names;

    if (!take_element(&size, records) || size.size != sizeof(uint32_t) || !take_element(&names, records))
        return FALSE;
    records->field_names = (const char *)names.data;
    records->name_size = load_u32(size.data);
    records->n_fields = records->name_size ? names.size / records->name_size : 0;
    if (!records->n_fields)
        records->count = 0;
    return TRUE;
}

static gboolean open_array(OvMat *array, Element *name, Element matrix)
{
    Element flags, sizes;

    *array = (OvMat){.kind = OV_MAT_OTHER, .at = matrix.data, .end = matrix.data + matrix.size};
    *name = (Element){0};
    if (matrix.type != MATRIX || !matrix.size)
        return matrix.type == MATRIX;
    if (!take_element(&flags, array) || !flags.size || !take_element(&sizes, array) ||
        !take_element(name, array))
        return FALSE;
    if (flags.data[0] == OV_MAT_CELL || flags.data[0] == OV_MAT_STRUCT)
        array->kind = flags.data[0];
    array->count = 1;
    for (size_t at = 0; at + sizeof(uint32_t) <= sizes.size; at += sizeof(uint32_t))
        array->count = MIN(array->count * load_u32(sizes.data + at), G_MAXINT32);
    return array->kind != OV_MAT_STRUCT || take_field_names(array);
}

gboolean ov_mat_next_cell(OvMat *cell, OvMat *cells)
{
    Element matrix, name;

    return take_element(&matrix, cells) && open_array(cell, &name, matrix);
}

gboolean ov_mat_next_record(OvMat *fields, const char *const *names, OvMat *records)
{
    for (size_t i = 0; names[i]; i++)
        fields[i] = (OvMat){0};
    for (size_t f = 0; f < records->n_fields; f++) {
        const char *stored = records->field_names + f * records->name_size;
        Element matrix, name;

        if (!take_element(&matrix, records))
            return FALSE;
        for (size_t i = 0; names[i]; i++)
            if (*stored == *names[i] && strlen(names[i]) < records->name_size &&
                strncmp(stored, names[i], records->name_size) == 0 && !open_array(&fields[i], &name, matrix))
                return FALSE;
    }
    return TRUE;
}

/* MATLAB stores whole numbers in the smallest type that holds them. */
gboolean ov_mat_numbers(double *values, size_t n, OvMat array)
{
    Element numbers;

    if (array.kind != OV_MAT_OTHER || !take_element(&numbers, &array) ||
        !((numbers.type >= INT8 && numbers.type <= SINGLE) || numbers.type == DOUBLE))
        return FALSE;

    OvNumberType type = numbers.type == DOUBLE ? OV_FLOAT64 : (OvNumberType)(OV_INT8 + numbers.type - INT8);

    if (numbers.size < n * ov_number_size(type))
        return FALSE;
    for (size_t i = 0; i < n; i++)
        values[i] = ov_number_decode(numbers.data + i * ov_number_size(type), type, FALSE);
    return TRUE;
}

char *ov_mat_text(OvMat array)
{
    Element text;

    if (array.kind != OV_MAT_OTHER || !take_element(&text, &array) || !text.size)
        return NULL;
    if (text.type == UTF8 || text.type == UINT8 || text.type == INT8)
        return g_utf8_make_valid((const char *)text.data, text.size);

    g_autofree gunichar2 *wide =
        text.type == UINT16 || text.type == UTF16 ? g_memdup2(text.data, text.size) : NULL;

    return wide ? g_utf16_to_utf8(wide, text.size / 2, NULL, NULL, NULL) : NULL;
}

/* The size is told only inside the stream, so this tries larger and larger room; unused pages cost nothing.
 */
static GBytes *inflate(Element stream)
{
    enum { LIKELY_RATIO = 16, GROWTH = 8 };
    const size_t most = (size_t)VARIABLE_MAX_MB << 20;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    enum libdeflate_result result = LIBDEFLATE_INSUFFICIENT_SPACE;
    g_autofree void *data = NULL;
    size_t size = 0;

    for (size_t room = 0; result == LIBDEFLATE_INSUFFICIENT_SPACE && room < most;) {
        room = MIN(MAX(GROWTH * room, LIKELY_RATIO * ((size_t)stream.size + 1)), most);
        g_free(data);
        data = g_malloc(room);
        result = libdeflate_zlib_decompress(inflater, stream.data, stream.size, data, room, &size);
    }
    libdeflate_free_decompressor(inflater);
    return result == LIBDEFLATE_SUCCESS && size ? g_bytes_new_take(g_steal_pointer(&data), size) : NULL;
}

static OvMat cursor_over(GBytes *bytes, size_t start)
{
    const uint8_t *data = g_bytes_get_data(bytes, NULL);

    return (OvMat){.at = data + start, .end = data + g_bytes_get_size(bytes)};
}

static gboolean find_variable(GBytes **holder, OvMat *variable, GBytes *file, const char *wanted,
                              GError **error)
{
    static const char LEVEL_5[] = {0, 1, 'I', 'M'};
    const uint8_t *start = g_bytes_get_data(file, NULL);

    if (g_bytes_get_size(file) < HEADER ||
        memcmp(start + HEADER - sizeof LEVEL_5, LEVEL_5, sizeof LEVEL_5) != 0)
        return ov_fail(error, "expected a little-endian Level 5 MAT file");
    for (OvMat rest = cursor_over(file, HEADER); rest.at < rest.end;) {
        ptrdiff_t place = rest.at - start;
        Element element, name;

        if (!take_element(&element, &rest))
            return ov_fail(error, "the MAT file is cut short at byte %zu", g_bytes_get_size(file));

        g_autoptr(GBytes) bytes = element.type == COMPRESSED ? inflate(element) : g_bytes_ref(file);
        OvMat inside = bytes ? cursor_over(bytes, 0) : rest;

        if (!bytes || (bytes != file && !take_element(&element, &inside)) ||
            !open_array(variable, &name, element))
            return ov_fail(error, "the variable at byte %td is damaged, or over %d MiB", place,
                           VARIABLE_MAX_MB);
        if (name.size == strlen(wanted) && memcmp(name.data, wanted, name.size) == 0) {
            *holder = g_steal_pointer(&bytes);
            return TRUE;
        }
    }
    return ov_fail(error, "expected a variable named %s", wanted);
}

GBytes *ov_mat_read(OvMat *variable, const char *path, const char *name, OvMatKind kind, GError **error)
{
    g_autoptr(GBytes) file = ov_input_bytes(path, FILE_MAX_MB, error);
    g_autoptr(GBytes) holder = NULL;

    if (!file)
        return NULL;
    if (!find_variable(&holder, variable, file, name, error))
        ov_fail_in(error, "%s", path);
    else if (variable->kind != kind)
        ov_fail(error, "%s: expected %s to be a %s array", path, name,
                kind == OV_MAT_CELL ? "cell" : "struct");
    else
        return g_steal_pointer(&holder);
    return NULL;
}

#include "formats/pcd.h"

#include "base/text.h"
#include "formats/number.h"

#include <lzf.h>
#include <math.h>

enum { MAX_HEADER_BYTES = 1 << 16, MAX_COUNT = 1 << 16 };
enum { LZF_MAX_RATIO = 88 }; /* 3 bytes stand for at most 264 */
enum { X, Y, Z, PACKED_RGB, N_ROLES };
enum { FIELDS, SIZE, TYPE, COUNT, WIDTH, HEIGHT, POINTS, DATA, N_KEYS };

static const char *const KEYS[N_KEYS] = {"FIELDS", "SIZE",   "TYPE",   "COUNT",
                                         "WIDTH",  "HEIGHT", "POINTS", "DATA"};

typedef struct {
    size_t size; /* of one number; 0 where the file has no such field */
    OvNumberType type;
    size_t column, offset; /* numbers, and bytes, before it in a point */
} Field;

typedef struct {
    const char *at, *end; /* *end is NUL */
    GStrv line[N_KEYS];   /* the words after each key, or NULL */
    gboolean is_compressed;
    size_t n, columns, point_size;
    Field role[N_ROLES];
} Pcd;

static void clear_pcd(Pcd *pcd)
{
    for (int k = 0; k < N_KEYS; k++)
        g_strfreev(pcd->line[k]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pcd, clear_pcd)

/* ---- Header ---- */

static gboolean read_lines(Pcd *pcd, GError **error)
{
    const char *limit = pcd->at + MIN(pcd->end - pcd->at, MAX_HEADER_BYTES), *line_end;

    pcd->at += g_str_has_prefix(pcd->at, "\ufeff") ? strlen("\ufeff") : 0;
    while (!pcd->line[DATA] && (line_end = memchr(pcd->at, '\n', (size_t)(limit - pcd->at)))) {
        g_autofree char *line = g_strstrip(g_strndup(pcd->at, (size_t)(line_end - pcd->at)));
        g_auto(GStrv) words = g_regex_split_simple("\\s+", line, G_REGEX_RAW, 0);

        for (int k = 0; k < N_KEYS && words[0] && words[1]; k++)
            if (!pcd->line[k] && g_ascii_strcasecmp(words[0], KEYS[k]) == 0)
                pcd->line[k] = g_strdupv(words + 1);
        pcd->at = line_end + 1;
    }
    for (int k = 0; k < N_KEYS; k++)
        if (!pcd->line[k] && (k <= TYPE || k == DATA))
            return ov_fail(error, "expected a PCD header, found no %s line", KEYS[k]);
    for (int k = SIZE; k <= COUNT; k++)
        if (pcd->line[k] && g_strv_length(pcd->line[k]) != g_strv_length(pcd->line[FIELDS]))
            return ov_fail(error, "the PCD header has %u FIELDS, but %u in %s",
                           g_strv_length(pcd->line[FIELDS]), g_strv_length(pcd->line[k]), KEYS[k]);
    pcd->is_compressed = g_ascii_strcasecmp(pcd->line[DATA][0], "binary_compressed") == 0;
    return TRUE;
}

/* Leaves *value as it is if the header has no such line. */
static gboolean header_number(size_t *value, const Pcd *pcd, int key, size_t word, gint64 most,
                              GError **error)
{
    gint64 number = (gint64)*value;

    if (pcd->line[key] && !ov_text_integer(&number, pcd->line[key][word], 0, most))
        return ov_fail(error, "expected the PCD header's %s to be a whole number up to %" G_GINT64_FORMAT,
                       KEYS[key], most);
    *value = (size_t)number;
    return TRUE;
}

static gboolean find_type(Field *field, const char *letter)
{
    static const char LETTERS[] = {
        [OV_INT8] = 'I',   [OV_UINT8] = 'U',   [OV_INT16] = 'I',   [OV_UINT16] = 'U', [OV_INT32] = 'I',
        [OV_UINT32] = 'U', [OV_FLOAT32] = 'F', [OV_FLOAT64] = 'F', [OV_INT64] = 'I'};

    for (field->type = 0; field->type < sizeof LETTERS; field->type++)
        if (LETTERS[field->type] == g_ascii_toupper(*letter) && ov_number_size(field->type) == field->size)
            return TRUE;
    return FALSE;
}

static gboolean read_fields(Pcd *pcd, GError **error)
{
    static const char *const NAMES[] = {"x", "y", "z", "rgb", "rgba"};

    for (size_t f = 0; pcd->line[FIELDS][f]; f++) {
        const char *name = pcd->line[FIELDS][f];
        Field field = {.column = pcd->columns, .offset = pcd->point_size};
        size_t count = 1;

        if (!header_number(&field.size, pcd, SIZE, f, sizeof(double), error) ||
            !header_number(&count, pcd, COUNT, f, MAX_COUNT, error))
            return FALSE;
        if (pcd->is_compressed && g_str_equal(name, "_")) /* padding, which is not compressed */
            continue;
        for (size_t r = 0; r < G_N_ELEMENTS(NAMES); r++) {
            if (g_ascii_strcasecmp(name, NAMES[r]) != 0)
                continue;
            if (count != 1 || !find_type(&field, pcd->line[TYPE][f]) || (r >= PACKED_RGB && field.size != 4))
                return ov_fail(error, "the field %s has a SIZE, TYPE or COUNT that it cannot have", NAMES[r]);
            pcd->role[MIN(r, PACKED_RGB)] = field;
        }
        pcd->columns += count;
        pcd->point_size += count * field.size;
    }
    return (pcd->role[X].size && pcd->role[Y].size && pcd->role[Z].size) ||
           ov_fail(error, "expected x, y and z among the FIELDS");
}

static gboolean read_count(Pcd *pcd, GError **error)
{
    size_t width = 0, height = 1;

    if (!header_number(&width, pcd, WIDTH, 0, G_MAXUINT32, error) ||
        !header_number(&height, pcd, HEIGHT, 0, G_MAXUINT32, error))
        return FALSE;
    pcd->n = width * height;
    return (!pcd->line[POINTS] || header_number(&pcd->n, pcd, POINTS, 0, G_MAXUINT32, error)) &&
           ov_cloud_check_count(pcd->n, error);
}

/* ---- Data ---- */

static OvCloud *cut_short(const Pcd *pcd, GError **error)
{
    ov_fail(error, "the PCD file is cut short or damaged: expected %zu points", pcd->n);
    return NULL;
}

static void unpack_color(uint8_t rgb[3], uint32_t argb)
{
    for (int k = 0; k < 3; k++)
        rgb[k] = (uint8_t)(argb >> (16 - 8 * k));
}

/* Whatever TYPE says, writers print either the packed integer, or the float that has its bits. */
static uint32_t color_in_text(const char *word, const char *end, double value)
{
    const float single = (float)value;
    uint32_t bits;

    if (strspn(word, "-0123456789") == (size_t)(end - word) && fabs(value) <= G_MAXUINT32)
        return (uint32_t)(int64_t)value;
    memcpy(&bits, &single, sizeof bits);
    return bits;
}

static gboolean read_text_point(OvCloud *cloud, size_t i, Pcd *pcd)
{
    pcd->at += strspn(pcd->at, " \t\r\n");
    for (size_t column = 0; column < pcd->columns; column++) {
        const char *word = pcd->at;
        const double value = g_ascii_strtod(word, (char **)&pcd->at);

        if (pcd->at == word || g_ascii_isspace(*word))
            return FALSE;
        for (int k = X; k <= Z; k++)
            if (column == pcd->role[k].column)
                cloud->xyz[i][k] = value;
        if (cloud->rgb && column == pcd->role[PACKED_RGB].column)
            unpack_color(cloud->rgb[i], color_in_text(word, pcd->at, value));
        pcd->at += strspn(pcd->at, " \t");
    }
    return pcd->at == pcd->end || g_ascii_isspace(*pcd->at);
}

static OvCloud *read_text(Pcd *pcd, GError **error)
{
    if (pcd->n > (size_t)(pcd->end - pcd->at) / pcd->columns)
        return cut_short(pcd, error);

    g_autoptr(OvCloud) cloud = ov_cloud_new(pcd->n, pcd->role[PACKED_RGB].size != 0);

    for (size_t i = 0; i < pcd->n; i++) {
        if (!read_text_point(cloud, i, pcd)) {
            ov_fail(error, "point %zu of %zu: expected a line of %zu numbers", i + 1, pcd->n, pcd->columns);
            return NULL;
        }
    }
    return g_steal_pointer(&cloud);
}

/* Binary data goes point by point. Once decompressed, it goes field by field. */
static OvCloud *read_binary(const Pcd *pcd, const char *data)
{
    OvCloud *cloud = ov_cloud_new(pcd->n, pcd->role[PACKED_RGB].size != 0);

    for (int r = 0; r < (cloud->rgb ? N_ROLES : PACKED_RGB); r++) {
        const Field *field = &pcd->role[r];
        const char *at = data + field->offset * (pcd->is_compressed ? pcd->n : 1);

        for (size_t i = 0, step = pcd->is_compressed ? field->size : pcd->point_size; i < pcd->n; i++) {
            if (r == PACKED_RGB)
                unpack_color(cloud->rgb[i], (uint32_t)ov_number_decode(at + i * step, OV_UINT32, FALSE));
            else
                cloud->xyz[i][r] = ov_number_decode(at + i * step, field->type, FALSE);
        }
    }
    return cloud;
}

static OvCloud *read_compressed(const Pcd *pcd, GError **error)
{
    const size_t left = (size_t)(pcd->end - pcd->at);
    struct {
        uint32_t packed, plain;
    } size = {0};

    if (left >= sizeof size)
        memcpy(&size, pcd->at, sizeof size);
    if (size.plain != pcd->n * pcd->point_size || size.packed > left - sizeof size ||
        size.plain > (size_t)size.packed * LZF_MAX_RATIO)
        return cut_short(pcd, error);

    g_autofree char *data = g_malloc(size.plain);

    if (lzf_decompress(pcd->at + sizeof size, size.packed, data, size.plain) != size.plain)
        return cut_short(pcd, error);
    return read_binary(pcd, data);
}

OvCloud *ov_pcd_decode(GBytes *bytes, GError **error)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    g_auto(Pcd) pcd = {.at = size ? data : ""};

    pcd.end = pcd.at + size;
    if (!read_lines(&pcd, error) || !read_fields(&pcd, error) || !read_count(&pcd, error))
        return NULL;
    if (pcd.is_compressed)
        return read_compressed(&pcd, error);
    if (g_ascii_strcasecmp(pcd.line[DATA][0], "ascii") == 0)
        return read_text(&pcd, error);
    if (g_ascii_strcasecmp(pcd.line[DATA][0], "binary") != 0) {
        ov_fail(error, "expected DATA to be ascii, binary or binary_compressed");
        return NULL;
    }
    return pcd.n > (size_t)(pcd.end - pcd.at) / pcd.point_size ? cut_short(&pcd, error)
                                                               : read_binary(&pcd, pcd.at);
}

#include "formats/coco_records.h"

#include "base/input.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#define BLOCK_BYTES (1 << 16)
#define MAX_RECORD_BYTES (64 << 20)
#define MAX_DEPTH 64
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef enum {
    BBOX,
    SCORE,
    IMAGE_ID,
    CATEGORY_ID,
    SEGMENTATION,
    ID,
    NAME,
    FILE_NAME,
    COCO_URL,
    SYNONYMS,
    WIDTH,
    HEIGHT,
    SIZE,
    COUNTS,
    OTHER
} Field;

static const char *const field_names[] = {"bbox",  "score",  "image_id",  "category_id", "segmentation",
                                          "id",    "name",   "file_name", "coco_url",    "synonyms",
                                          "width", "height", "size",      "counts"};
static const char *const section_names[] = {"images", "categories", "annotations"};

typedef struct {
    gboolean annotations;
    OvCocoVisitor visitor;
    void *context;
    GError **error;
    int depth, record_depth; /* of open brackets: now, and inside a record */
    int section;             /* an OvCocoSection, or their count while in one that is not wanted */
    Field field;
    gboolean in_segmentation;
    size_t n_records, bytes_in_record;
    OvCocoRecord record;
    /* Where in the record each field's values go. */
    GString *strings[OTHER + 1];
    GArray *lists[OTHER + 1];
    double *numbers[OTHER + 1];
} Parser;

static int find_name(const char *const *names, int n, const unsigned char *key, size_t length)
{
    int i = 0;

    while (i < n && !(length && names[i][0] == (char)key[0] && strlen(names[i]) == length &&
                      !memcmp(names[i], key, length)))
        i++;
    return i;
}

static gboolean in_wanted_section(const Parser *parser)
{
    return parser->annotations ? parser->section == OV_COCO_ANNOTATIONS
                               : parser->section < OV_COCO_ANNOTATIONS;
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    Parser *parser = context;

    if (parser->depth < parser->record_depth) {
        parser->section = find_name(section_names, G_N_ELEMENTS(section_names), key, length);
        parser->n_records = 0;
        parser->field = OTHER;
    } else if (in_wanted_section(parser)) {
        Field field = (Field)find_name(field_names, OTHER, key, length);
        gboolean inner = parser->depth > parser->record_depth, of_mask = field == SIZE || field == COUNTS;

        if (!inner)
            parser->in_segmentation = field == SEGMENTATION;
        parser->field = inner == of_mask && (!inner || parser->in_segmentation) ? field : OTHER;
    }
    return TRUE;
}

/* Plain decimals, which are nearly all, are several times faster by hand than through strtod. */
static double to_number(const char *text, size_t length)
{
    double digits = 0, scale = *text == '-' ? -1 : 1;
    gboolean fraction = FALSE;

    for (size_t i = *text == '-'; i < length; i++) {
        if (text[i] == '.') {
            fraction = TRUE;
        } else if (g_ascii_isdigit(text[i])) {
            digits = 10 * digits + (text[i] - '0');
            scale *= fraction ? 10 : 1;
        } else {
            g_autofree char *copy = g_strndup(text, length);

            return g_ascii_strtod(copy, NULL);
        }
    }
    return digits / scale;
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
    Parser *parser = context;
    GString *string = parser->strings[parser->field];
    const char *text = (const char *)bytes;

    if (string && !(parser->field == COCO_URL && string->len))
        g_string_append_len(g_string_truncate(string, 0), text, (gssize)length);
    else if (parser->field == SYNONYMS)
        g_ptr_array_add(parser->record.synonyms, g_utf8_make_valid(text, (gssize)length));
    return TRUE;
}

static int on_number(void *context, const char *text, size_t length)
{
    Parser *parser = context;

    if (parser->lists[parser->field])
        g_array_append_vals(parser->lists[parser->field], &(double){to_number(text, length)}, 1);
    else if (parser->numbers[parser->field])
        *parser->numbers[parser->field] = to_number(text, length);
    else /* an id; one that went through a float is still the same id */
        on_string(context, (const unsigned char *)text,
                  length - (length > 2 && !memcmp(text + length - 2, ".0", 2) ? 2 : 0));
    return TRUE;
}

static void clear_record(OvCocoRecord *record)
{
    GString *const strings[] = {record->id, record->image_id, record->category_id, record->name, record->rle};
    GArray *const lists[] = {record->bbox, record->mask_size, record->polygons, record->polygon_ends,
                             record->counts};

    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_string_truncate(strings[i], 0);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_array_set_size(lists[i], 0);
    g_ptr_array_set_size(record->synonyms, 0);
    record->width = record->height = record->score = NAN;
}

static int on_open(Parser *parser, gboolean is_array)
{
    if (parser->depth == 0) {
        parser->record_depth = is_array ? 2 : 3;
        parser->section = OV_COCO_ANNOTATIONS;
    }
    if (++parser->depth == parser->record_depth) {
        clear_record(&parser->record);
        parser->bytes_in_record = 0;
        parser->n_records++;
    }
    return parser->depth <= MAX_DEPTH ||
           ov_fail(parser->error, "expected at most %d levels of brackets", MAX_DEPTH);
}

static int on_open_array(void *parser)
{
    return on_open(parser, TRUE);
}

static int on_open_map(void *parser)
{
    return on_open(parser, FALSE);
}

static int on_close(void *context)
{
    Parser *parser = context;
    OvCocoRecord *record = &parser->record;

    if (parser->field == SEGMENTATION)
        g_array_append_val(record->polygon_ends, record->polygons->len);
    if (parser->depth-- != parser->record_depth || !in_wanted_section(parser))
        return TRUE;
    parser->field = OTHER;
    if (!g_utf8_validate(record->name->str, -1, NULL))
        ov_fail(parser->error, "expected a name in UTF-8");
    else if (parser->visitor((OvCocoSection)parser->section, record, parser->context, parser->error))
        return TRUE;
    return ov_fail_in(parser->error, "%s, record %zu", section_names[parser->section], parser->n_records);
}

/* YAJL reads an unfinished string again with each block, so blocks grow with the record. */
static size_t read_block(GByteArray *block, const Parser *parser, FILE *file)
{
    size_t size = MIN(parser->bytes_in_record, MAX_RECORD_BYTES - parser->bytes_in_record);

    g_byte_array_set_size(block, (guint)MAX(size, BLOCK_BYTES));
    return fread(block->data, 1, block->len, file);
}

static gboolean parse(yajl_handle json, Parser *parser, FILE *file, GError **error)
{
    g_autoptr(GByteArray) block = g_byte_array_new();
    yajl_status status = yajl_status_ok;
    size_t offset = 0, n;

    while (status == yajl_status_ok && (n = read_block(block, parser, file)) > 0) {
        size_t skip = !offset && n >= 3 && !memcmp(block->data, BYTE_ORDER_MARK, 3) ? 3 : 0;

        if ((parser->bytes_in_record += n) > MAX_RECORD_BYTES)
            return ov_fail(error, "expected records of at most %d MiB", MAX_RECORD_BYTES >> 20);
        status = yajl_parse(json, block->data + skip, n - skip);
        offset += skip + yajl_get_bytes_consumed(json);
    }
    if (ferror(file))
        return ov_fail_errno(error, "reading");
    if (status == yajl_status_ok)
        status = yajl_complete_parse(json);
    if (status == yajl_status_error) {
        unsigned char *fault = yajl_get_error(json, FALSE, NULL, 0);

        ov_fail(error, "byte %zu: invalid JSON: %s", offset,
                offset ? g_strchomp((char *)fault) : "the file is empty");
        yajl_free_error(json, fault);
    }
    return status == yajl_status_ok;
}

static void route_fields(Parser *parser)
{
    OvCocoRecord *record = &parser->record;

    parser->strings[ID] = record->id;
    parser->strings[IMAGE_ID] = record->image_id;
    parser->strings[CATEGORY_ID] = record->category_id;
    parser->strings[NAME] = parser->strings[FILE_NAME] = parser->strings[COCO_URL] = record->name;
    parser->strings[COUNTS] = record->rle;
    parser->lists[BBOX] = record->bbox;
    parser->lists[SIZE] = record->mask_size;
    parser->lists[COUNTS] = record->counts;
    parser->lists[SEGMENTATION] = record->polygons;
    parser->numbers[SCORE] = &record->score;
    parser->numbers[WIDTH] = &record->width;
    parser->numbers[HEIGHT] = &record->height;
}

gboolean ov_coco_visit(const char *path, gboolean annotations, OvCocoVisitor visitor, void *context,
                       GError **error)
{
    static const yajl_callbacks callbacks = {.yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_open_map,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_open_array,
                                             .yajl_end_array = on_close};
    g_autoptr(FILE) file = ov_input_open(path, error);
    g_autoptr(GPtrArray) synonyms = g_ptr_array_new_with_free_func(g_free);
    Parser parser = {annotations, visitor, context, error, .field = OTHER, .record.synonyms = synonyms};
    OvCocoRecord *record = &parser.record;
    GString **strings[] = {&record->id, &record->image_id, &record->category_id, &record->name, &record->rle};
    GArray **lists[] = {&record->bbox, &record->mask_size, &record->polygons, &record->counts,
                        &record->polygon_ends};

    if (!file)
        return FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        *strings[i] = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        *lists[i] =
            g_array_new(FALSE, FALSE, lists[i] == &record->polygon_ends ? sizeof(guint) : sizeof(double));
    route_fields(&parser);

    yajl_handle json = yajl_alloc(&callbacks, NULL, &parser);

    yajl_config(json, yajl_dont_validate_strings,
                1); /* masks are most of the bytes, and are checked anyway */

    gboolean ok = parse(json, &parser, file, error) || ov_fail_in(error, "%s", path);

    yajl_free(json);
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_string_free(*strings[i], TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_array_unref(*lists[i]);
    return ok;
}

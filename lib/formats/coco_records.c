/* YAJL reports the file token by token. One record's fields are gathered, and visited at its closing bracket.
 */
#include "formats/coco_records.h"

#include "base/input.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#define BLOCK_BYTES (1 << 16)
#define MAX_RECORD_BYTES (64 << 20)
#define MAX_DEPTH 64
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Text, and from BBOX on numbers. COUNTS may be either. SIZE and COUNTS are inside SEGMENTATION. */
typedef enum {
    ID,
    IMAGE_ID,
    CATEGORY_ID,
    NAME,
    FILE_NAME,
    COCO_URL,
    SYNONYMS,
    BBOX,
    SCORE,
    WIDTH,
    HEIGHT,
    SEGMENTATION,
    SIZE,
    COUNTS,
    OTHER
} Field;

static const char *const field_names[] = {"id",       "image_id",     "category_id", "name",  "file_name",
                                          "coco_url", "synonyms",     "bbox",        "score", "width",
                                          "height",   "segmentation", "size",        "counts"};
static const char *const section_names[] = {"images", "categories", "annotations"};

typedef struct {
    gboolean annotations;
    OvCocoVisitor visitor;
    void *context;
    yajl_handle json;
    GError *error;

    int depth, record_depth; /* of open brackets: now, and inside a record */
    int section;             /* an OvCocoSection, or their count while in another list */
    Field field;
    gboolean in_segmentation, has_annotations;
    size_t n_records;       /* begun in this section */
    size_t bytes_in_record; /* to within one block */

    /* The record so far. */
    GString *text[OTHER];
    GArray *numbers[OTHER]; /* of double */
    GArray *polygon_ends;   /* of guint */
    size_t n_synonyms;
} Parser;

/* ---- One record ---- */

static void clear_field(Parser *parser, Field field)
{
    if (parser->text[field]->len)
        g_string_truncate(parser->text[field], 0);
    if (parser->numbers[field]->len)
        g_array_set_size(parser->numbers[field], 0);
    if (field == SEGMENTATION)
        g_array_set_size(parser->polygon_ends, 0);
    if (field == SYNONYMS)
        parser->n_synonyms = 0;
}

static OvCocoNumbers numbers_of(const Parser *parser, Field field)
{
    return (OvCocoNumbers){(const double *)parser->numbers[field]->data, parser->numbers[field]->len};
}

static double number_of(const Parser *parser, Field field)
{
    const OvCocoNumbers numbers = numbers_of(parser, field);

    return numbers.n ? numbers.value[numbers.n - 1] : NAN;
}

static gboolean visit_record(const Parser *parser, GError **error)
{
    GString *const *text = parser->text;
    const OvCocoRecord record = {
        .id = text[ID]->str,
        .image_id = text[IMAGE_ID]->str,
        .category_id = text[CATEGORY_ID]->str,
        .name = text[text[FILE_NAME]->len ? FILE_NAME
                     : text[NAME]->len    ? NAME
                                          : COCO_URL]
                    ->str,
        .synonyms = text[SYNONYMS]->str,
        .n_synonyms = parser->n_synonyms,
        .width = number_of(parser, WIDTH),
        .height = number_of(parser, HEIGHT),
        .score = number_of(parser, SCORE),
        .bbox = numbers_of(parser, BBOX),
        .mask_size = numbers_of(parser, SIZE),
        .counts = numbers_of(parser, COUNTS),
        .rle = text[COUNTS]->str,
        .rle_length = text[COUNTS]->len,
        .polygons = numbers_of(parser, SEGMENTATION).value,
        .polygon_ends = (const guint *)parser->polygon_ends->data,
        .n_polygons = parser->numbers[SEGMENTATION]->len ? parser->polygon_ends->len : 0,
    };

    return ((g_utf8_validate(record.name, -1, NULL) || ov_fail(error, "expected a name in UTF-8")) &&
            parser->visitor((OvCocoSection)parser->section, &record, parser->context, error)) ||
           ov_fail_in(error, "%s, record %zu", section_names[parser->section], parser->n_records);
}

/* ---- YAJL's callbacks ---- */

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
        parser->has_annotations |= parser->section == OV_COCO_ANNOTATIONS;
        parser->n_records = 0;
        parser->field = OTHER;
    } else if (in_wanted_section(parser)) {
        Field field = (Field)find_name(field_names, OTHER, key, length);
        gboolean inner = parser->depth > parser->record_depth, of_mask = field == SIZE || field == COUNTS;

        if (!inner)
            parser->in_segmentation = field == SEGMENTATION;
        parser->field = inner == of_mask && (!inner || parser->in_segmentation) ? field : OTHER;
        if (parser->field != OTHER) /* of a key that is given twice, the last counts */
            clear_field(parser, field);
    }
    return TRUE;
}

static GString *set_text(Parser *parser, const char *text, size_t length)
{
    return g_string_append_len(g_string_truncate(parser->text[parser->field], 0), text, (gssize)length);
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
    Parser *parser = context;

    if (parser->field == SYNONYMS) {
        g_autofree char *valid = g_utf8_make_valid((const char *)bytes, (gssize)length);

        g_string_append_len(parser->text[SYNONYMS], valid, (gssize)strlen(valid) + 1);
        parser->n_synonyms++;
    } else if (parser->field < SYNONYMS || parser->field == COUNTS) {
        set_text(parser, (const char *)bytes, length);
    }
    return TRUE;
}

static int on_number(void *context, const char *text, size_t length)
{
    Parser *parser = context;

    if (parser->field < BBOX) /* an id that went through a float is still the same id */
        return on_string(context, (const unsigned char *)text,
                         length - (length > 2 && !memcmp(text + length - 2, ".0", 2) ? 2 : 0));
    if (parser->field != OTHER) {
        GString *terminated = set_text(parser, text, length);

        g_array_append_vals(parser->numbers[parser->field], &(double){g_ascii_strtod(terminated->str, NULL)},
                            1);
        g_string_truncate(terminated, 0);
    }
    return TRUE;
}

static int on_open(Parser *parser, gboolean is_array)
{
    if (parser->depth == 0) {
        parser->record_depth = is_array ? 2 : 3;
        parser->section = OV_COCO_ANNOTATIONS;
        parser->has_annotations |= is_array;
    }
    if (++parser->depth == parser->record_depth) {
        for (Field field = ID; field < OTHER; field++)
            clear_field(parser, field);
        parser->n_records++;
        parser->bytes_in_record = 0;
    }
    return parser->depth <= MAX_DEPTH ||
           ov_fail(&parser->error, "expected at most %d levels of brackets", MAX_DEPTH);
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

    if (parser->field == SEGMENTATION)
        g_array_append_val(parser->polygon_ends, parser->numbers[SEGMENTATION]->len);
    if (parser->depth-- != parser->record_depth || !in_wanted_section(parser))
        return TRUE;
    parser->field = OTHER;
    return visit_record(parser, &parser->error);
}

/* ---- The file ---- */

static void parser_init(Parser *parser)
{
    static const yajl_callbacks callbacks = {.yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_open_map,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_open_array,
                                             .yajl_end_array = on_close};

    parser->field = OTHER;
    for (Field field = ID; field < OTHER; field++) {
        parser->text[field] = g_string_new(NULL);
        parser->numbers[field] = g_array_new(FALSE, FALSE, sizeof(double));
    }
    parser->polygon_ends = g_array_new(FALSE, FALSE, sizeof(guint));
    parser->json = yajl_alloc(&callbacks, NULL, parser);
    /* Masks are most of the bytes, and are checked anyway. */
    yajl_config(parser->json, yajl_dont_validate_strings, 1);
}

static void parser_clear(Parser *parser)
{
    yajl_free(parser->json);
    for (Field field = ID; field < OTHER; field++) {
        g_string_free(parser->text[field], TRUE);
        g_array_unref(parser->numbers[field]);
    }
    g_array_unref(parser->polygon_ends);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parser, parser_clear)

static gboolean check_status(Parser *parser, yajl_status status, size_t offset, GError **error)
{
    if (status == yajl_status_error) {
        unsigned char *fault = yajl_get_error(parser->json, FALSE, NULL, 0);

        ov_fail(error, "byte %zu: invalid JSON: %s%s", offset, g_strchomp((char *)fault),
                parser->depth && parser->n_records > 1
                    ? ""
                    : " (expected one value in UTF-8: not JSON Lines, comments or Python's repr)");
        yajl_free_error(parser->json, fault);
    } else if (parser->error) {
        g_propagate_error(error, g_steal_pointer(&parser->error));
    }
    return status == yajl_status_ok;
}

/* YAJL reads an unfinished string again with each block, so blocks grow with the record. */
static size_t read_block(GByteArray *block, size_t record_bytes, FILE *file)
{
    size_t size = MIN(record_bytes, MAX_RECORD_BYTES - record_bytes);

    g_byte_array_set_size(block, (guint)MAX(size, BLOCK_BYTES));
    return fread(block->data, 1, block->len, file);
}

static gboolean parse(Parser *parser, FILE *file, GError **error)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);
    g_autoptr(GByteArray) block = g_byte_array_new();
    size_t offset = 0;

    for (size_t n; (n = read_block(block, parser->bytes_in_record, file)) > 0; offset += n) {
        if (offset == 0 && n >= mark && memcmp(block->data, BYTE_ORDER_MARK, mark) == 0)
            memset(block->data, ' ', mark);
        if ((parser->bytes_in_record += n) > MAX_RECORD_BYTES)
            return ov_fail(error, "expected records of at most %d MiB", MAX_RECORD_BYTES >> 20);

        const yajl_status status = yajl_parse(parser->json, block->data, n);

        if (!check_status(parser, status, offset + yajl_get_bytes_consumed(parser->json), error))
            return FALSE;
    }
    if (ferror(file))
        return ov_fail_errno(error, "reading");
    if (offset == 0)
        return ov_fail(error, "expected JSON, but the file is empty");
    return check_status(parser, yajl_complete_parse(parser->json), offset, error) &&
           (!parser->annotations || parser->has_annotations ||
            ov_fail(error,
                    "expected a list of results, or an object with them as 'annotations', found neither"));
}

gboolean ov_coco_visit(const char *path, gboolean annotations, OvCocoVisitor visitor, void *context,
                       GError **error)
{
    g_autoptr(FILE) file = ov_input_open(path, error);
    g_auto(Parser) parser = {annotations, visitor, .context = context};

    parser_init(&parser);
    return file && (parse(&parser, file, error) || ov_fail_in(error, "%s", path));
}

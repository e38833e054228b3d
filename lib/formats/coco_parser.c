#include "formats/coco_parser.h"

#include <math.h>
#include <stdint.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#define BATCH_BYTES (256 << 10)
#define MAX_DEPTH 64

/* Text, and from BBOX on numbers. COUNTS may be either. */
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
    guint first, n;
} Span;

/* A record, as places in its batch's arrays. */
typedef struct {
    OvCocoSection section;
    size_t number; /* in its section, from 1 */
    Span fields[OTHER], rle, polygon_ends;
} Entry;

typedef struct {
    GArray *entries;
    GString *text;   /* starts with an empty string, and each ends in a NUL */
    GArray *numbers; /* of double */
    GArray *ends;    /* of guint */
} Batch;

typedef struct OvCocoParser {
    gboolean annotations;
    const OvCocoVisit *visit;
    yajl_handle json;
    size_t offset;
    int depth, record_depth; /* of open brackets: now, and inside a record */
    int section;             /* an OvCocoSection, or their count while in one that is not wanted */
    Field field;
    gboolean in_segmentation;
    size_t n_records, bytes_in_record;
    Entry entry;
    Batch batch;
    GError *error;
} Parser;

/* ---- Visiting ---- */

static OvCocoNumbers numbers_in(const Batch *batch, Span span)
{
    return (OvCocoNumbers){span.n ? &g_array_index(batch->numbers, double, span.first) : NULL, span.n};
}

static double number_in(const Batch *batch, Span span)
{
    return span.n ? numbers_in(batch, span).value[span.n - 1] : NAN;
}

static OvCocoRecord record_of(const Batch *batch, const Entry *entry)
{
    const Span *field = entry->fields, ends = entry->polygon_ends;
    const char *text = batch->text->str;

    return (OvCocoRecord){
        .id = text + field[ID].first,
        .image_id = text + field[IMAGE_ID].first,
        .category_id = text + field[CATEGORY_ID].first,
        .name = text + field[field[FILE_NAME].n ? FILE_NAME
                             : field[NAME].n    ? NAME
                                                : COCO_URL]
                           .first,
        .synonyms = text + field[SYNONYMS].first,
        .n_synonyms = field[SYNONYMS].n,
        .width = number_in(batch, field[WIDTH]),
        .height = number_in(batch, field[HEIGHT]),
        .score = number_in(batch, field[SCORE]),
        .bbox = numbers_in(batch, field[BBOX]),
        .mask_size = numbers_in(batch, field[SIZE]),
        .counts = numbers_in(batch, field[COUNTS]),
        .rle = text + entry->rle.first,
        .rle_length = entry->rle.n,
        .polygons = numbers_in(batch, field[SEGMENTATION]).value,
        .polygon_ends = ends.n ? &g_array_index(batch->ends, guint, ends.first) : NULL,
        .n_polygons = field[SEGMENTATION].n ? ends.n : 0,
    };
}

/* Empties the batch, even if it fails. */
static gboolean visit_batch(Batch *batch, const OvCocoVisit *visit, GError **error)
{
    gboolean ok = TRUE;

    for (guint i = 0; ok && i < batch->entries->len; i++) {
        const Entry *entry = &g_array_index(batch->entries, Entry, i);
        const OvCocoRecord record = record_of(batch, entry);

        ok = ((g_utf8_validate(record.name, -1, NULL) || ov_fail(error, "expected a name in UTF-8")) &&
              visit->visitor(entry->section, &record, visit->context, error)) ||
             ov_fail_in(error, "%s, record %zu", section_names[entry->section],
                        visit->skipped + entry->number);
    }
    g_array_set_size(batch->entries, 0);
    g_string_truncate(batch->text, 1);
    g_array_set_size(batch->numbers, 0);
    g_array_set_size(batch->ends, 0);
    return ok;
}

gboolean ov_coco_parser_visit(OvCocoParser *parser, OvCocoVisit *visit, GError **error)
{
    gboolean ok = visit_batch(&parser->batch, visit, error);

    visit->skipped += parser->n_records;
    return ok;
}

/* ---- Parsing ---- */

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
        if (parser->field != OTHER) /* of a key that is given twice, the last counts */
            parser->entry.fields[field] = (Span){0};
        if (parser->field == SEGMENTATION)
            parser->entry.polygon_ends = (Span){parser->batch.ends->len, 0};
    }
    return TRUE;
}

/* Plain decimals, which are nearly all, are several times faster by hand than through strtod. */
static double to_number(const char *text, size_t length)
{
    enum { MAX_PLAIN_LENGTH = 20 }; /* with a point, so that the digits fit 64 bits */
    const char *at = text + (*text == '-'), *end = text + length;
    uint64_t digits = 0, scale = 1;

    for (; at < end && *at >= '0' && *at <= '9'; at++)
        digits = 10 * digits + (uint64_t)(*at - '0');
    if (at < end && *at == '.')
        for (at++; at < end && *at >= '0' && *at <= '9'; at++, scale *= 10)
            digits = 10 * digits + (uint64_t)(*at - '0');
    if (at == end && length < MAX_PLAIN_LENGTH + (scale > 1))
        return (*text == '-' ? -1 : 1) * (double)digits / (double)scale;

    g_autofree char *copy = g_strndup(text, length);

    return g_ascii_strtod(copy, NULL);
}

static Span keep_text(Batch *batch, const char *text, size_t length)
{
    Span span = {(guint)batch->text->len, (guint)length};

    g_string_append_len(batch->text, text, (gssize)length);
    g_string_append_c(batch->text, '\0');
    return span;
}

static void count_value(Span *span, guint place)
{
    if (!span->n++)
        span->first = place;
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
    Parser *parser = context;
    const char *text = (const char *)bytes;

    if (parser->field == COUNTS) {
        parser->entry.rle = keep_text(&parser->batch, text, length);
    } else if (parser->field < SYNONYMS) {
        parser->entry.fields[parser->field] = keep_text(&parser->batch, text, length);
    } else if (parser->field == SYNONYMS) {
        g_autofree char *valid = g_utf8_make_valid(text, (gssize)length);

        count_value(&parser->entry.fields[SYNONYMS], keep_text(&parser->batch, valid, strlen(valid)).first);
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
        count_value(&parser->entry.fields[parser->field], parser->batch.numbers->len);
        g_array_append_vals(parser->batch.numbers, &(double){to_number(text, length)}, 1);
    }
    return TRUE;
}

static int on_open(Parser *parser, gboolean is_array)
{
    if (parser->depth == 0) {
        parser->record_depth = is_array ? 2 : 3;
        parser->section = OV_COCO_ANNOTATIONS;
    }
    if (++parser->depth == parser->record_depth) {
        parser->entry = (Entry){.section = (OvCocoSection)parser->section, .number = ++parser->n_records};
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
    Batch *batch = &parser->batch;

    if (parser->field == SEGMENTATION) {
        g_array_append_val(batch->ends, parser->entry.fields[SEGMENTATION].n);
        parser->entry.polygon_ends.n++;
    }
    if (parser->depth-- != parser->record_depth || !in_wanted_section(parser))
        return TRUE;
    parser->field = OTHER;
    g_array_append_val(batch->entries, parser->entry);

    size_t bytes = batch->entries->len * sizeof(Entry) + batch->text->len +
                   (batch->numbers->len + batch->ends->len) * sizeof(double);

    return !parser->visit || bytes < BATCH_BYTES ||
           visit_batch(&parser->batch, parser->visit, &parser->error);
}

OvCocoParser *ov_coco_parser_new(gboolean annotations, const OvCocoVisit *visit, size_t offset)
{
    static const yajl_callbacks callbacks = {.yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_open_map,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_open_array,
                                             .yajl_end_array = on_close};
    Parser *parser = g_new(Parser, 1);
    Batch batch = {g_array_sized_new(FALSE, FALSE, sizeof(Entry), BATCH_BYTES / sizeof(Entry)),
                   g_string_sized_new(BATCH_BYTES), g_array_new(FALSE, FALSE, sizeof(double)),
                   g_array_new(FALSE, FALSE, sizeof(guint))};

    g_string_append_c(batch.text, '\0');
    *parser = (Parser){annotations, visit,          yajl_alloc(&callbacks, NULL, parser),
                       offset,      .field = OTHER, .batch = batch};
    /* Masks are most of the bytes, and are checked anyway. */
    yajl_config(parser->json, yajl_dont_validate_strings, 1);
    return parser;
}

void ov_coco_parser_free(OvCocoParser *parser)
{
    yajl_free(parser->json);
    g_array_unref(parser->batch.entries);
    g_string_free(parser->batch.text, TRUE);
    g_array_unref(parser->batch.numbers);
    g_array_unref(parser->batch.ends);
    g_free(parser);
}

gboolean ov_coco_parser_feed(OvCocoParser *parser, const void *bytes, size_t size, GError **error)
{
    parser->bytes_in_record += size;

    yajl_status status = size ? yajl_parse(parser->json, bytes, size) : yajl_complete_parse(parser->json);

    parser->offset += size ? yajl_get_bytes_consumed(parser->json) : 0;
    if (status == yajl_status_error) {
        unsigned char *fault = yajl_get_error(parser->json, FALSE, NULL, 0);

        ov_fail(error, "byte %zu: invalid JSON: %s", parser->offset,
                parser->offset ? g_strchomp((char *)fault) : "the file is empty");
        yajl_free_error(parser->json, fault);
    } else if (parser->error) {
        g_propagate_error(error, g_steal_pointer(&parser->error));
    }
    return status == yajl_status_ok;
}

size_t ov_coco_parser_record_bytes(const OvCocoParser *parser)
{
    return parser->bytes_in_record;
}

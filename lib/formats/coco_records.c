/* A list of results is parsed in pieces, on all threads. A cut is a guess: the first "}, {" after a multiple
 * of PIECE_BYTES. A piece that starts between records and parses as a whole list ends between records too.
 * From the first that does not, and in other files, one parser reads on. */
#include "base/input.h"
#include "base/parallel.h"
#include "formats/coco_parser.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_BYTES (1 << 16)
#define PIECE_BYTES (256 << 10)
#define MAX_RECORD_BYTES (64 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACE " \t\r\n"

typedef struct {
    FILE *file;
    gboolean annotations;
    OvCocoVisit visit;
    size_t start; /* of what is not visited yet: 0, or just after a comma between records */
    gboolean stopped;
} Reading;

typedef struct {
    OvCocoParser *parser; /* NULL unless the piece is whole records */
    size_t end;           /* the next record's place in the file */
} Piece;

static void free_piece(void *piece)
{
    g_clear_pointer(&((Piece *)piece)->parser, ov_coco_parser_free);
    g_free(piece);
}

/* Returns the comma of the first "}, {", or NULL. */
static const char *find_cut(const char *text)
{
    while ((text = strchr(text, '}'))) {
        text += 1 + strspn(text + 1, SPACE);
        if (*text == ',' && text[1 + strspn(text + 1, SPACE)] == '{')
            return text;
    }
    return NULL;
}

static void *parse_piece(size_t item, void *context, GError **error G_GNUC_UNUSED)
{
    const Reading *reading = context;
    const size_t room = PIECE_BYTES + BLOCK_BYTES, offset = item * PIECE_BYTES;
    g_autofree char *text = g_malloc(room + 1);
    const ssize_t size = pread(fileno(reading->file), text, room, (off_t)offset);
    Piece *piece = g_new0(Piece, 1);

    if (size <= PIECE_BYTES)
        return piece;
    text[size] = '\0';

    const char *opening = item ? find_cut(text) : text + strspn(text, BYTE_ORDER_MARK SPACE);
    const char *cut = find_cut(text + PIECE_BYTES);

    if (!opening || !cut || opening >= cut || *opening != (item ? ',' : '['))
        return piece;

    g_autoptr(OvCocoParser) parser = ov_coco_parser_new(TRUE, NULL, 0);

    if (ov_coco_parser_feed(parser, "[", 1, NULL) &&
        ov_coco_parser_feed(parser, opening + 1, (size_t)(cut - opening - 1), NULL) &&
        ov_coco_parser_feed(parser, "]", 1, NULL) && ov_coco_parser_feed(parser, NULL, 0, NULL))
        *piece = (Piece){g_steal_pointer(&parser), offset + (size_t)(cut + 1 - text)};
    return piece;
}

static gboolean visit_piece(size_t item G_GNUC_UNUSED, void *result, void *context, GError **error)
{
    Reading *reading = context;
    const Piece *piece = result;

    reading->stopped = !piece->parser;
    if (reading->stopped)
        return ov_fail(error, "the rest needs one parser");
    reading->start = piece->end;
    return ov_coco_parser_visit(piece->parser, &reading->visit, error);
}

static gboolean read_pieces(Reading *reading, GError **error)
{
    g_autoptr(GError) failure = NULL;
    struct stat status;

    if (fstat(fileno(reading->file), &status) != 0)
        return ov_fail_errno(error, "reading");
    if (ov_parallel(&(OvJob){NULL, parse_piece, visit_piece, free_piece, reading}, 0,
                    (size_t)status.st_size / PIECE_BYTES, &failure) ||
        reading->stopped)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

/* YAJL reads an unfinished string again with each block, so blocks grow with the record. */
static size_t read_block(GByteArray *block, size_t record_bytes, FILE *file)
{
    size_t size = MIN(record_bytes, MAX_RECORD_BYTES - record_bytes);

    g_byte_array_set_size(block, (guint)MAX(size, BLOCK_BYTES));
    return fread(block->data, 1, block->len, file);
}

static gboolean parse_rest(OvCocoParser *parser, FILE *file, GError **error)
{
    g_autoptr(GByteArray) block = g_byte_array_new();

    for (size_t n; (n = read_block(block, ov_coco_parser_record_bytes(parser), file)) > 0;) {
        if (ov_coco_parser_record_bytes(parser) + n > MAX_RECORD_BYTES)
            return ov_fail(error, "expected records of at most %d MiB", MAX_RECORD_BYTES >> 20);
        if (!ov_coco_parser_feed(parser, block->data, n, error))
            return FALSE;
    }
    return ferror(file) ? ov_fail_errno(error, "reading") : ov_coco_parser_feed(parser, NULL, 0, error);
}

static gboolean read_rest(Reading *reading, GError **error)
{
    char mark[sizeof BYTE_ORDER_MARK] = "";
    const gboolean in_list = reading->start > 0;

    if (!in_list && fread(mark, 1, sizeof mark - 1, reading->file) && g_str_equal(mark, BYTE_ORDER_MARK))
        reading->start = strlen(mark);
    if (fseeko(reading->file, (off_t)reading->start, SEEK_SET) != 0)
        return ov_fail_errno(error, "reading");

    /* A bracket takes the comma's place. */
    g_autoptr(OvCocoParser) parser =
        ov_coco_parser_new(reading->annotations, &reading->visit, reading->start - (size_t)in_list);
    g_autoptr(GError) fault = NULL;
    gboolean parsed = (!in_list || ov_coco_parser_feed(parser, "[", 1, &fault)) &&
                      parse_rest(parser, reading->file, &fault);

    if (!ov_coco_parser_visit(parser, &reading->visit, error)) /* these records lie before any fault */
        return FALSE;
    if (!parsed)
        g_propagate_error(error, g_steal_pointer(&fault));
    return parsed;
}

gboolean ov_coco_visit(const char *path, gboolean annotations, OvCocoVisitor visitor, void *context,
                       GError **error)
{
    g_autoptr(FILE) file = ov_input_open(path, error);
    Reading reading = {file, annotations, .visit = {visitor, context, 0}};

    return file && (((!annotations || read_pieces(&reading, error)) && read_rest(&reading, error)) ||
                    ov_fail_in(error, "%s", path));
}

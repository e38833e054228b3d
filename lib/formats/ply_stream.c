#include "formats/ply_stream.h"

#include "formats/ply_private.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { READ_BYTES = 1 << 20, MAX_BYTES = OV_PLY_STREAM_MAX_MB << 20 };
enum { START_BYTES = sizeof "ply\r\ncomment " - 1 };

/* Offsets count from `first`. */
struct OvPlyStream {
    int descriptor, failure;
    gboolean ended;
    gboolean lost; /* what is left of a bad cloud is still to be skipped */
    char *buffer;
    size_t capacity, first, size; /* the bytes not yet used are `size` from buffer[first] on */
    size_t searched;              /* no cloud begins after the first byte and before this */
    GString *header;
    Ply ply;
};

/* How much of a cloud's data has come: the rows before this one, which end at `offset`. */
typedef struct {
    int element;
    size_t row, offset;
} Place;

OvPlyStream *ov_ply_stream_new(int descriptor)
{
    OvPlyStream *stream = g_new0(OvPlyStream, 1);

    stream->descriptor = descriptor;
    stream->header = g_string_new(NULL);
    stream->capacity = READ_BYTES;
    stream->buffer = g_malloc(stream->capacity + 1);
    fcntl(descriptor, F_SETPIPE_SZ, READ_BYTES); /* a frame would fill the usual pipe 56 times */
    return stream;
}

void ov_ply_stream_free(OvPlyStream *stream)
{
    g_string_free(stream->header, TRUE);
    g_free(stream->buffer);
    g_free(stream);
}

int ov_ply_stream_errno(const OvPlyStream *stream)
{
    return stream->failure;
}

static char *bytes_of(const OvPlyStream *stream)
{
    return stream->buffer + stream->first;
}

static void drop(OvPlyStream *stream, size_t n)
{
    stream->first += n;
    stream->size -= n;
    stream->searched -= MIN(n, stream->searched);
}

/* Waits for more bytes, and moves those that there are. */
static void read_more(OvPlyStream *stream)
{
    ssize_t n;

    if (stream->first > 0)
        memmove(stream->buffer, bytes_of(stream), stream->size);
    stream->first = 0;
    if (stream->size + READ_BYTES > stream->capacity) {
        stream->capacity = 2 * stream->size + READ_BYTES;
        stream->buffer = g_realloc(stream->buffer, stream->capacity + 1);
    }
    do
        n = read(stream->descriptor, stream->buffer + stream->size, READ_BYTES);
    while (n < 0 && (errno == EINTR ||
                     (errno == EAGAIN && g_poll(&(GPollFD){stream->descriptor, G_IO_IN, 0}, 1, -1) != 0)));
    stream->failure = n < 0 ? errno : 0;
    stream->ended = n <= 0;
    stream->size += (size_t)MAX(n, 0);
    stream->buffer[stream->size] = '\0';
}

/* `at` is in text that ends in a NUL. */
static gboolean begins_cloud(const char *at)
{
    if (strncmp(at, "ply", 3) != 0)
        return FALSE;
    at += 3 + (at[3] == '\r');
    return strncmp(at, "\nformat ", 8) == 0 || strncmp(at, "\ncomment ", 9) == 0;
}

/* Where the next cloud begins, from the byte `from` on; the size if none does yet. */
static size_t find_cloud(OvPlyStream *stream, size_t from)
{
    const char *bytes = bytes_of(stream), *end = bytes + stream->size;

    for (const char *at = bytes + MAX(from, stream->searched); (at = memchr(at, 'p', (size_t)(end - at)));
         at++)
        if (begins_cloud(at))
            return stream->searched = (size_t)(at - bytes);
    stream->searched = stream->size - MIN(stream->size, START_BYTES);
    return stream->size;
}

gboolean ov_ply_stream_wait(OvPlyStream *stream)
{
    for (;; read_more(stream)) {
        if (stream->lost) {
            stream->lost = find_cloud(stream, 0) == stream->size;
            drop(stream, stream->searched);
        }
        while (!stream->lost && stream->size > 0 && g_ascii_isspace(*bytes_of(stream)))
            drop(stream, 1);
        if (!stream->lost && stream->size > 0)
            return TRUE;
        if (stream->ended)
            return FALSE;
    }
}

/* Returns where the data begins, or 0. */
static size_t take_header(OvPlyStream *stream, GError **error)
{
    size_t size = 0;

    for (;; read_more(stream)) {
        const char *bytes = bytes_of(stream);
        const size_t limit = find_cloud(stream, 1);

        size = MIN(limit, MAX_HEADER_BYTES);

        const char *last = memmem(bytes, size, "\nend_header", strlen("\nend_header"));
        const char *end = last ? memchr(last + 1, '\n', size - (size_t)(last + 1 - bytes)) : NULL;

        size = end ? (size_t)(end + 1 - bytes) : size;
        if (end || size < stream->size || stream->ended || strncmp(bytes, "ply", MIN(size, 3)) != 0)
            break;
    }
    g_string_append_len(stream->header, bytes_of(stream), (gssize)size);
    stream->ply = (Ply){.at = stream->header->str, .end = stream->header->str + size};
    return ov_ply_parse_header(&stream->ply, error) ? (size_t)(stream->ply.at - stream->header->str) : 0;
}

/* Moves past one or more of an element's rows, if they have come. In ASCII a row is a line. */
static gboolean pass_rows(Place *place, Ply *ply, const char *bytes, size_t limit)
{
    const Element *element = &ply->elements[place->element];
    const char *at = bytes + place->offset;
    size_t rows = 1;

    if (ply->encoding == ASCII) {
        const char *line = at + strspn(at, " \t\r\n");

        at = line < bytes + limit ? memchr(line, '\n', (size_t)(bytes + limit - line)) : NULL;
        at = at ? at + 1 : NULL;
    } else if (element->has_lists) {
        ply->at = at;
        ply->end = bytes + limit;
        at = ov_ply_skip_row(ply, element) ? ply->at : NULL;
    } else {
        rows = element->count;
        at = rows * element->row_size <= limit - place->offset ? at + rows * element->row_size : NULL;
    }
    if (at)
        *place = (Place){place->element, place->row + rows, (size_t)(at - bytes)};
    return at != NULL;
}

static gboolean is_whole(Place *place, Ply *ply, const char *bytes, size_t limit)
{
    for (; place->element < ply->n_elements; place->element++, place->row = 0)
        while (place->row < ply->elements[place->element].count && ply->elements[place->element].n_properties)
            if (!pass_rows(place, ply, bytes, limit))
                return FALSE;
    return TRUE;
}

/* Returns where the cloud ends, whole or not; or 0. */
static size_t wait_for_data(OvPlyStream *stream, size_t start, GError **error)
{
    Place place = {.offset = start};
    size_t least = 0;

    for (int e = 0; e < stream->ply.n_elements; e++)
        least += stream->ply.elements[e].count * stream->ply.elements[e].row_size;
    for (; MAX(least, stream->size) <= MAX_BYTES; read_more(stream)) {
        const size_t limit = find_cloud(stream, start);

        /* The rows so far may have run into the first bytes of the next cloud. */
        if (place.offset <= limit && is_whole(&place, &stream->ply, bytes_of(stream), limit))
            return place.offset;
        if (limit < stream->size || stream->ended)
            return limit;
    }
    ov_fail(error, "expected a cloud of at most %d MiB, found more", OV_PLY_STREAM_MAX_MB);
    return 0;
}

OvCloud *ov_ply_stream_next(OvPlyStream *stream, GError **error)
{
    g_autoptr(OvCloud) cloud = NULL;

    g_string_truncate(stream->header, 0);

    const size_t start = take_header(stream, error), end = start ? wait_for_data(stream, start, error) : 0;

    stream->lost = end == 0;
    if (stream->lost) {
        drop(stream, 1);
        return NULL;
    }

    char *bytes = bytes_of(stream);
    const char after = bytes[end];

    stream->ply.at = bytes + start;
    stream->ply.end = bytes + end;
    bytes[end] = '\0';
    stream->lost = !ov_ply_parse_data(&cloud, &stream->ply, error);
    bytes[end] = after;
    drop(stream, end);
    return stream->lost ? NULL : g_steal_pointer(&cloud);
}

char *ov_ply_stream_comment(const OvPlyStream *stream, const char *key)
{
    g_autofree char *start = g_strconcat("\ncomment ", key, " ", NULL);
    const char *line = strstr(stream->header->str, start), *text = line ? line + strlen(start) : NULL;

    return text ? g_strstrip(g_utf8_make_valid(text, (gssize)strcspn(text, "\n"))) : NULL;
}

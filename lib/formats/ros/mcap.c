/* MCAP (https://mcap.dev/spec), read from the front and without its indexes, which a killed recorder never
 * writes. */
#include "base/input.h"
#include "formats/ros/storage.h"

#include <errno.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "\x89MCAP0\r\n"

enum { MAGIC_BYTES = 8, RECORD_HEAD_BYTES = 9, N_CACHED = 4, MAX_SHARING_BYTES = 32 << 20 };
enum { FOOTER = 2, SCHEMA = 3, CHANNEL = 4, MESSAGE = 5, CHUNK = 6, DATA_END = 15 };

typedef struct {
    FILE *file;
    uint64_t size;
    gboolean closed; /* it ends as a finished file does */
    struct {
        uint64_t at;
        GBytes *records;
    } cache[N_CACHED]; /* of unpacked chunks */
    size_t oldest;
} Mcap;

static void close_mcap(void *file)
{
    Mcap *mcap = file;

    for (size_t i = 0; i < N_CACHED; i++)
        g_bytes_unref(mcap->cache[i].records);
    fclose(mcap->file);
    g_free(mcap);
}

static gboolean read_into(void *bytes, const Mcap *mcap, uint64_t at, size_t size)
{
    errno = EIO; /* for a file that has shrunk */
    return pread(fileno(mcap->file), bytes, size, (off_t)at) == (ssize_t)size;
}

static GBytes *read_bytes(const Mcap *mcap, uint64_t at, uint64_t size, GError **error)
{
    g_autofree char *bytes = size <= OV_BAG_MAX_BYTES ? g_malloc(size + 1) : NULL;

    if (!bytes)
        ov_fail(error, "expected records of at most %d MiB, found one of %" G_GUINT64_FORMAT " bytes",
                OV_BAG_MAX_MB, size);
    else if (!read_into(bytes, mcap, at, size))
        ov_fail_errno(error, "reading");
    else
        return g_bytes_new_take(g_steal_pointer(&bytes), size);
    return NULL;
}

static void *open_mcap(const char *path, GError **error)
{
    g_autoptr(FILE) file = ov_input_open(path, error);
    struct stat status;
    char end[MAGIC_BYTES];

    if (!file || (fstat(fileno(file), &status) != 0 && !ov_fail_errno(error, "reading")))
        return NULL;

    Mcap *mcap = g_new(Mcap, 1);

    *mcap = (Mcap){g_steal_pointer(&file), .size = (uint64_t)status.st_size};
    mcap->closed = mcap->size > MAGIC_BYTES && read_into(end, mcap, mcap->size - MAGIC_BYTES, MAGIC_BYTES) &&
                   memcmp(end, MAGIC, MAGIC_BYTES) == 0;
    return mcap;
}

typedef struct {
    int opcode;
    uint64_t at, size; /* of its body, as far as the file has it */
    gboolean whole;
} Record;

/* FALSE where no record starts: at the end of the file, or in the zeros that a power cut leaves. */
static gboolean find_record(Record *record, const Mcap *mcap, uint64_t at)
{
    uint8_t head[RECORD_HEAD_BYTES];
    OvCursor cursor = {.all = {head + 1, sizeof head - 1}};

    if (at + sizeof head > mcap->size || !read_into(head, mcap, at, sizeof head) || head[0] == 0)
        return FALSE;

    const uint64_t stated = ov_cursor_uint(&cursor, 8), left = mcap->size - at - sizeof head;

    *record = (Record){head[0], at + sizeof head, MIN(stated, left), stated <= left};
    return TRUE;
}

typedef struct {
    GBytes *records; /* unpacked */
    uint64_t at;     /* of those in the file; 0 if they are compressed there */
    gboolean intact;
} Chunk;

static gboolean read_chunk(Chunk *chunk, const Mcap *mcap, const Record *record, GError **error)
{
    g_autoptr(GBytes) body = read_bytes(mcap, record->at, record->size, error);
    OvRosName codec;

    if (!body)
        return FALSE;

    OvCursor cursor = {.all = ov_span_of(body)};

    ov_cursor_bytes(&cursor, 2 * sizeof(uint64_t)); /* its first and last times */

    const uint64_t plain_size = ov_cursor_uint(&cursor, 8);
    const uint32_t crc = ov_cursor_u32(&cursor);

    ov_cursor_name(codec, &cursor);

    const uint64_t stated = ov_cursor_uint(&cursor, 8);
    const size_t start = cursor.at, size = cursor.failed ? 0 : MIN(stated, ov_cursor_left(&cursor));
    const gboolean packed = *codec && size;
    gboolean whole = !cursor.failed;

    *chunk = (Chunk){.at = packed ? 0 : record->at + start};
    chunk->records = packed ? ov_unpack(codec, ov_cursor_bytes(&cursor, size), &whole, error)
                            : g_bytes_new_from_bytes(body, start, size);
    if (!chunk->records)
        return FALSE;

    const OvSpan plain = ov_span_of(chunk->records);

    chunk->intact =
        whole && plain.size == plain_size && (!crc || crc == libdeflate_crc32(0, plain.data, plain.size));
    return TRUE;
}

/* ---- Visiting ---- */

typedef struct {
    const OvBagVisitor *visitor;
    GHashTable *types;  /* by schema */
    GHashTable *topics; /* by channel: the visitor's number, plus 1 */
} Walk;

/* `place` is the body's. */
static gboolean visit_record(Walk *walk, int opcode, OvSpan body, OvBagPlace place, GError **error)
{
    const OvBagVisitor *visitor = walk->visitor;
    OvCursor cursor = {.all = body};
    void *id = GUINT_TO_POINTER(ov_cursor_uint(&cursor, 2));
    OvRosName name, serialization;

    if (opcode == SCHEMA) {
        ov_cursor_name(name, &cursor);
        g_hash_table_insert(walk->types, id, g_strdup(name));
    } else if (opcode == CHANNEL) {
        const char *type = g_hash_table_lookup(walk->types, GUINT_TO_POINTER(ov_cursor_uint(&cursor, 2)));

        ov_cursor_name(name, &cursor);
        ov_cursor_name(serialization, &cursor);

        const int topic =
            type && !cursor.failed ? visitor->topic(visitor->context, name, type, serialization) : -1;

        g_hash_table_insert(walk->topics, id, GINT_TO_POINTER(topic + 1));
    } else if (opcode == MESSAGE && g_hash_table_lookup(walk->topics, id)) {
        ov_cursor_u32(&cursor); /* its sequence number */

        const int64_t log_ns = (int64_t)ov_cursor_uint(&cursor, 8);

        ov_cursor_uint(&cursor, 8); /* when it was published */
        if (cursor.failed)
            return ov_fail(error, "expected a message's times, found %zu bytes", body.size);
        if (place.within)
            place.within += (uint32_t)cursor.at;
        else
            place.at += cursor.at;
        place.size = (uint32_t)ov_cursor_left(&cursor);
        return visitor->message(visitor->context, GPOINTER_TO_INT(g_hash_table_lookup(walk->topics, id)) - 1,
                                log_ns, place, ov_cursor_bytes(&cursor, place.size), error);
    }
    return TRUE;
}

/* A chunk that the file's end cuts through gives its whole records, and any other damaged one gives none. */
static gboolean visit_chunk(Walk *walk, gboolean *intact, const Mcap *mcap, const Record *record,
                            GError **error)
{
    Chunk chunk;

    if (!read_chunk(&chunk, mcap, record, error))
        return FALSE;

    g_autoptr(GBytes) records = chunk.records;
    OvCursor cursor = {.all = ov_span_of(records), .failed = !chunk.intact && record->whole};

    while (!cursor.failed && ov_cursor_left(&cursor)) {
        const int opcode = (int)ov_cursor_uint(&cursor, 1);
        const uint64_t size = ov_cursor_uint(&cursor, 8);
        const OvBagPlace place =
            chunk.at ? (OvBagPlace){.at = chunk.at + cursor.at}
                     : (OvBagPlace){record->at - RECORD_HEAD_BYTES, .within = (uint32_t)cursor.at};
        const OvSpan body = ov_cursor_bytes(&cursor, size);

        if (!cursor.failed && !visit_record(walk, opcode, body, place, error))
            return FALSE;
    }
    *intact = chunk.intact && !cursor.failed;
    return TRUE;
}

static gboolean visit_outer(Walk *walk, gboolean *intact, const Mcap *mcap, const Record *record,
                            GError **error)
{
    *intact = record->whole;
    if (record->opcode == CHUNK && (record->whole || !mcap->closed))
        return visit_chunk(walk, intact, mcap, record, error);
    if (!record->whole || record->opcode < SCHEMA || record->opcode > MESSAGE)
        return TRUE;

    g_autoptr(GBytes) body = read_bytes(mcap, record->at, record->size, error);

    return body &&
           visit_record(walk, record->opcode, ov_span_of(body), (OvBagPlace){.at = record->at}, error);
}

static gboolean visit_mcap(void *file, const OvBagVisitor *visitor, gboolean *cut, GError **error)
{
    const Mcap *mcap = file;
    g_autoptr(GHashTable) types = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) topics = g_hash_table_new(NULL, NULL);
    Walk walk = {visitor, types, topics};
    char start[MAGIC_BYTES];
    uint64_t at = MAGIC_BYTES;
    gboolean intact = TRUE;

    if (read_into(start, mcap, 0, MAGIC_BYTES) && memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return ov_fail(error, "expected an MCAP file, found other first bytes");
    for (Record record; intact && find_record(&record, mcap, at);
         at = intact ? record.at + record.size : at) {
        if (record.opcode == DATA_END || record.opcode == FOOTER)
            return TRUE;
        if (!visit_outer(&walk, &intact, mcap, &record, error))
            return ov_fail_in(error, "byte %" G_GUINT64_FORMAT, at);
    }
    *cut = TRUE;
    return !mcap->closed ||
           ov_fail(error,
                   "byte %" G_GUINT64_FORMAT ": found a damaged record; 'mcap recover' may save the rest",
                   at);
}

/* ---- Fetching ---- */

static GBytes *cached_chunk(Mcap *mcap, uint64_t at, GError **error)
{
    Record record;
    Chunk chunk;

    for (size_t i = 0; i < N_CACHED; i++)
        if (mcap->cache[i].at == at)
            return mcap->cache[i].records;
    if (!(find_record(&record, mcap, at) || ov_fail(error, "it has changed while it was read")) ||
        !read_chunk(&chunk, mcap, &record, error))
        return NULL;

    /* Large chunks replace one another. */
    const size_t slot = g_bytes_get_size(chunk.records) > MAX_SHARING_BYTES ? 0 : mcap->oldest++ % N_CACHED;

    g_bytes_unref(mcap->cache[slot].records);
    mcap->cache[slot].at = at;
    return mcap->cache[slot].records = chunk.records;
}

static GBytes *fetch_mcap(void *file, OvBagPlace place, GError **error)
{
    if (!place.within)
        return read_bytes(file, place.at, place.size, error);

    GBytes *records = cached_chunk(file, place.at, error);

    if (!records || ((size_t)place.within + place.size > g_bytes_get_size(records) &&
                     !ov_fail(error, "it has changed while it was read")))
        return NULL;
    return g_bytes_new(ov_span_of(records).data + place.within, place.size); /* a copy, to let the chunk go */
}

const OvBagStorage ov_storage_mcap = {open_mcap, visit_mcap, fetch_mcap, close_mcap};

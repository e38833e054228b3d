#include "stages/import2d/spool.h"

#include "base/output.h"

#include <unistd.h>

enum { BUFFER_BYTES = 256 << 10 };

/* Consecutive bytes of one group. The group's stretch before is stored right after them, so only its last is
 * in memory. */
typedef struct {
    size_t offset, size;
} Stretch;

struct OvSpool {
    const char *output;
    OvOutput *file; /* never committed */
    Stretch *last;  /* by group */
    Stretch *open;  /* in `last`: that of the group being written, or NULL */
    size_t open_offset, size;
    char buffer[BUFFER_BYTES];
};

OvSpool *ov_spool_new(const char *output, size_t n_groups, GError **error)
{
    OvOutput *file = ov_output_open(output, error);
    OvSpool *spool = file ? g_new0(OvSpool, 1) : NULL;

    if (!spool)
        return NULL;
    spool->output = output;
    spool->file = file;
    spool->last = g_new0(Stretch, n_groups);
    setvbuf(ov_output_stream(file), spool->buffer, _IOFBF, sizeof spool->buffer);
    return spool;
}

void ov_spool_free(OvSpool *spool)
{
    if (!spool)
        return;
    ov_output_free(spool->file);
    g_free(spool->last);
    g_free(spool);
}

static void put(OvSpool *spool, const void *bytes, size_t size)
{
    fwrite_unlocked(bytes, 1, size, ov_output_stream(spool->file));
    spool->size += size;
}

static void switch_to(OvSpool *spool, Stretch *next)
{
    if (spool->open) {
        Stretch closed = {spool->open_offset, spool->size - spool->open_offset};

        put(spool, spool->open, sizeof *spool->open);
        *spool->open = closed;
    }
    spool->open = next;
    spool->open_offset = spool->size;
}

void ov_spool_add(OvSpool *spool, size_t group, const void *bytes, size_t size)
{
    if (!size)
        return;
    if (spool->open != &spool->last[group])
        switch_to(spool, &spool->last[group]);
    put(spool, bytes, size);
}

gboolean ov_spool_finish(OvSpool *spool, GError **error)
{
    FILE *stream = ov_output_stream(spool->file);

    switch_to(spool, NULL);
    return (fflush(stream) == 0 && !ferror(stream)) || ov_fail_errno(error, spool->output);
}

static gboolean fetch(void *bytes, const OvSpool *spool, size_t offset, size_t size, GError **error)
{
    return pread(fileno(ov_output_stream(spool->file)), bytes, size, (off_t)offset) == (ssize_t)size ||
           ov_fail_errno(error, spool->output);
}

GByteArray *ov_spool_read(const OvSpool *spool, size_t group, GError **error)
{
    g_autoptr(GArray) chain = g_array_new(FALSE, FALSE, sizeof(Stretch));
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    for (Stretch stretch = spool->last[group]; stretch.size;) {
        g_array_append_val(chain, stretch);
        if (!fetch(&stretch, spool, stretch.offset + stretch.size, sizeof stretch, error))
            return NULL;
    }
    for (guint i = chain->len; i-- > 0;) {
        Stretch stretch = g_array_index(chain, Stretch, i);
        guint at = bytes->len;

        g_byte_array_set_size(bytes, at + (guint)stretch.size);
        if (!fetch(bytes->data + at, spool, stretch.offset, stretch.size, error))
            return NULL;
    }
    return g_steal_pointer(&bytes);
}

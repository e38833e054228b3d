#include "formats/ros/storage.h"

#include <lz4frame.h>
#include <zstd.h>

enum { BLOCK_BYTES = 1 << 17 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LZ4F_dctx, LZ4F_freeDecompressionContext)

typedef enum { GOING, FRAME_ENDED, DAMAGED } Step;

/* Each takes bytes off the front of `in`, and sets *size, the room in `out`, to what it wrote. */

static Step step_zstd(ZSTD_DCtx *state, void *out, size_t *size, OvSpan *in)
{
    ZSTD_inBuffer from = {in->data, in->size, 0};
    ZSTD_outBuffer to = {out, *size, 0};
    const size_t hint = ZSTD_decompressStream(state, &to, &from);

    *in = (OvSpan){in->data + from.pos, in->size - from.pos};
    *size = to.pos;
    return ZSTD_isError(hint) ? DAMAGED : hint ? GOING : FRAME_ENDED;
}

static Step step_lz4(LZ4F_dctx *state, void *out, size_t *size, OvSpan *in)
{
    size_t taken = in->size;
    const size_t hint = LZ4F_decompress(state, out, size, in->data, &taken, NULL);

    if (LZ4F_isError(hint)) {
        *size = 0;
        return DAMAGED;
    }
    *in = (OvSpan){in->data + taken, in->size - taken};
    return hint ? GOING : FRAME_ENDED;
}

/* A step that filled its block may have more to give, though it has taken all. */
static gboolean goes_on(Step step, OvSpan in, size_t written)
{
    return step != DAMAGED && (in.size || (step == GOING && written == BLOCK_BYTES));
}

GBytes *ov_unpack(const char *codec, OvSpan packed, gboolean *whole, GError **error)
{
    g_autoptr(ZSTD_DCtx) zstd = g_str_equal(codec, "zstd") ? ZSTD_createDCtx() : NULL;
    g_autoptr(LZ4F_dctx) lz4 = NULL;
    g_autoptr(GByteArray) plain = g_byte_array_new();
    size_t written;
    Step step;

    if (!zstd &&
        (!g_str_equal(codec, "lz4") || LZ4F_isError(LZ4F_createDecompressionContext(&lz4, LZ4F_VERSION)))) {
        ov_fail(error, "expected compression by zstd or lz4, found '%s'", codec);
        return NULL;
    }
    do {
        const guint before = plain->len;

        written = BLOCK_BYTES;
        g_byte_array_set_size(plain, before + BLOCK_BYTES);
        step = zstd ? step_zstd(zstd, plain->data + before, &written, &packed)
                    : step_lz4(lz4, plain->data + before, &written, &packed);
        g_byte_array_set_size(plain, before + (guint)written);
        if (plain->len > OV_BAG_MAX_BYTES) {
            ov_fail(error, "expected chunks and messages of at most %d MiB, found one that unpacks to more",
                    OV_BAG_MAX_MB);
            return NULL;
        }
    } while (goes_on(step, packed, written));
    *whole = step == FRAME_ENDED;
    return g_byte_array_free_to_bytes(g_steal_pointer(&plain));
}

gboolean ov_unpack_file(FILE *to, FILE *from, gboolean *whole)
{
    g_autoptr(ZSTD_DCtx) zstd = ZSTD_createDCtx();
    g_autofree uint8_t *in = g_malloc(BLOCK_BYTES), *out = g_malloc(BLOCK_BYTES);
    Step step = GOING;

    for (OvSpan packed;
         zstd && step != DAMAGED && (packed = (OvSpan){in, fread(in, 1, BLOCK_BYTES, from)}).size;) {
        size_t written;

        do {
            written = BLOCK_BYTES;
            step = step_zstd(zstd, out, &written, &packed);
            if (fwrite(out, 1, written, to) != written)
                return FALSE;
        } while (goes_on(step, packed, written));
    }
    *whole = step == FRAME_ENDED;
    return zstd && !ferror(from) && fflush(to) == 0;
}

#include "store/mask.h"

#include "geom/camera.h"

/* Each character holds five bits of a run, low ones first, and whether more follow. */
enum { ZERO = '0', BITS = 5, SIGN = 1 << 4, MORE = 1 << 5, MAX_SHIFT = 35 };
#define ABSOLUTE_RUNS 3 /* later ones are differences from the run two before */

gboolean ov_mask_is_valid(const OvMask *mask)
{
    size_t pixels = 0;

    for (size_t i = 0; i < mask->n_runs; i++)
        pixels += mask->runs[i];
    return !mask->n_runs ||
           (mask->width > 0 && mask->width <= OV_CAMERA_MAX_SIDE && mask->height > 0 &&
            mask->height <= OV_CAMERA_MAX_SIDE && pixels == (size_t)mask->width * (size_t)mask->height);
}

/* One run as it is written, or NULL if that is damaged. Most take one character. */
static inline const unsigned char *take_run(int64_t *run, const unsigned char *at, const unsigned char *end)
{
    unsigned code = *at - (unsigned)ZERO;
    int shift = 0;

    if (G_LIKELY(code < MORE)) {
        *run = (int64_t)(code ^ SIGN) - SIGN;
        return at + 1;
    }
    *run = 0;
    do {
        if (at == end || shift >= MAX_SHIFT || (code = *at++ - (unsigned)ZERO) >= 2 * MORE)
            return NULL;
        *run |= (int64_t)(code & (MORE - 1)) << shift;
        shift += BITS;
    } while (code & MORE);
    *run -= (int64_t)(code & SIGN) << (shift - BITS + 1);
    return at;
}

gboolean ov_mask_decode(OvMask *mask, uint32_t *room, GError **error)
{
    const unsigned char *at = (const unsigned char *)mask->rle, *end = at + mask->rle_length;
    int64_t run, last = 0, before_last = 0;
    size_t n = 0;

    for (; at != end; n++) {
        if (G_UNLIKELY(!(at = take_run(&run, at, end))))
            return ov_fail(error, "expected an RLE string, found a fault in run %zu", n);
        run += n >= ABSOLUTE_RUNS ? before_last : 0;
        if (G_UNLIKELY(run < 0 || run > UINT32_MAX))
            return ov_fail(error, "expected an RLE string, found a run of %ld pixels", (long)run);
        room[n] = (uint32_t)run;
        before_last = last;
        last = run;
    }
    mask->runs = room;
    mask->n_runs = n;
    return TRUE;
}

void ov_mask_encode(OvMask *mask, GString *room)
{
    g_string_truncate(room, 0);
    for (size_t n = 0; n < mask->n_runs; n++) {
        int64_t rest = (int64_t)mask->runs[n] - (n >= ABSOLUTE_RUNS ? mask->runs[n - 2] : 0);

        for (gboolean more = TRUE; more;) {
            int code = (int)(rest & (MORE - 1));

            rest >>= BITS;
            more = rest != (code & SIGN ? -1 : 0);
            g_string_append_c(room, (char)(ZERO + code + (more ? MORE : 0)));
        }
    }
    mask->rle = room->str;
    mask->rle_length = room->len;
}

#include "models/pretrained/sam/sam.h"

#include "models/pretrained/patches.h"
#include "models/pretrained/sam/decoder.h"
#include "store/mask.h"

#include <math.h>
#include <stdlib.h>

/* In cells around a box: how far its mask may reach, and how far the decoder sees every cell. */
static const float MASK_MARGIN = 1, CONTEXT_MARGIN = 2;
/* Beyond that it sees one cell in each square of this side. */
static const int FAR_STRIDE = 4;
/* The first candidate is taken if (logits over DELTA) / (logits over -DELTA) is this high. */
static const float STABILITY_MIN = 0.98F, STABILITY_DELTA = 0.05F;
/* Stands for a logit that was not computed. */
static const float OUTSIDE = -32;

enum {
    CELL_LOGITS = OV_SAM_CELL_SIDE * OV_SAM_CELL_SIDE,
    LOGITS_SIDE = OV_SAM_GRID * OV_SAM_CELL_SIDE,
    /* A batch ends once it has this many boxes or cells, so that its tensors stay in a CPU's cache. */
    BATCH_BOXES = 16,
    BATCH_CELLS = 1024,
    CELL_VALUES = CELL_LOGITS * OV_SAM_CANDIDATES
};

struct OvSam {
    const OvSamCheckpoint *checkpoint;
    OvSamOptions options;
    OvSamWeights *weights;
    OvHiera *hiera;
    OvSamDecoder *decoder;
};

OvSam *ov_sam_new(const OvSamCheckpoint *checkpoint, OvDevice *device, OvSamOptions options, GError **error)
{
    OvSam *sam = g_new(OvSam, 1);

    *sam =
        (OvSam){checkpoint, options, .weights = ov_sam_weights_new(checkpoint->file, device, options.int8)};
    sam->hiera = ov_hiera_new(&checkpoint->shape, sam->weights);
    sam->decoder = ov_sam_decoder_new(sam->weights);
    if (ov_sam_weights_finish(sam->weights, error))
        return sam;
    ov_fail_in(error, "%s", checkpoint->path);
    ov_sam_free(sam);
    return NULL;
}

void ov_sam_free(OvSam *sam)
{
    if (!sam)
        return;
    ov_sam_weights_free(sam->weights);
    g_free(sam->hiera);
    g_free(sam->decoder);
    g_free(sam);
}

float *ov_sam_input(const OvImage *image)
{
    static const float MEAN[] = {0.485F, 0.456F, 0.406F}, DEVIATION[] = {0.229F, 0.224F, 0.225F};
    g_autofree float *pixels = ov_stretch_bilinear(image, OV_SAM_SIDE, MEAN, DEVIATION);

    return ov_hiera_patches(pixels);
}

/* ---- Which cells to decode ---- */

static bool is_near(const float box[4], int cell, float margin)
{
    const int at[2] = {cell % OV_SAM_GRID, cell / OV_SAM_GRID};

    for (int axis = 0; axis < 2; axis++)
        if ((float)at[axis] + 1 + margin <= box[axis] * OV_SAM_GRID ||
            (float)at[axis] - margin >= box[2 + axis] * OV_SAM_GRID)
            return false;
    return true;
}

static void set_prompt(OvSamPrompt *prompt, const float box[4], bool whole_image)
{
    const float margin = whole_image ? INFINITY : MASK_MARGIN;
    int n = 0;

    for (int i = 0; i < 4; i++)
        prompt->box[i] = CLAMP(box[i], 0, 1);
    for (int cell = 0; cell < OV_SAM_CELLS; cell++)
        if (is_near(prompt->box, cell, margin))
            prompt->cells[n++] = cell;
    prompt->n_masked = n;
    for (int cell = 0; cell < OV_SAM_CELLS; cell++) {
        const bool sampled = cell % OV_SAM_GRID % FAR_STRIDE == FAR_STRIDE / 2 &&
                             cell / OV_SAM_GRID % FAR_STRIDE == FAR_STRIDE / 2;

        if (!is_near(prompt->box, cell, margin) && (sampled || is_near(prompt->box, cell, CONTEXT_MARGIN)))
            prompt->cells[n++] = cell;
    }
    prompt->n_cells = n;
}

/* ---- From logits to a mask ---- */

/* The first if it is stable, and otherwise the best of the rest by predicted IoU. */
static int choose_candidate(const OvSamPrompt *prompt)
{
    int sure = 0, possible = 0, best = 1;

    for (size_t i = 0; i < (size_t)prompt->n_masked * CELL_LOGITS; i++) {
        sure += prompt->logits[i * OV_SAM_CANDIDATES] > STABILITY_DELTA;
        possible += prompt->logits[i * OV_SAM_CANDIDATES] > -STABILITY_DELTA;
    }
    for (int k = 2; k < OV_SAM_CANDIDATES; k++)
        if (prompt->quality[k] > prompt->quality[best])
            best = k;
    return (float)sure >= STABILITY_MIN * (float)possible ? 0 : best;
}

/* A pixel's two nearest logits along one axis, for a bilinear resize with half-pixel centres. */
typedef struct {
    int low, high;
    float share; /* of the higher */
} Tap;

static Tap *taps_new(int pixels)
{
    Tap *taps = g_new(Tap, (size_t)pixels);

    for (int i = 0; i < pixels; i++) {
        const float at = MAX(((float)i + 0.5F) * LOGITS_SIDE / (float)pixels - 0.5F, 0);

        taps[i] = (Tap){(int)at, MIN((int)at + 1, LOGITS_SIDE - 1), at - floorf(at)};
    }
    return taps;
}

/* What turning logits into masks of one size needs. */
typedef struct {
    int width, height;
    Tap *across, *down;
    float (*columns)[LOGITS_SIDE]; /* the logits, by x and then y */
    GArray *runs;
} Canvas;

static void canvas_clear(Canvas *canvas)
{
    g_free(canvas->across);
    g_free(canvas->down);
    g_free(canvas->columns);
    g_array_unref(canvas->runs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Canvas, canvas_clear)

/* FALSE if a logit is not finite. */
static bool place_logits(Canvas *canvas, const OvSamPrompt *prompt, int candidate)
{
    float sum = prompt->quality[candidate];

    for (int x = 0; x < LOGITS_SIDE; x++)
        for (int y = 0; y < LOGITS_SIDE; y++)
            canvas->columns[x][y] = OUTSIDE;
    for (int i = 0; i < prompt->n_masked * CELL_LOGITS; i++) {
        const int cell = prompt->cells[i / CELL_LOGITS]; /* the low bits of i are y x y x */
        const int x = cell % OV_SAM_GRID * OV_SAM_CELL_SIDE + (i >> 1 & 2) + (i & 1);
        const int y = cell / OV_SAM_GRID * OV_SAM_CELL_SIDE + (i >> 2 & 2) + (i >> 1 & 1);

        sum += canvas->columns[x][y] = prompt->logits[i * OV_SAM_CANDIDATES + candidate];
    }
    return isfinite(sum);
}

/* The mask is where the resized logits are positive. */
static char *encode_mask(Canvas *canvas)
{
    GArray *runs = g_array_set_size(canvas->runs, 0);
    GString *rle = g_string_new(NULL);
    uint32_t run = 0;

    for (const Tap *x = canvas->across; x < canvas->across + canvas->width; x++) {
        float column[LOGITS_SIDE];
        int inside = (int)(runs->len % 2);

        for (int y = 0; y < LOGITS_SIDE; y++) {
            column[y] = (1 - x->share) * canvas->columns[x->low][y] + x->share * canvas->columns[x->high][y];
            inside |= column[y] > 0;
        }
        if (!inside) {
            run += (uint32_t)canvas->height;
            continue;
        }
        for (const Tap *y = canvas->down; y < canvas->down + canvas->height; y++, run++) {
            if (((1 - y->share) * column[y->low] + y->share * column[y->high] > 0) != runs->len % 2) {
                g_array_append_vals(runs, &(uint32_t){run}, 1);
                run = 0;
            }
        }
    }
    g_array_append_val(runs, run);
    ov_mask_encode(&(OvMask){.n_runs = runs->len, .runs = (uint32_t *)runs->data}, rle);
    return g_string_free(rle, FALSE);
}

gboolean ov_sam_segment(const OvSamMasks *masks, const OvSam *sam, OvTape *tape, const float *input,
                        const float *boxes, int n, GError **error)
{
    g_autofree OvSamPrompt *prompts = g_new(OvSamPrompt, BATCH_BOXES);
    g_autofree float *logits = g_new(float, (size_t)(BATCH_CELLS + OV_SAM_CELLS) * CELL_VALUES);
    g_auto(Canvas) canvas = {masks->width,
                             masks->height,
                             taps_new(masks->width),
                             taps_new(masks->height),
                             g_malloc(sizeof(float[LOGITS_SIDE][LOGITS_SIDE])),
                             g_array_new(FALSE, FALSE, sizeof(uint32_t))};

    ov_tape_reset(tape);

    const OvSamImage image =
        ov_sam_decoder_prepare(sam->decoder, tape, ov_hiera_run(sam->hiera, tape, input));

    for (int first = 0, count; first < n; first += count) {
        size_t cells = 0;

        for (count = 0; count < MIN(BATCH_BOXES, n - first) && cells < BATCH_CELLS; count++) {
            set_prompt(&prompts[count], boxes + 4 * (size_t)(first + count), sam->options.whole_image);
            prompts[count].logits = logits + cells * CELL_VALUES;
            cells += (size_t)prompts[count].n_cells;
        }
        ov_sam_decode(sam->decoder, tape, &image, prompts, count);
        if (!ov_tape_sync(tape, error))
            return FALSE;
        for (int i = 0; i < count; i++) {
            const int candidate = choose_candidate(&prompts[i]);

            if (!place_logits(&canvas, &prompts[i], candidate))
                return ov_fail(error, "%s: its outputs are not finite; the weights are damaged",
                               sam->checkpoint->name);
            masks->rle[first + i] = encode_mask(&canvas);
            masks->quality[first + i] = prompts[i].quality[candidate];
        }
    }
    return ov_tape_sync(tape, error);
}

#include "stages/import2d/bbox.h"

#include "base/text.h"
#include "base/tool.h"

#include <math.h>
#include <string.h>

/* Lengths are fractions of the image's side. */
#define EDGE 0.02     /* a detector's boxes cross the edge by this much */
#define OVERHANG 0.1  /* and a few by this much */
#define WILD 2.0      /* and none by this much */
#define FAR_EDGE 0.88 /* boxes that get this far reach the right or the bottom */
#define MIN_PIXELS 1.5

enum { N_FORMS = 4, N_SCALES = 4, N_READINGS = N_FORMS * N_SCALES, SAMPLE = 20000, FEW = 3 };

static const char *const FORMS[] = {"xywh", "xyxy", "cxcywh", "yxyx", NULL};
static const char *const FORM_MEANINGS[] = {"corner and size", "corners", "centre and size",
                                            "corners, y first"};
static const struct {
    const char *name;
    double scale;
} SCALES[N_SCALES] = {{"pixels", OV_BBOX_PIXELS}, {"fractions", 1}, {"100x100", 100}, {"1000x1000", 1000}};

gboolean ov_bbox_reading_parse(OvBboxReading *reading, const char *form, const char *scale, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(scale ? scale : "", "x", 2);
    int position = -1;

    if (form && !ov_option_choice(&position, "--bbox", form, FORMS, error))
        return FALSE;
    *reading = (OvBboxReading){.form = (OvBboxForm)(position + 1)};
    for (size_t i = 0; scale && i < N_SCALES; i++)
        if (g_str_equal(scale, SCALES[i].name))
            reading->scale[0] = reading->scale[1] = SCALES[i].scale;
    return !scale || reading->scale[0] != 0 ||
           (sides[0] && sides[1] && ov_text_number(&reading->scale[0], sides[0]) &&
            ov_text_number(&reading->scale[1], sides[1]) && reading->scale[0] > 0 && reading->scale[1] > 0 &&
            isfinite(reading->scale[0] + reading->scale[1])) ||
           ov_misuse(error, "--bbox-scale: expected pixels, fractions or WIDTHxHEIGHT, found '%s'", scale);
}

OvBboxReading ov_bbox_reading_or(OvBboxReading given, OvBboxReading usual)
{
    OvBboxReading reading = given.scale[0] != 0 ? given : usual;

    reading.form = given.form ? given.form : usual.form;
    return reading;
}

void ov_bbox_corners(double corners[4], const double numbers[4], OvBboxReading reading, const double size[2])
{
    for (int k = 0; k < 2; k++) {
        const int at = reading.form == OV_BBOX_YXYX ? 1 - k : k;
        const double whole = reading.scale[k] > 0 ? reading.scale[k] : size[k];
        const double first = numbers[at], second = numbers[at + 2];
        const double low = reading.form == OV_BBOX_CXCYWH ? first - second / 2 : first;
        const gboolean is_size = reading.form == OV_BBOX_XYWH || reading.form == OV_BBOX_CXCYWH;

        corners[k] = low / whole;
        corners[k + 2] = (is_size ? low + second : second) / whole;
    }
}

/* ---- The check ---- */

/* How the boxes lie under one reading. */
typedef struct {
    size_t misfits;  /* past an edge by over EDGE, or without extent */
    size_t far_out;  /* the same by over OVERHANG */
    size_t unusable; /* centred outside, or without extent */
    double low[2], high[2];
} Fit;

struct OvBboxCheck {
    size_t n, wild;
    OvBboxReading reading;
    double size[2];    /* of the last image */
    double example[4]; /* the numbers of the first wild box, or else of the first misfit */
    Fit given, other[N_READINGS];
    size_t at_padding, in_padding; /* boxes that end where, and after, a padded square's picture would */
    GHashTable *frames;
};

OvBboxCheck *ov_bbox_check_new(void)
{
    OvBboxCheck *check = g_new0(OvBboxCheck, 1);

    check->given = (Fit){.low = {INFINITY, INFINITY}};
    for (size_t r = 0; r < N_READINGS; r++)
        check->other[r] = check->given;
    check->frames = g_hash_table_new(NULL, NULL);
    return check;
}

void ov_bbox_check_free(OvBboxCheck *check)
{
    g_hash_table_unref(check->frames);
    g_free(check);
}

static OvBboxReading reading_at(size_t r)
{
    const double scale = SCALES[r / N_FORMS].scale;

    return (OvBboxReading){(OvBboxForm)(1 + r % N_FORMS), {scale, scale}};
}

static double overhang(const double c[4])
{
    return isfinite(c[0] + c[1] + c[2] + c[3]) ? fmax(fmax(-c[0], -c[1]), fmax(c[2], c[3]) - 1) : INFINITY;
}

static void add_to_fit(Fit *fit, const double c[4], const double size[2])
{
    const double width = (c[2] - c[0]) * size[0], height = (c[3] - c[1]) * size[1];
    const gboolean empty = !(width >= 0 && height >= 0 && fmax(width, height) >= MIN_PIXELS);

    fit->misfits += empty || overhang(c) > EDGE;
    fit->far_out += empty || overhang(c) > OVERHANG;
    fit->unusable += empty || !(fabs(c[0] + c[2] - 1) <= 1 && fabs(c[1] + c[3] - 1) <= 1);
    for (int k = 0; k < 2; k++) {
        fit->low[k] = fmin(fit->low[k], c[k]);
        fit->high[k] = fmax(fit->high[k], c[k + 2]);
    }
}

/* The axis along which an image is padded to make it square. */
static int short_axis(const double size[2])
{
    return size[1] < size[0];
}

static double aspect(const double size[2])
{
    return size[short_axis(size)] / size[1 - short_axis(size)];
}

void ov_bbox_check_add(OvBboxCheck *check, const double numbers[4], OvBboxReading reading,
                       const double size[2], int frame)
{
    double corners[4];

    /* Some detectors fill a list of fixed length with zeros. */
    if (numbers[0] == 0 && numbers[1] == 0 && numbers[2] == 0 && numbers[3] == 0)
        return;
    ov_bbox_corners(corners, numbers, reading, size);

    const gboolean wild = overhang(corners) > WILD;

    if (!check->wild && (wild || !check->given.misfits))
        memcpy(check->example, numbers, sizeof check->example);
    check->wild += wild != FALSE;
    if (check->n == SAMPLE)
        return;
    check->n++;
    check->reading = reading;
    memcpy(check->size, size, sizeof check->size);
    g_hash_table_add(check->frames, GINT_TO_POINTER(frame));
    add_to_fit(&check->given, corners, size);

    const double past_picture = corners[2 + short_axis(size)] - aspect(size);

    check->at_padding += fabs(past_picture) <= EDGE;
    check->in_padding += past_picture > 2 * EDGE;
    for (size_t r = 0; r < N_READINGS; r++) {
        ov_bbox_corners(corners, numbers, reading_at(r), size);
        add_to_fit(&check->other[r], corners, size);
    }
}

static gboolean reaches_far_edges(const Fit *fit)
{
    return fit->high[0] >= FAR_EDGE && fit->high[1] >= FAR_EDGE;
}

static gboolean has_given_scale(const OvBboxCheck *check, size_t r)
{
    const double *scale = check->reading.scale;

    return scale[0] == reading_at(r).scale[0] && scale[1] == scale[0];
}

/* Shrinking makes any boxes fit, so another scale counts only if they then fill their images, or if it is
 * a usual one and the given one fails altogether. */
static gboolean is_contender(const OvBboxCheck *check, size_t r)
{
    return has_given_scale(check, r) || reaches_far_edges(&check->other[r]) ||
           (2 * check->given.unusable > check->n && SCALES[r / N_FORMS].scale <= 1);
}

/* The options for the other readings that fit best, if they leave under `most` misfits; otherwise NULL. */
static char *better_readings(const OvBboxCheck *check, size_t most, gboolean must_reach)
{
    g_autoptr(GString) options = g_string_new(NULL);
    double best = INFINITY;

    for (size_t r = 0; r < N_READINGS; r++) {
        const Fit *fit = &check->other[r];
        const double cost = (double)fit->misfits + (reaches_far_edges(fit) ? 0 : 0.5);

        if (!is_contender(check, r) || fit->misfits >= most || (must_reach && !reaches_far_edges(fit)) ||
            cost > best)
            continue;
        if (cost < best)
            g_string_truncate(options, 0);
        best = cost;
        g_string_append_printf(options, "%s--bbox %s", options->len ? " or " : "", FORMS[r % N_FORMS]);
        if (!has_given_scale(check, r))
            g_string_append_printf(options, " --bbox-scale %s", SCALES[r / N_FORMS].name);
        g_string_append_printf(options, " (%s)", FORM_MEANINGS[r % N_FORMS]);
    }
    return options->len ? g_strdup(options->str) : NULL;
}

/* The number that the boxes reach along an axis, in their own unit. */
static double reach(const OvBboxCheck *check, int k)
{
    return check->given.high[k] * (check->reading.scale[k] > 0 ? check->reading.scale[k] : check->size[k]);
}

/* They touch the left and the top, yet in many images they stop short of the right and the bottom; or they
 * stop, many of them, where the picture ends in a padded square. */
static gboolean stop_short(const OvBboxCheck *check)
{
    const Fit *fit = &check->given;
    const double n_frames = g_hash_table_size(check->frames), high = fmax(fit->high[0], fit->high[1]);

    if (fit->low[0] > EDGE || fit->low[1] > EDGE)
        return FALSE;
    return (high < FAR_EDGE && n_frames * (1 - high) >= 4) ||
           (aspect(check->size) < FAR_EDGE && !check->in_padding &&
            check->at_padding >= MAX(20, check->n / 10));
}

gboolean ov_bbox_check_finish(const OvBboxCheck *check, gboolean scale_given, GError **error)
{
    const Fit *fit = &check->given;
    const double *numbers = check->example;
    g_autofree char *better = better_readings(check, (fit->misfits + 4) / 5, FALSE);

    if (check->wild || (check->n && fit->unusable == check->n) || fit->far_out >= MAX(FEW, check->n / 5) ||
        (better && (fit->misfits > MAX(FEW, check->n / 20) || fit->far_out > MAX(1, check->n / 20)))) {
        g_autofree char *resized =
            fit->low[0] > EDGE || fit->low[1] > EDGE
                ? g_strdup("--bbox and --bbox-scale, after taking off any letterbox's margin")
                : g_strdup_printf("--bbox, or --bbox-scale %.0fx%.0f if they are for a resized image",
                                  reach(check, 0), reach(check, 1));

        return ov_fail(error,
                       "read as %s, %zu of %zu boxes leave their %gx%g image or cover no pixel, such as "
                       "[%g, %g, %g, %g]; try ov2d-import's %s",
                       FORMS[check->reading.form - 1], MAX(fit->misfits, 1), check->n, check->size[0],
                       check->size[1], numbers[0], numbers[1], numbers[2], numbers[3],
                       better ? better : resized);
    }
    if (scale_given || !stop_short(check))
        return TRUE;
    return ov_fail(
        error,
        "%zu boxes in %u images reach only %.0f%% of their width and %.0f%% of their height; if they are "
        "for a resized or padded image, try ov2d-import's --bbox-scale %.4gx%.4g, or else confirm "
        "--bbox-scale %s",
        check->n, g_hash_table_size(check->frames), 100 * fit->high[0], 100 * fit->high[1], reach(check, 0),
        reach(check, 1), check->reading.scale[0] > 0 ? "fractions" : "pixels");
}

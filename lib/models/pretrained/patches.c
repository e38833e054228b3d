#include "models/pretrained/patches.h"

#include "nn/staging.h"

#include "geom/vector.h"

#include <math.h>
#include <string.h>

#define CHANNELS 3
#define CUBIC_RADIUS 2
#define GAUSSIAN_SIGMAS 4 /* where SciPy cuts its kernel */
#define WHITE 255.0F

static const float MEAN[CHANNELS] = {0.48145466F, 0.4578275F, 0.40821073F};
static const float DEVIATION[CHANNELS] = {0.26862954F, 0.26130258F, 0.27577711F};
static const float HALF[CHANNELS] = {0.5F, 0.5F, 0.5F}; /* SigLIP's mean and deviation */

/* A resize along one axis: output i is the sum over k < taps of weights[i][k] * input[first[i] + k]. */
typedef struct {
    int n, taps;
    int *first;
    float *weights;
} Filter;

static void filter_clear(Filter *filter)
{
    g_free(filter->first);
    g_free(filter->weights);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

static Filter filter_new(int n, int taps)
{
    return (Filter){n, taps, g_new(int, (size_t)n), g_new0(float, (size_t)n *(size_t)taps)};
}

static double cubic(double x)
{
    x = fabs(x);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

static double triangle(double x)
{
    return MAX(1 - fabs(x), 0);
}

/* As in Pillow, the kernel widens as it shrinks: the middle n of `size` inputs resized to `resized`. */
static Filter antialiased(double (*kernel)(double), int radius, int size, int resized, int n)
{
    const double step = (double)size / resized, widening = MAX(step, 1);
    Filter filter = filter_new(n, MIN((int)ceil(2 * radius * widening), size));
    const int skipped = (resized - n) / 2;

    for (int i = 0; i < n; i++) {
        const double centre = (i + skipped + 0.5) * step;
        const int first = CLAMP((int)(centre - radius * widening + 0.5), 0, size - filter.taps);
        double sum = 0;

        filter.first[i] = first;
        for (int k = 0; k < filter.taps; k++)
            sum += kernel((first + k + 0.5 - centre) / widening);
        for (int k = 0; k < filter.taps; k++)
            filter.weights[i * filter.taps + k] =
                (float)(kernel((first + k + 0.5 - centre) / widening) / sum);
    }
    return filter;
}

static Filter bicubic(int size, int resized, int n)
{
    return antialiased(cubic, CUBIC_RADIUS, size, resized, n);
}

static int mirror(int at, int size)
{
    const int period = MAX(2 * (size - 1), 1);

    at = abs(at) % period;
    return at < size ? at : period - at;
}

/* OWLv2's: `size` inputs, padded with black to `padded`, blurred against aliasing and sampled linearly. */
static Filter blurred_linear(int size, int padded, int n)
{
    const double step = (double)padded / n, sigma = MAX((step - 1) / 2, 0);
    const int radius = (int)(GAUSSIAN_SIGMAS * sigma + 0.5);
    Filter filter = filter_new(n, MIN(2 * radius + 2, size));
    g_autofree double *bell = g_new(double, (size_t)radius + 1);
    double sum = bell[0] = 1;

    for (int k = 1; k <= radius; k++)
        sum += 2 * (bell[k] = exp(-0.5 * k * k / (sigma * sigma)));
    for (int i = 0; i < n; i++) {
        const double centre = (i + 0.5) * step - 0.5;
        const int left = (int)floor(centre);
        const int first = filter.first[i] = CLAMP(left - radius, 0, size - filter.taps);

        for (int side = left; side <= left + 1; side++) {
            for (int k = -radius; k <= radius; k++) {
                const int tap = mirror(mirror(side, padded) + k, padded) - first;

                if (tap >= 0 && tap < filter.taps)
                    filter.weights[i * filter.taps + tap] +=
                        (float)((1 - fabs(centre - side)) * bell[abs(k)] / sum);
            }
        }
    }
    return filter;
}

/* Pillow keeps each pass in bytes. */
static inline float as_byte(float value)
{
    return (float)(int)(MIN(MAX(value, 0), WHITE) + 0.5F);
}

/* Gives (height, 3, filter->n). */
OV_VECTORISED static float *resize_rows(const OvImage *image, const Filter *filter, gboolean in_bytes)
{
    typedef float Pixel __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float))));
    const size_t n = (size_t)filter->n, samples = CHANNELS * (size_t)image->width;
    float *resized = g_new(float, (size_t)image->height *CHANNELS *n);
    g_autofree float *row = g_new0(float, samples + 1);

    for (size_t y = 0; y < (size_t)image->height; y++) {
        float *to = resized + y * CHANNELS * n;
        const float *weights = filter->weights;

        for (size_t i = 0; i < samples; i++)
            row[i] = image->rgb[y * samples + i];
        for (size_t x = 0; x < n; x++) {
            const float *from = row + CHANNELS * (size_t)filter->first[x];
            Pixel sum = {0};

            for (int k = 0; k < filter->taps; k++, from += CHANNELS)
                sum += *weights++ * *(const Pixel *)from;
            for (size_t c = 0; c < CHANNELS; c++)
                to[c * n + x] = sum[c];
        }
        for (size_t i = 0; in_bytes && i < CHANNELS * n; i++)
            to[i] = as_byte(to[i]);
    }
    return resized;
}

/* One channel of output row y, normalised. */
OV_VECTORISED static void finish_line(float *restrict line, const float *restrict rows, size_t n,
                                      const Filter *down, int y, int channel, gboolean in_bytes,
                                      const float mean[3], const float deviation[3])
{
    const float gain = 1 / (WHITE * deviation[channel]), bias = -mean[channel] / deviation[channel];

    memset(line, 0, n * sizeof *line);
    for (int k = 0; k < down->taps; k++) {
        const float *from = rows + (size_t)((down->first[y] + k) * CHANNELS + channel) * n;
        const float weight = down->weights[y * down->taps + k];

        for (size_t x = 0; x < n; x++)
            line[x] += weight * from[x];
    }
    for (size_t x = 0; x < n; x++)
        line[x] = (in_bytes ? as_byte(line[x]) : line[x]) * gain + bias;
}

static OvPatches *cut(const OvCheckpoint *checkpoint, const OvImage *image, const Filter *across,
                      const Filter *down, gboolean in_bytes)
{
    const int side = checkpoint->patch;
    const gboolean siglip = checkpoint->family == OV_SIGLIP;
    g_autofree float *rows = resize_rows(image, across, in_bytes);
    g_autofree float *line = g_new(float, (size_t)across->n);
    OvPatches *patches = g_new(OvPatches, 1);

    patches->cols = across->n / side;
    patches->rows = down->n / side;
    patches->values = ov_staging_new((size_t)across->n * (size_t)down->n * CHANNELS * sizeof(float));
    patches->covers[0] = (float)patches->cols / (float)checkpoint->grid;
    patches->covers[1] = (float)patches->rows / (float)checkpoint->grid;
    for (int y = 0; y < down->n; y++) {
        for (int channel = 0; channel < CHANNELS; channel++) {
            finish_line(line, rows, (size_t)across->n, down, y, channel, in_bytes, siglip ? HALF : MEAN,
                        siglip ? HALF : DEVIATION);
            for (int col = 0; col < patches->cols; col++) {
                const int to = ((y / side * patches->cols + col) * CHANNELS + channel) * side + y % side;

                memcpy(patches->values + (size_t)to * (size_t)side, line + (size_t)col * (size_t)side,
                       (size_t)side * sizeof *line);
            }
        }
    }
    return patches;
}

void ov_patches_free(OvPatches *patches)
{
    if (patches)
        ov_staging_free(patches->values);
    g_free(patches);
}

static Filter standard_filter(const OvCheckpoint *checkpoint, const OvImage *image, int size)
{
    const int n = checkpoint->grid * checkpoint->patch;

    if (checkpoint->family == OV_OWLV2)
        return blurred_linear(size, MAX(image->width, image->height), n);
    return bicubic(size, checkpoint->family == OV_CLIP ? n * size / MIN(image->width, image->height) : n, n);
}

OvPatches *ov_patches_standard(const OvCheckpoint *checkpoint, const OvImage *image)
{
    g_auto(Filter) across = standard_filter(checkpoint, image, image->width);
    g_auto(Filter) down = standard_filter(checkpoint, image, image->height);
    OvPatches *patches = cut(checkpoint, image, &across, &down, checkpoint->family != OV_OWLV2);

    if (checkpoint->family == OV_OWLV2) {
        patches->covers[0] = (float)image->width / (float)MAX(image->width, image->height);
        patches->covers[1] = (float)image->height / (float)MAX(image->width, image->height);
    }
    return patches;
}

OvPatches *ov_patches_stretched(const OvCheckpoint *checkpoint, const OvImage *image, int cols, int rows)
{
    g_auto(Filter) across = bicubic(image->width, cols * checkpoint->patch, cols * checkpoint->patch);
    g_auto(Filter) down = bicubic(image->height, rows * checkpoint->patch, rows * checkpoint->patch);

    return cut(checkpoint, image, &across, &down, TRUE);
}

OvPatches *ov_patches_within(const OvCheckpoint *checkpoint, const OvImage *image, int most)
{
    const double longer = MAX(image->width, image->height);
    int length = checkpoint->grid, cols, rows;

    do {
        cols = MAX((int)lround(length * image->width / longer), 1);
        rows = MAX((int)lround(length * image->height / longer), 1);
    } while (cols * rows > most && --length > 0);

    return ov_patches_stretched(checkpoint, image, cols, rows);
}

float *ov_stretch_bilinear(const OvImage *image, int side, const float mean[3], const float deviation[3])
{
    g_auto(Filter) across = antialiased(triangle, 1, image->width, side, side);
    g_auto(Filter) down = antialiased(triangle, 1, image->height, side, side);
    g_autofree float *rows = resize_rows(image, &across, TRUE);
    const size_t n = (size_t)side;
    float *pixels = g_new(float, n *CHANNELS *n);

    for (int line = 0; line < side * CHANNELS; line++)
        finish_line(pixels + (size_t)line * n, rows, n, &down, line / CHANNELS, line % CHANNELS, TRUE, mean,
                    deviation);
    return pixels;
}

#include "models/pretrained/regions.h"

#include "geom/vector.h"
#include "store/h5.h"

#include <math.h>
#include <string.h>

#define KIND "regions"
#define FORMAT_VERSION 1
#define ZERO_BYTE 128
#define LARGEST_STEPS 127
#define REGION_FLOATS (sizeof(OvRegion) / sizeof(float))
#define MAX_REGIONS (1 << 16)

OvRegions *ov_regions_new(int n, int width)
{
    OvRegions *regions = g_new(OvRegions, 1);

    *regions = (OvRegions){n, width, g_new0(OvRegion, (size_t)n), g_malloc_n((size_t)n, (size_t)width)};
    return regions;
}

void ov_regions_free(OvRegions *regions)
{
    if (!regions)
        return;
    g_free(regions->regions);
    g_free(regions->bytes);
    g_free(regions);
}

OvRegions *ov_regions_pick(const OvRegions *regions, const int32_t *indices, int n)
{
    const size_t width = (size_t)regions->width;
    OvRegions *picked = ov_regions_new(n, regions->width);

    for (size_t i = 0; i < (size_t)n; i++) {
        picked->regions[i] = regions->regions[indices[i]];
        memcpy(picked->bytes + i * width, regions->bytes + (size_t)indices[i] * width, width);
    }
    return picked;
}

OV_VECTORISED void ov_region_set_vector(OvRegions *regions, int index, const float *vector)
{
    const int width = regions->width;
    uint8_t *bytes = regions->bytes + (size_t)index * (size_t)width;
    float largest = FLT_MIN * LARGEST_STEPS;

#pragma omp simd reduction(max : largest)
    for (int i = 0; i < width; i++)
        largest = MAX(fabsf(vector[i]), largest);
    regions->regions[index].step = largest / LARGEST_STEPS;
    for (int i = 0; i < width; i++)
        bytes[i] = (uint8_t)(vector[i] * (LARGEST_STEPS / largest) + (ZERO_BYTE + 0.5F));
}

void ov_region_get_vector(float *vector, const OvRegions *regions, int index)
{
    const uint8_t *bytes = regions->bytes + (size_t)index * (size_t)regions->width;
    const float step = regions->regions[index].step;

    for (int i = 0; i < regions->width; i++)
        vector[i] = (float)(bytes[i] - ZERO_BYTE) * step;
}

gboolean ov_region_pixels(float box[4], const OvRegion *region, int width, int height)
{
    const float *shares = region->box;

    for (int i = 0; i < 4; i++)
        box[i] = CLAMP(shares[i], 0, 1) * (float)(i % 2 ? height : width);
    return shares[0] + shares[2] < 2 && shares[1] + shares[3] < 2 && box[0] < box[2] && box[1] < box[3];
}

/* Several regions at a time, so that each text vector is fetched once for all of them. */
enum { GROUP = 4 };

OV_VECTORISED static void dot_group(float sums[GROUP], const float *vectors, const float *text, size_t width)
{
    float a = 0, b = 0, c = 0, d = 0;

#pragma omp simd reduction(+ : a, b, c, d)
    for (size_t i = 0; i < width; i++) {
        a += vectors[i] * text[i];
        b += vectors[width + i] * text[i];
        c += vectors[2 * width + i] * text[i];
        d += vectors[3 * width + i] * text[i];
    }
    sums[0] = a;
    sums[1] = b;
    sums[2] = c;
    sums[3] = d;
}

float *ov_regions_logits(const OvRegions *regions, const float *texts, int classes)
{
    const size_t width = (size_t)regions->width;
    float *logits = g_new(float, (size_t)regions->n *(size_t)classes);
    g_autofree float *vectors = g_new0(float, GROUP *width);

    for (int first = 0; first < regions->n; first += GROUP) {
        const OvRegion *group = regions->regions + first;
        const int count = MIN(GROUP, regions->n - first);

        for (int i = 0; i < count; i++)
            ov_region_get_vector(vectors + (size_t)i * width, regions, first + i);
        for (size_t k = 0; k < (size_t)classes; k++) {
            float sums[GROUP];

            dot_group(sums, vectors, texts + k * width, width);
            for (int i = 0; i < count; i++)
                logits[(size_t)(first + i) * (size_t)classes + k] =
                    (sums[i] + group[i].shift) * group[i].scale;
        }
    }
    return logits;
}

gboolean ov_regions_write(const OvRegions *regions, const char *path, GError **error)
{
    g_autoptr(OvH5) file = ov_h5_create(path, KIND, FORMAT_VERSION, error);

    if (!file)
        return FALSE;
    ov_h5_write(file, "regions", OV_H5_F32, regions->regions, (size_t)regions->n, REGION_FLOATS);
    ov_h5_write(file, "bytes", OV_H5_U8, regions->bytes, (size_t)regions->n, (size_t)regions->width);
    return ov_h5_commit(file, error);
}

OvRegions *ov_regions_read(const char *path, int width, GError **error)
{
    g_autoptr(OvH5) file = ov_h5_open(path, KIND, FORMAT_VERSION, error);
    size_t n, floats;

    if (!file || !ov_h5_shape(&n, &floats, NULL, file, "regions", error))
        return NULL;
    if (n < 1 || n > MAX_REGIONS) {
        ov_fail(error, "%s: expected 1 to %d regions, found %zu", path, MAX_REGIONS, n);
        return NULL;
    }

    g_autoptr(OvRegions) regions = ov_regions_new((int)n, width);

    if (!ov_h5_read_rows(regions->regions, file, "regions", OV_H5_F32, 0, n, REGION_FLOATS, error) ||
        !ov_h5_read_rows(regions->bytes, file, "bytes", OV_H5_U8, 0, n, (size_t)width, error))
        return NULL;
    return g_steal_pointer(&regions);
}

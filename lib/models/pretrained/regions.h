/* What a pretrained model makes of an image before it hears any name, and scoring that against names. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Its logit for a unit text vector q is (vector . q + shift) * scale. */
typedef struct {
    float box[4]; /* x0, y0, x1, y1, as shares of the image's width and height; not clipped */
    float shift, scale;
    float step; /* of its vector's bytes */
} OvRegion;

typedef struct {
    int n, width;
    OvRegion *regions; /* (n) */
    uint8_t *bytes;    /* (n, width): a unit vector is (bytes - 128) * step */
} OvRegions;

OvRegions *ov_regions_new(int n, int width);
void ov_regions_free(OvRegions *regions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvRegions, ov_regions_free)

/* A copy of the n regions at `indices`. */
OvRegions *ov_regions_pick(const OvRegions *regions, const int32_t *indices, int n);

/* Rounds a unit vector to bytes, and back. */
void ov_region_set_vector(OvRegions *regions, int index, const float *vector);
void ov_region_get_vector(float *vector, const OvRegions *regions, int index);

/* Its box in an image of this size, clipped. FALSE if its centre is outside, which is in the padding. */
gboolean ov_region_pixels(float box[4], const OvRegion *region, int width, int height);

/* (regions->n, classes), from `texts` (classes, width). */
float *ov_regions_logits(const OvRegions *regions, const float *texts, int classes);

/* As an HDF5 file of the kind "regions". */
OV_CHECKED gboolean ov_regions_write(const OvRegions *regions, const char *path, GError **error);
OV_CHECKED OvRegions *ov_regions_read(const char *path, int width, GError **error);

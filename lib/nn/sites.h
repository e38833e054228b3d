/* Sets of occupied voxels, and the neighbour tables that convolutions run over. All of it is plain host
 * memory and needs no device, so loader threads build it. Axes are always given in the order x, y, z. */
#pragma once

#include "nn/device.h"

#include <glib.h>
#include <stdint.h>

enum {
    OV_CELL_LIMIT = 32000,  /* each coordinate of a cell lies within +-this */
    OV_SCENES_LIMIT = 32767 /* in one batch */
};

/* The occupied cells of a batch, sorted by scene, z, y, x. Site i is row i of a tensor. */
typedef struct {
    int32_t count, scenes;
    int32_t *offsets;   /* scenes + 1: scene s owns rows offsets[s] to offsets[s + 1] */
    int32_t (*cell)[3]; /* count */
    uint64_t *key;      /* count: scene and cell, packed so that they sort; then UINT64_MAX */
} OvSites;

/* Output cell o sees, at tap (tx, ty, tz), input cell o * stride - pad + t. Taps are numbered
 * (tz * kernel[1] + ty) * kernel[0] + tx, as in a PyTorch kernel over (z, y, x). */
typedef struct {
    int32_t kernel[3], stride[3], pad[3];
} OvWindow;

/* The same on each axis: (3, 1, 1) keeps the resolution; (2, 2, 0) and (3, 2, 1) halve it. */
OvWindow ov_window(int kernel, int stride, int pad);

/* The distinct cells among cell[0] to cell[offsets[scenes] - 1], which may repeat and come in any order
 * within a scene. If `row` is not NULL it receives the site of each. */
OvSites *ov_sites_new(const int32_t (*cell)[3], const int32_t *offsets, int scenes, int32_t *row);

/* The cells floor(cell / 2): the set shrinks, as in TR3D. */
OvSites *ov_sites_parents(const OvSites *fine);

/* Every output cell whose window holds a site: the set swells, as in spconv's regular convolution. With
 * `size`, only cells from 0 to size - 1 are kept. */
OvSites *ov_sites_reached(const OvSites *fine, OvWindow window, const int32_t *size);

/* Every input cell in the window of a site: what a site-creating transposed convolution writes. */
OvSites *ov_sites_children(const OvSites *coarse, OvWindow window);

/* For each cell of a grid of `size`, in the order scene, z, y, x, sets `row` to its row in `from`, or -1: the
 * index with which ov_gather() makes a tensor dense. */
void ov_sites_match_grid(int32_t *row, const OvSites *from, const int32_t size[3]);

void ov_sites_free(OvSites *sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvSites, ov_sites_free)

/* Which input row each output row meets at each tap, and the reverse. One table serves any number of layers
 * and all their passes. It keeps no pointer to the sites. */
typedef struct OvNeighbours OvNeighbours;

/* From `in` to `out`. Submanifold: (sites, sites, ov_window(3, 1, 1)). Strided: `out` is from
 * ov_sites_parents() or ov_sites_reached(). ov_conv_transposed() runs over the same table from `out` back to
 * `in`. */
OvNeighbours *ov_neighbours_new(const OvSites *in, const OvSites *out, OvWindow window);

/* The same between full grids with zero padding; the output's size goes to `out_size` unless that is NULL.
 * This costs nothing, as devices work the rows out. */
OvNeighbours *ov_neighbours_dense(int scenes, const int32_t in_size[3], OvWindow window, int32_t *out_size);

/* The number of (input, output) pairs: a convolution takes pairs x in x out multiply-adds. */
int64_t ov_neighbours_pairs(const OvNeighbours *neighbours);

void ov_neighbours_free(OvNeighbours *neighbours);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvNeighbours, ov_neighbours_free)

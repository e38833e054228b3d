#include "geom/voxel.h"

#include "geom/sets.h"

#include <string.h>

enum { SLOTS_PER_VOXEL = 4, LEAST_SLOT_BITS = 6 };

static size_t capacity(const OvVoxels *voxels)
{
    return ((size_t)1 << voxels->slot_bits) / SLOTS_PER_VOXEL;
}

/* The slot that holds the key, or the empty one where it belongs. */
static inline int32_t *find_slot(const OvVoxels *voxels, OvVoxelKey key)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const size_t mask = ((size_t)1 << voxels->slot_bits) - 1;
    size_t slot = (size_t)(key * golden_ratio >> (64 - voxels->slot_bits));

    while (voxels->slots[slot] != OV_NO_VOXEL && voxels->keys[voxels->slots[slot]] != key)
        slot = (slot + 1) & mask;
    return &voxels->slots[slot];
}

static void resize(OvVoxels *voxels, int slot_bits)
{
    const size_t slot_count = (size_t)1 << slot_bits;

    voxels->slot_bits = slot_bits;
    voxels->keys = g_renew(OvVoxelKey, voxels->keys, capacity(voxels));
    g_free(voxels->slots);
    voxels->slots = g_new(int32_t, slot_count);
    memset(voxels->slots, OV_NO_VOXEL, slot_count * sizeof *voxels->slots);
    for (size_t i = 0; i < voxels->count; i++)
        *find_slot(voxels, voxels->keys[i]) = (int32_t)i;
}

OvVoxels *ov_voxels_new(size_t expected)
{
    OvVoxels *voxels = g_new0(OvVoxels, 1);

    resize(voxels, MAX((int)g_bit_storage(expected * SLOTS_PER_VOXEL), LEAST_SLOT_BITS));
    return voxels;
}

void ov_voxels_free(OvVoxels *voxels)
{
    if (!voxels)
        return;
    g_free(voxels->keys);
    g_free(voxels->slots);
    g_free(voxels);
}

int32_t ov_voxels_add(OvVoxels *voxels, OvVoxelKey key)
{
    if (voxels->count == capacity(voxels))
        resize(voxels, voxels->slot_bits + 1);
    int32_t *slot = find_slot(voxels, key);

    if (*slot == OV_NO_VOXEL) {
        voxels->keys[voxels->count] = key;
        *slot = (int32_t)voxels->count++;
    }
    return *slot;
}

int32_t ov_voxels_find(const OvVoxels *voxels, OvVoxelKey key)
{
    return *find_slot(voxels, key);
}

size_t ov_thin_points(float *xyz, size_t count, float cell)
{
    g_autoptr(OvVoxels) voxels = ov_voxels_new(count / 4);

    for (size_t i = 0; i < count; i++) {
        const size_t kept = voxels->count;

        if ((size_t)ov_voxels_add(voxels, ov_voxel_key(xyz + 3 * i, 1 / cell)) == kept)
            memmove(xyz + 3 * kept, xyz + 3 * i, 3 * sizeof *xyz);
    }
    return voxels->count;
}

size_t ov_cluster_points(const float *xyz, size_t count, float cell, int32_t *cluster)
{
    g_autoptr(OvVoxels) voxels = ov_voxels_new(count / 2);

    for (size_t i = 0; i < count; i++)
        cluster[i] = ov_voxels_add(voxels, ov_voxel_key(xyz + 3 * i, 1 / cell));

    g_autofree int32_t *set = ov_sets_new(voxels->count);

    /* Touching is mutual, so the first 13 of a voxel's 26 neighbours are enough. */
    for (size_t v = 0; v < voxels->count; v++) {
#pragma GCC unroll 13
        for (int k = 0; k < 13; k++) {
            const int32_t other =
                *find_slot(voxels, ov_voxel_step(voxels->keys[v], k / 9 - 1, k / 3 % 3 - 1, k % 3 - 1));

            if (other != OV_NO_VOXEL)
                ov_sets_join(set, (int32_t)v, other);
        }
    }
    const size_t clusters = ov_sets_number(set, voxels->count);

    for (size_t i = 0; i < count; i++)
        cluster[i] = set[cluster[i]];
    return clusters;
}

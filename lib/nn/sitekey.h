/* A site's scene and cell in one number that sorts by scene, z, y, x. Moving a cell adds a constant to its
 * key. */
#pragma once

#include <stdint.h>

enum { OV_KEY_BITS = 16, OV_KEY_BIAS = 1 << (OV_KEY_BITS - 1), OV_KEY_MASK = (1 << OV_KEY_BITS) - 1 };

static inline uint64_t ov_key_step(int64_t x, int64_t y, int64_t z)
{
    return (uint64_t)x + ((uint64_t)y << OV_KEY_BITS) + ((uint64_t)z << 2 * OV_KEY_BITS);
}

static inline uint64_t ov_key(int scene, int64_t x, int64_t y, int64_t z)
{
    return ((uint64_t)scene << 3 * OV_KEY_BITS) +
           ov_key_step(x + OV_KEY_BIAS, y + OV_KEY_BIAS, z + OV_KEY_BIAS);
}

static inline int ov_key_scene(uint64_t key)
{
    return (int)(key >> 3 * OV_KEY_BITS);
}

static inline int32_t ov_key_coordinate(uint64_t key, int axis)
{
    return (int32_t)(key >> axis * OV_KEY_BITS & OV_KEY_MASK) - OV_KEY_BIAS;
}

/* Numbers as binary files hold them. */
#pragma once

#include <glib.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    OV_INT8,
    OV_UINT8,
    OV_INT16,
    OV_UINT16,
    OV_INT32,
    OV_UINT32,
    OV_FLOAT32,
    OV_FLOAT64,
    OV_INT64,
    OV_FLOAT16
} OvNumberType;

static inline size_t ov_number_size(OvNumberType type)
{
    return type == OV_FLOAT16 ? 2 : type >= OV_FLOAT64 ? 8 : type >= OV_INT32 ? 4 : type >= OV_INT16 ? 2 : 1;
}

/* Moving the fields into a float's leaves the exponent short by 112, for subnormals too. */
static inline float ov_float_from_half(uint16_t bits)
{
    uint32_t wide = (uint32_t)(bits & 0x8000) << 16 | (uint32_t)(bits & 0x7fff) << 13;
    float value;

    memcpy(&value, &wide, sizeof value);
    return (bits & 0x7c00) == 0x7c00 ? NAN : value * 0x1p112F;
}

/* `at` need not be aligned. */
static inline double ov_number_decode(const void *at, OvNumberType type, gboolean big_endian)
{
    union {
        uint64_t bits;
        float single;
        double wide;
    } value = {0};

    memcpy(&value, at, ov_number_size(type));
    if (big_endian)
        value.bits = GUINT64_SWAP_LE_BE(value.bits) >> (64 - 8 * ov_number_size(type));
    if (type >= OV_INT64)
        return type == OV_INT64 ? (double)(int64_t)value.bits : ov_float_from_half((uint16_t)value.bits);
    if (type >= OV_FLOAT32)
        return type == OV_FLOAT32 ? value.single : value.wide;
    if (type == OV_UINT8 || type == OV_UINT16 || type == OV_UINT32)
        return (double)value.bits;
    return type == OV_INT8    ? (int8_t)value.bits
           : type == OV_INT16 ? (int16_t)value.bits
                              : (int32_t)value.bits;
}

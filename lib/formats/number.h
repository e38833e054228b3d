/* Numbers as binary files hold them. */
#pragma once

#include <glib.h>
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
    OV_FLOAT64
} OvNumberType;

static inline size_t ov_number_size(OvNumberType type)
{
    return type == OV_FLOAT64 ? 8 : type >= OV_INT32 ? 4 : type >= OV_INT16 ? 2 : 1;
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
    if (type >= OV_FLOAT32)
        return type == OV_FLOAT32 ? value.single : value.wide;
    if (type == OV_UINT8 || type == OV_UINT16 || type == OV_UINT32)
        return (double)value.bits;
    return type == OV_INT8    ? (int8_t)value.bits
           : type == OV_INT16 ? (int16_t)value.bits
                              : (int32_t)value.bits;
}

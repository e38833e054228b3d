/* Reads the fields of MCAP records and CDR messages. Past the end it gives zeros, and stays failed. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} OvSpan;

typedef struct {
    OvSpan all;
    size_t at;
    gboolean aligned; /* as in CDR: a number starts at a multiple of its size */
    gboolean big_endian, failed;
} OvCursor;

static inline OvSpan ov_span_of(GBytes *bytes)
{
    return (OvSpan){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

static inline gboolean ov_span_starts(OvSpan span, const char *start, size_t size)
{
    return span.size >= size && memcmp(span.data, start, size) == 0;
}

static inline size_t ov_cursor_left(const OvCursor *cursor)
{
    return cursor->all.size - cursor->at;
}

static inline OvSpan ov_cursor_bytes(OvCursor *cursor, uint64_t size)
{
    if (cursor->failed || size > ov_cursor_left(cursor)) {
        cursor->failed = TRUE;
        return (OvSpan){(const uint8_t *)"", 0};
    }
    cursor->at += size;
    return (OvSpan){cursor->all.data + cursor->at - size, size};
}

static inline uint64_t ov_cursor_uint(OvCursor *cursor, size_t size)
{
    uint64_t value = 0;

    if (cursor->aligned)
        ov_cursor_bytes(cursor, -cursor->at % size);

    const OvSpan bytes = ov_cursor_bytes(cursor, size);

    for (size_t i = 0; i < bytes.size; i++)
        value |= (uint64_t)bytes.data[cursor->big_endian ? size - 1 - i : i] << 8 * i;
    return value;
}

static inline uint32_t ov_cursor_u32(OvCursor *cursor)
{
    return (uint32_t)ov_cursor_uint(cursor, sizeof(uint32_t));
}

static inline void ov_cursor_doubles(double *values, OvCursor *cursor, size_t n)
{
    for (size_t i = 0; i < n; i++)
        memcpy(&values[i], &(uint64_t){ov_cursor_uint(cursor, sizeof(double))}, sizeof(double));
}

/* Bytes after their count in 32 bits. */
static inline OvSpan ov_cursor_array(OvCursor *cursor)
{
    return ov_cursor_bytes(cursor, ov_cursor_u32(cursor));
}

enum { OV_ROS_NAME_BYTES = 256 };

typedef char OvRosName[OV_ROS_NAME_BYTES];

/* A string, with or without a final NUL. One that does not fit is a failure, and anything but printable ASCII
 * becomes '?'. */
static inline void ov_cursor_name(OvRosName name, OvCursor *cursor)
{
    const OvSpan text = ov_cursor_array(cursor);
    size_t n = 0;

    cursor->failed |= text.size >= OV_ROS_NAME_BYTES;
    for (; !cursor->failed && n < text.size && text.data[n]; n++)
        name[n] = g_ascii_isprint(text.data[n]) ? (char)text.data[n] : '?';
    name[n] = '\0';
}

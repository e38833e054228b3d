#include "stages/train/tensorboard.h"

#include <string.h>

/* Protobuf keys: the field's number times 8, plus its wire type. */
enum {
    EVENT_WALL_TIME = 1 << 3 | 1,
    EVENT_STEP = 2 << 3 | 0,
    EVENT_FILE_VERSION = 3 << 3 | 2,
    EVENT_SUMMARY = 5 << 3 | 2,
    SUMMARY_VALUE = 1 << 3 | 2,
    VALUE_TAG = 1 << 3 | 2,
    VALUE_SIMPLE = 2 << 3 | 5
};

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

/* CRC-32C, masked as TFRecord has it. */
static guint32 masked_crc(const void *bytes, size_t size)
{
    guint32 crc = G_MAXUINT32;

    for (size_t i = 0; i < size; i++) {
        crc ^= ((const guint8 *)bytes)[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78U : 0);
    }
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xa282ead8U;
}

static void add_varint(GByteArray *message, guint64 value)
{
    do {
        const guint8 byte = (guint8)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));

        g_byte_array_append(message, &byte, 1);
    } while (value >>= 7);
}

static void add_field(GByteArray *message, unsigned key, const void *bytes, size_t size)
{
    add_varint(message, key);
    if ((key & 7) == 2)
        add_varint(message, size);
    g_byte_array_append(message, bytes, (guint)size);
}

static void write_event(FILE *file, gint64 step, unsigned key, const void *bytes, size_t size)
{
    g_autoptr(GByteArray) event = g_byte_array_new();
    const double now = (double)g_get_real_time() / G_USEC_PER_SEC;

    add_field(event, EVENT_WALL_TIME, &now, sizeof now);
    add_varint(event, EVENT_STEP);
    add_varint(event, (guint64)step);
    add_field(event, key, bytes, size);

    const guint64 length = event->len;
    const guint32 length_crc = masked_crc(&length, sizeof length), crc = masked_crc(event->data, event->len);

    fwrite(&length, sizeof length, 1, file);
    fwrite(&length_crc, sizeof length_crc, 1, file);
    fwrite(event->data, 1, event->len, file);
    fwrite(&crc, sizeof crc, 1, file);
}

void ov_tensorboard_start(FILE *file)
{
    static const char version[] = "brain.Event:2";

    write_event(file, 0, EVENT_FILE_VERSION, version, strlen(version));
}

void ov_tensorboard_scalar(FILE *file, gint64 step, const char *tag, float value)
{
    g_autoptr(GByteArray) entry = g_byte_array_new();
    g_autoptr(GByteArray) summary = g_byte_array_new();

    add_field(entry, VALUE_TAG, tag, strlen(tag));
    add_field(entry, VALUE_SIMPLE, &value, sizeof value);
    add_field(summary, SUMMARY_VALUE, entry->data, entry->len);
    write_event(file, step, EVENT_SUMMARY, summary->data, summary->len);
}

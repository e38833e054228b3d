#include "formats/safetensors.h"

#include "base/overwrite.h"

#include "base/tree.h"
#include "formats/number.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_HEADER_BYTES (16 << 20)

struct OvSafetensors {
    GMappedFile *mapping;
    GHashTable *tensors;
};

static const struct {
    const char *name;
    size_t size;
} TYPES[] = {[OV_STORED_F32] = {"F32", 4}, [OV_STORED_F16] = {"F16", 2}, [OV_STORED_BF16] = {"BF16", 2}};

void ov_safetensors_free(OvSafetensors *file)
{
    if (!file)
        return;
    g_clear_pointer(&file->mapping, g_mapped_file_unref);
    g_hash_table_unref(file->tensors);
    g_free(file);
}

static gboolean read_shape(OvStoredTensor *tensor, const json_t *shape)
{
    tensor->rows = tensor->cols = 1;
    for (size_t i = 0; i < json_array_size(shape); i++) {
        json_int_t side = json_integer_value(json_array_get(shape, i));
        int *into = i == 0 && json_array_size(shape) > 1 ? &tensor->rows : &tensor->cols;

        if (side < 0 || __builtin_mul_overflow(*into, side, into))
            return FALSE;
    }
    return json_is_array(shape);
}

static gboolean add_tensor(OvSafetensors *file, const char *name, json_t *entry, const uint8_t *data,
                           size_t data_size, GError **error)
{
    OvStoredTensor tensor = {0};
    const char *type;
    json_t *shape;
    json_int_t begin, end;

    if (json_unpack(entry, "{ss so s[II]}", "dtype", &type, "shape", &shape, "data_offsets", &begin, &end) ||
        begin < 0 || end < begin || !read_shape(&tensor, shape))
        return ov_fail(error, "tensor %s: expected a type, a shape and two offsets", name);
    if ((size_t)end > data_size)
        return ov_fail(error, "truncated: tensor %s ends at byte %lld of the data, which has %zu", name, end,
                       data_size);
    while (!g_str_equal(type, TYPES[tensor.type].name))
        if (++tensor.type == G_N_ELEMENTS(TYPES))
            return TRUE;
    tensor.bytes = data + begin;
    tensor.size = (size_t)(end - begin);
    if (tensor.size != (size_t)tensor.rows * (size_t)tensor.cols * TYPES[tensor.type].size)
        return ov_fail(error, "tensor %s: its shape does not fit its %zu bytes", name, tensor.size);
    g_hash_table_insert(file->tensors, g_strdup(name), g_memdup2(&tensor, sizeof tensor));
    return TRUE;
}

static gboolean read_header(OvSafetensors *file, GError **error)
{
    const char *bytes = g_mapped_file_get_contents(file->mapping), *name;
    size_t size = g_mapped_file_get_length(file->mapping);
    uint64_t length;
    json_t *entry;

    if (size <= sizeof length)
        return ov_fail(error, "expected safetensors, found only %zu bytes", size);
    memcpy(&length, bytes, sizeof length);
    bytes += sizeof length;
    size -= sizeof length;

    g_autoptr(json_t) header =
        length <= MIN(size, MAX_HEADER_BYTES) ? json_loadb(bytes, length, 0, NULL) : NULL;

    if (!json_is_object(header))
        return ov_fail(error, "expected safetensors, found no whole header (a Git LFS pointer?)");
    json_object_foreach (header, name, entry)
        if (!g_str_equal(name, "__metadata__") &&
            !add_tensor(file, name, entry, (const uint8_t *)bytes + length, size - length, error))
            return FALSE;
    return TRUE;
}

OvSafetensors *ov_safetensors_open(const char *path, GError **error)
{
    g_autoptr(OvSafetensors) file = g_new0(OvSafetensors, 1);

    file->tensors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!ov_overwrite_check_input(path, error) || !(file->mapping = g_mapped_file_new(path, FALSE, error)))
        return NULL;
    if (!read_header(file, error)) {
        ov_fail_in(error, "%s", path);
        return NULL;
    }
    return g_steal_pointer(&file);
}

const OvStoredTensor *ov_safetensors_find(const OvSafetensors *file, const char *name)
{
    return g_hash_table_lookup(file->tensors, name);
}

static float from_bfloat16(uint16_t bits)
{
    uint32_t wide = (uint32_t)bits << 16;
    float value;

    memcpy(&value, &wide, sizeof value);
    return value;
}

void ov_stored_rows(float *values, const OvStoredTensor *tensor, int first, int rows)
{
    size_t count = (size_t)rows * (size_t)tensor->cols;
    const uint8_t *from = tensor->bytes + (size_t)first * (size_t)tensor->cols * TYPES[tensor->type].size;

    g_assert(first >= 0 && rows <= tensor->rows - first);
    if (tensor->type == OV_STORED_F32) {
        memcpy(values, from, count * sizeof *values);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        uint16_t bits;

        memcpy(&bits, from + 2 * i, sizeof bits);
        values[i] = tensor->type == OV_STORED_F16 ? ov_float_from_half(bits) : from_bfloat16(bits);
    }
}

void ov_stored_take(float *values, const OvStoredTensor *tensor)
{
    size_t into_page = (uintptr_t)tensor->bytes % (size_t)getpagesize();

    ov_stored_rows(values, tensor, 0, tensor->rows);
    madvise((void *)(tensor->bytes - into_page), tensor->size + into_page, MADV_DONTNEED);
}

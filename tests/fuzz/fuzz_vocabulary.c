/* Vocabularies, safetensors and the tokenizer. The first byte chooses the reader, and the rest is the file.
 */
#include "base/log.h"
#include "formats/safetensors.h"
#include "models/pretrained/tokenizer.h"
#include "store/vocab.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void read_vocabulary(const char *path)
{
    g_autoptr(OvVocab) vocab = ov_vocab_read_bare(path, NULL);

    for (int i = 0; vocab && i < vocab->n; i++)
        g_assert(ov_vocab_find(vocab, vocab->classes[i].name) == i);
}

static void read_safetensors(const char *path)
{
    g_autoptr(OvSafetensors) file = ov_safetensors_open(path, NULL);
    const OvStoredTensor *tensor = file ? ov_safetensors_find(file, "w") : NULL;
    g_autofree float *values = tensor && tensor->size ? g_new(float, tensor->size / 2) : NULL;

    if (values)
        ov_stored_take(values, tensor);
}

static void read_merges(const char *path, const char *text, size_t size)
{
    g_autoptr(OvTokenizer) tokenizer = ov_tokenizer_read(path, NULL);
    g_autofree char *name = g_utf8_make_valid(text, (gssize)MIN(size, OV_VOCAB_MAX_NAME_BYTES));
    g_autoptr(GArray) ids = tokenizer ? ov_tokenize(tokenizer, name) : NULL;

    for (guint i = 0; ids && i < ids->len; i++)
        g_assert(g_array_index(ids, int32_t, i) < ov_tokenizer_size(tokenizer));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    int file = memfd_create("fuzz", 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);

    g_assert(write(file, data + 1, size - 1) == (ssize_t)size - 1);
    ov_log_set_quiet(TRUE);
    if (data[0] % 3 == 0)
        read_vocabulary(path);
    else if (data[0] % 3 == 1)
        read_safetensors(path);
    else
        read_merges(path, (const char *)data + 1, size - 1);
    close(file);
    return 0;
}

#include "models/pretrained/text_cache.h"

#include "base/identity.h"
#include "base/log.h"
#include "models/pretrained/regions.h"
#include "models/pretrained/text.h"
#include "store/classes.h"
#include "store/h5.h"

#include <string.h>

#define KIND "texts"
#define FORMAT_VERSION 1
#define ZERO_BYTE 128 /* of a file whose vectors are bytes */

typedef struct {
    OvNames *prompts;
    float *vectors; /* (prompts, width), of any length */
    size_t width;
} Texts;

static void texts_clear(Texts *texts)
{
    g_clear_pointer(&texts->prompts, ov_names_free);
    g_clear_pointer(&texts->vectors, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Texts, texts_clear)

char *ov_texts_file_name(const OvCheckpoint *checkpoint)
{
    const OvTowerShape *shape = &checkpoint->text;

    return g_strdelimit(g_strdup_printf("texts-%s-heads%d-act%d-eps%g.h5", checkpoint->identity, shape->heads,
                                        shape->act, (double)shape->eps),
                        ":", '-');
}

static gboolean read_file(Texts *texts, const char *path, GError **error)
{
    g_autoptr(OvH5) file = ov_h5_open(path, KIND, FORMAT_VERSION, error);
    size_t rows, width;
    gboolean bytes;

    if (!file || !ov_h5_shape(&rows, &width, &bytes, file, "vectors", error) ||
        !(texts->prompts = ov_h5_read_names(file, "prompts", error)) ||
        !(texts->vectors = ov_h5_read(file, "vectors", OV_H5_F32, texts->prompts->n, texts->width, error)))
        return FALSE;
    for (size_t i = 0; bytes && i < rows * width; i++)
        texts->vectors[i] -= ZERO_BYTE;
    return TRUE;
}

/* A file that is absent or damaged holds nothing. */
static Texts texts_read(const char *path, int width)
{
    g_autoptr(GError) error = NULL;
    Texts texts = {.width = (size_t)width};

    if (path && g_file_test(path, G_FILE_TEST_EXISTS) && !read_file(&texts, path, &error)) {
        ov_note("computing text vectors again: %s", error->message);
        texts_clear(&texts);
    }
    if (!texts.prompts)
        texts.prompts = ov_names_new();
    return texts;
}

static gboolean texts_write(const char *path, const OvNames *prompts, OvH5Type type, const void *vectors,
                            size_t width, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);

    if (g_mkdir_with_parents(folder, 0777) != 0)
        return ov_fail_errno(error, folder);

    g_autoptr(OvH5) file = ov_h5_create(path, KIND, FORMAT_VERSION, error);

    if (!file)
        return FALSE;
    ov_h5_write_strings(file, "prompts", prompts->name, prompts->n);
    ov_h5_write(file, "vectors", type, vectors, prompts->n, width);
    return ov_h5_commit(file, error);
}

/* Gives vectors to the prompts from `first` on. */
static gboolean texts_encode(Texts *texts, size_t first, const OvCheckpoint *checkpoint, GError **error)
{
    g_autoptr(OvTextEncoder) encoder = ov_text_encoder_new(checkpoint, "cpu", OV_TEMPLATE_PLACE, error);

    texts->vectors = g_renew(float, texts->vectors, texts->prompts->n * texts->width);
    return encoder && ov_text_encode(texts->vectors + first * texts->width, encoder,
                                     texts->prompts->name + first, error);
}

static const float *texts_find(const Texts *texts, const char *prompt)
{
    const int row = ov_names_find(texts->prompts, prompt);

    return row < 0 ? NULL : texts->vectors + (size_t)row * texts->width;
}

float *ov_text_vectors(const OvCheckpoint *checkpoint, const char *template, char *const *names,
                       const char *cache, GError **error)
{
    const int width = checkpoint->joint_width, n = (int)g_strv_length((char **)names);
    g_autofree char *file = ov_texts_file_name(checkpoint), *shipped_path = ov_data_path(file);
    g_autofree char *cached_path = cache ? g_build_filename(cache, file, NULL) : NULL;
    g_auto(Texts) shipped = texts_read(shipped_path, width);
    g_auto(Texts) cached = texts_read(cached_path, width);
    g_auto(GStrv) prompts = g_new0(char *, (size_t)n + 1);
    const size_t known = cached.prompts->n;

    for (int i = 0; i < n; i++)
        if (!texts_find(&shipped, prompts[i] = ov_prompt(template, names[i])))
            ov_names_add(cached.prompts, prompts[i]);
    /* Of two runs that add at once, the later one's file stays: the other's words are computed again. */
    if (cached.prompts->n > known && (!texts_encode(&cached, known, checkpoint, error) ||
                                      (cache && !texts_write(cached_path, cached.prompts, OV_H5_F32,
                                                             cached.vectors, cached.width, error))))
        return NULL;

    g_autofree float *vectors = g_new(float, (size_t)n *cached.width);

    for (int i = 0; i < n; i++)
        memcpy(vectors + (size_t)i * cached.width,
               texts_find(texts_find(&shipped, prompts[i]) ? &shipped : &cached, prompts[i]),
               cached.width * sizeof *vectors);
    if (ov_unit_vectors(vectors, n, width))
        return g_steal_pointer(&vectors);
    ov_fail(error, "%s: a text vector has length 0; delete the file", cache ? cached_path : shipped_path);
    return NULL;
}

gboolean ov_texts_write_compact(const char *path, const OvCheckpoint *checkpoint, const char *template,
                                char *const *names, GError **error)
{
    g_auto(Texts) texts = texts_read(NULL, checkpoint->joint_width);

    for (; *names; names++) {
        g_autofree char *prompt = ov_prompt(template, *names);

        ov_names_add(texts.prompts, prompt);
    }
    if (!texts_encode(&texts, 0, checkpoint, error))
        return FALSE;

    g_autoptr(OvRegions) rounded = ov_regions_new((int)texts.prompts->n, checkpoint->joint_width);

    for (int i = 0; i < rounded->n; i++)
        ov_region_set_vector(rounded, i, texts.vectors + (size_t)i * texts.width);
    return texts_write(path, texts.prompts, OV_H5_U8, rounded->bytes, texts.width, error);
}

#include "models/pretrained/text_cache.h"

#include "base/identity.h"
#include "base/log.h"
#include "models/pretrained/text.h"
#include "store/classes.h"
#include "store/h5.h"

#include <math.h>
#include <string.h>

#define KIND "texts"
#define FORMAT_VERSION 1

typedef struct {
    OvNames *prompts;
    float *vectors; /* (prompts, width) */
    size_t width;
} Texts;

/* In a compact file a value is least + step * byte. Each column has its own, since a few are far larger. */
typedef struct {
    float least, step;
} Range;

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

    if (!file || !(texts->prompts = ov_h5_read_names(file, "prompts", error)) ||
        !(texts->vectors = ov_h5_read(file, "vectors", OV_H5_F32, texts->prompts->n, texts->width, error)))
        return FALSE;
    if (!ov_h5_has(file, "ranges"))
        return TRUE;

    g_autofree Range *ranges = ov_h5_read(file, "ranges", OV_H5_F32, texts->width, 2, error);

    for (size_t i = 0; ranges && i < texts->prompts->n * texts->width; i++)
        texts->vectors[i] =
            ranges[i % texts->width].least + ranges[i % texts->width].step * texts->vectors[i];
    return ranges != NULL;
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

static void write_bytes(OvH5 *file, const Texts *texts)
{
    const size_t size = texts->prompts->n * texts->width;
    g_autofree Range *ranges = g_new(Range, texts->width);
    g_autofree uint8_t *bytes = g_malloc(size);

    for (size_t column = 0; column < texts->width; column++) {
        float least = INFINITY, most = -INFINITY;

        for (size_t i = column; i < size; i += texts->width) {
            least = MIN(least, texts->vectors[i]);
            most = MAX(most, texts->vectors[i]);
        }
        ranges[column] = (Range){least, MAX((most - least) / UINT8_MAX, FLT_MIN)};
        for (size_t i = column; i < size; i += texts->width)
            bytes[i] = (uint8_t)lroundf((texts->vectors[i] - least) / ranges[column].step);
    }
    ov_h5_write(file, "vectors", OV_H5_U8, bytes, texts->prompts->n, texts->width);
    ov_h5_write(file, "ranges", OV_H5_F32, ranges, texts->width, 2);
}

static gboolean texts_write(const Texts *texts, const char *path, gboolean compact, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);

    if (g_mkdir_with_parents(folder, 0777) != 0)
        return ov_fail_errno(error, folder);

    g_autoptr(OvH5) file = ov_h5_create(path, KIND, FORMAT_VERSION, error);

    if (!file)
        return FALSE;
    ov_h5_write_strings(file, "prompts", texts->prompts->name, texts->prompts->n);
    if (compact)
        write_bytes(file, texts);
    else
        ov_h5_write(file, "vectors", OV_H5_F32, texts->vectors, texts->prompts->n, texts->width);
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
                                      (cache && !texts_write(&cached, cached_path, FALSE, error))))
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
    return texts_encode(&texts, 0, checkpoint, error) && texts_write(&texts, path, TRUE, error);
}

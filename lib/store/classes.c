#include "store/classes.h"

#include "store/h5.h"

#include <math.h>
#include <string.h>

#define KIND "classes"
#define FORMAT_VERSION 1
#define MAX_WIDTH 65536

static const struct {
    const char *names, *vectors, *of_class;
} DATASETS[OV_LEVELS] = {
    {"classes", "vectors", NULL},
    {"mid/names", "mid/vectors", "mid/of_class"},
    {"top/names", "top/vectors", "top/of_class"},
};

/* The columns of one string a class, where "" is unknown. A list has a line end after each item. */
enum { PROMPT, RESTS, TRUTH, ALIASES, TEXT_COLUMNS };
static const char *const TEXT_DATASETS[TEXT_COLUMNS] = {"prompt", "rests", "truth", "aliases"};

static char **name_at(OvClass *entry, OvLevel level)
{
    return level == OV_LEVEL_CLASS ? &entry->name : level == OV_LEVEL_MID ? &entry->mid : &entry->top;
}

gboolean ov_unit_vectors(float *vectors, int rows, int width)
{
    for (float *row = vectors; rows-- > 0; row += width) {
        double squares = 0;

        for (int i = 0; i < width; i++)
            squares += (double)row[i] * row[i];
        if (!isnormal(squares))
            return FALSE;
        /* A vector that already has unit length is left unchanged, bit for bit. */
        for (int i = 0; i < width && fabs(squares - 1) > 1e-6; i++)
            row[i] = (float)(row[i] / sqrt(squares));
    }
    return TRUE;
}

static void list_level(OvClasses *classes, OvLevel index)
{
    OvClassLevel *level = &classes->levels[index];
    g_autoptr(OvNames) keys = ov_names_new();

    level->names = g_new0(char *, (size_t)classes->vocab->n + 1);
    level->of_class = g_new(gint32, (size_t)classes->vocab->n);
    for (int i = 0; i < classes->vocab->n; i++) {
        const char *name = *name_at(&classes->vocab->classes[i], index);
        g_autofree char *key = ov_name_key(name);

        level->of_class[i] = ov_names_add(keys, key);
        if (level->of_class[i] == level->n)
            level->names[level->n++] = g_strdup(name);
    }
    level->vectors = g_new0(float, (size_t)level->n *(size_t)classes->width);
}

OvClasses *ov_classes_new(OvVocab *vocab, int width, const char *encoder, const char *prompt_template)
{
    OvClasses *classes = g_new0(OvClasses, 1);

    classes->vocab = vocab;
    classes->width = width;
    classes->encoder = g_strdup(encoder);
    classes->prompt_template = g_strdup(prompt_template);
    for (OvLevel level = 0; level < OV_LEVELS; level++)
        list_level(classes, level);
    return classes;
}

void ov_classes_free(OvClasses *classes)
{
    if (!classes)
        return;
    for (OvClassLevel *level = classes->levels; level < classes->levels + OV_LEVELS; level++) {
        g_strfreev(level->names);
        g_free(level->vectors);
        g_free(level->of_class);
    }
    ov_vocab_free(classes->vocab);
    g_free(classes->encoder);
    g_free(classes->encoder_name);
    g_free(classes->prompt_template);
    g_free(classes);
}

/* ---- Writing ---- */

static char *list_text(char **list)
{
    g_autofree char *joined = list ? g_strjoinv("\n", list) : NULL;

    return joined ? g_strconcat(joined, "\n", NULL) : g_strdup("");
}

static char *cell_text(const OvClass *entry, int column)
{
    if (column == PROMPT)
        return g_strdup(entry->prompt ? entry->prompt : "");
    if (column == RESTS)
        return g_strdup(ov_rests_name(entry->rests));
    return list_text(column == TRUTH ? entry->truth : entry->aliases);
}

static void write_facts(OvH5 *file, const OvVocab *vocab)
{
    size_t n = (size_t)vocab->n;
    g_autofree uint8_t *base = g_new(uint8_t, n);
    g_autofree float *sizes = g_new(float, 3 * n);

    for (size_t i = 0; i < n; i++) {
        base[i] = vocab->classes[i].base != 0;
        memcpy(sizes + 3 * i, vocab->classes[i].size, sizeof vocab->classes[i].size);
    }
    ov_h5_write(file, "base", OV_H5_U8, base, n, 0);
    ov_h5_write(file, "size", OV_H5_F32, sizes, n, 3);
    for (int column = 0; column < TEXT_COLUMNS; column++) {
        g_auto(GStrv) cells = g_new0(char *, n + 1);

        for (size_t i = 0; i < n; i++)
            cells[i] = cell_text(&vocab->classes[i], column);
        ov_h5_write_strings(file, TEXT_DATASETS[column], cells, n);
    }
}

gboolean ov_classes_write(const OvClasses *classes, const char *path, GError **error)
{
    g_autoptr(OvH5) file = ov_h5_create(path, KIND, FORMAT_VERSION, error);

    if (!file)
        return FALSE;
    ov_h5_set_text(file, "encoder", classes->encoder);
    if (classes->encoder_name)
        ov_h5_set_text(file, "encoder_name", classes->encoder_name);
    ov_h5_set_text(file, "prompt_template", classes->prompt_template);
    for (OvLevel i = 0; i < OV_LEVELS; i++) {
        const OvClassLevel *level = &classes->levels[i];

        ov_h5_write_strings(file, DATASETS[i].names, level->names, (size_t)level->n);
        ov_h5_write(file, DATASETS[i].vectors, OV_H5_F32, level->vectors, (size_t)level->n,
                    (size_t)classes->width);
        if (DATASETS[i].of_class)
            ov_h5_write(file, DATASETS[i].of_class, OV_H5_I32, level->of_class, (size_t)classes->vocab->n, 0);
    }
    write_facts(file, classes->vocab);
    return ov_h5_commit(file, error);
}

/* ---- Reading ---- */

static char **parse_list(char *text)
{
    return *text ? g_strsplit(g_strchomp(text), "\n", -1) : NULL;
}

static gboolean parse_cell(OvClass *entry, int column, char *text)
{
    if (!g_utf8_validate(text, -1, NULL))
        return FALSE;
    if (column == RESTS)
        return ov_rests_parse(&entry->rests, text);
    if (column == PROMPT)
        entry->prompt = *text ? g_strdup(text) : NULL;
    else
        *(column == TRUTH ? &entry->truth : &entry->aliases) = parse_list(text);
    return TRUE;
}

static gboolean read_text_column(OvVocab *vocab, OvH5 *file, int column, GError **error)
{
    const char *name = TEXT_DATASETS[column];

    if (!ov_h5_has(file, name))
        return TRUE;
    if (!ov_h5_check_rows(file, (const char *[]){name, NULL}, (size_t)vocab->n, error))
        return FALSE;

    g_auto(GStrv) cells = ov_h5_read_string_slice(file, name, 0, (size_t)vocab->n, error);

    for (int i = 0; cells && i < vocab->n; i++)
        if (!parse_cell(&vocab->classes[i], column, cells[i]))
            return ov_fail(error, "%s: /%s: row %d is not valid", ov_h5_path(file), name, i);
    return cells != NULL;
}

static gboolean read_facts(OvVocab *vocab, OvH5 *file, GError **error)
{
    size_t n = (size_t)vocab->n;
    g_autofree uint8_t *base = NULL;
    g_autofree float *sizes = NULL;

    if ((ov_h5_has(file, "base") && !(base = ov_h5_read(file, "base", OV_H5_U8, n, 0, error))) ||
        (ov_h5_has(file, "size") && !(sizes = ov_h5_read(file, "size", OV_H5_F32, n, 3, error))))
        return FALSE;
    for (size_t i = 0; i < n; i++) {
        vocab->classes[i].base = base && base[i];
        for (size_t axis = 0; sizes && sizes[3 * i] != 0 && axis < 3; axis++)
            if (!ov_class_side_is_valid(vocab->classes[i].size[axis] = sizes[3 * i + axis]))
                return ov_fail(error, "%s: /size: row %zu: expected metres, found %g", ov_h5_path(file), i,
                               (double)sizes[3 * i + axis]);
    }
    for (int column = 0; column < TEXT_COLUMNS; column++)
        if (!read_text_column(vocab, file, column, error))
            return FALSE;
    return ov_vocab_index(vocab, error) || ov_fail_in(error, "%s", ov_h5_path(file));
}

/* If the file lacks a level of the hierarchy, the level below is used in its place. */
static gboolean read_level(OvClasses *classes, OvH5 *file, OvLevel index, GError **error)
{
    OvClassLevel *level = &classes->levels[index];
    const char *path = ov_h5_path(file);
    OvLevel stored = index;

    while (stored > OV_LEVEL_CLASS && !ov_h5_has(file, DATASETS[stored].names))
        stored--;
    if (!(level->names = ov_h5_read_strings(file, DATASETS[stored].names, error)))
        return FALSE;
    level->n = (int)g_strv_length(level->names);
    level->vectors = ov_h5_read(file, DATASETS[stored].vectors, OV_H5_F32, (size_t)level->n,
                                (size_t)classes->width, error);
    if (!level->vectors)
        return FALSE;
    if (!ov_unit_vectors(level->vectors, level->n, classes->width))
        return ov_fail(error, "%s: /%s: found a vector of length 0", path, DATASETS[stored].vectors);
    if (index == OV_LEVEL_CLASS)
        classes->vocab = ov_vocab_new(level->n);

    size_t n = (size_t)classes->vocab->n;
    const char *of_class = DATASETS[stored].of_class;

    level->of_class = of_class ? ov_h5_read(file, of_class, OV_H5_I32, n, 0, error) : g_new(gint32, n + 1);
    for (size_t i = 0; level->of_class && i < n; i++) {
        gint32 row = of_class ? level->of_class[i] : (level->of_class[i] = (gint32)i);

        if (row < 0 || row >= level->n)
            return ov_fail(error, "%s: /%s: expected 0 to %d, found %d", path, of_class, level->n - 1, row);
        if (!ov_name_check(level->names[row], error))
            return ov_fail_in(error, "%s: /%s", path, DATASETS[stored].names);
        *name_at(&classes->vocab->classes[i], index) = g_strdup(level->names[row]);
    }
    return level->of_class != NULL;
}

static char *attribute_or(OvH5 *file, const char *name, const char *absent)
{
    char *text = ov_h5_get_text(file, name);

    return text ? text : g_strdup(absent);
}

OvClasses *ov_classes_read(const char *path, GError **error)
{
    g_autoptr(OvH5) file = ov_h5_open(path, KIND, FORMAT_VERSION, error);
    g_autoptr(OvClasses) classes = g_new0(OvClasses, 1);
    size_t rows, width;

    if (!file || !ov_h5_shape(&rows, &width, NULL, file, DATASETS[OV_LEVEL_CLASS].vectors, error))
        return NULL;
    if (rows < 1 || rows > OV_VOCAB_MAX_CLASSES || width < 1 || width > MAX_WIDTH) {
        ov_fail(error, "%s: /vectors: expected 1 to %d rows of 1 to %d, found %zu of %zu", path,
                OV_VOCAB_MAX_CLASSES, MAX_WIDTH, rows, width);
        return NULL;
    }
    classes->width = (int)width;
    classes->encoder = attribute_or(file, "encoder", "unnamed");
    classes->encoder_name = ov_h5_get_text(file, "encoder_name");
    classes->prompt_template = attribute_or(file, "prompt_template", "");
    for (OvLevel level = 0; level < OV_LEVELS; level++)
        if (!read_level(classes, file, level, error))
            return NULL;
    return read_facts(classes->vocab, file, error) ? g_steal_pointer(&classes) : NULL;
}

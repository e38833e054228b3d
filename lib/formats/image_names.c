#include "formats/image_names.h"

#include <string.h>

/* Both map to id - OV_IMAGE_UNKNOWN, so that an absent key reads as unknown. */
struct OvImageNames {
    GHashTable *whole, *tails;
    GStringChunk *paths; /* that the keys point into */
};

OvImageNames *ov_image_names_new(void)
{
    OvImageNames *names = g_new(OvImageNames, 1);

    names->whole = g_hash_table_new(g_str_hash, g_str_equal);
    names->tails = g_hash_table_new(g_str_hash, g_str_equal);
    names->paths = g_string_chunk_new(4096);
    return names;
}

void ov_image_names_free(OvImageNames *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->whole);
    g_hash_table_unref(names->tails);
    g_string_chunk_free(names->paths);
    g_free(names);
}

/* From the root, with single forward slashes and no extension. */
static char *normalise(const char *path)
{
    g_autofree char *forward = g_strconcat("/./", path, NULL);
    char *clean =
        g_canonicalize_filename(strchr(path, '\\') ? g_strdelimit(forward, "\\", '/') : forward, "/");
    char *dot = strrchr(clean, '.');

    if (dot && g_ascii_isalpha(dot[1]) && !strchr(dot, '/'))
        *dot = '\0';
    return clean;
}

static int look_up(GHashTable *table, const char *key)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(table, key)) + OV_IMAGE_UNKNOWN;
}

static void insert(GHashTable *table, const char *key, int id)
{
    int known = look_up(table, key);

    g_hash_table_insert(table, (char *)key,
                        GINT_TO_POINTER((known == OV_IMAGE_UNKNOWN || known == id ? id : OV_IMAGE_AMBIGUOUS) -
                                        OV_IMAGE_UNKNOWN));
}

void ov_image_names_add(OvImageNames *names, const char *path, int id)
{
    g_autofree char *copy = normalise(path);
    const char *clean = g_string_chunk_insert(names->paths, copy);

    insert(names->whole, clean, id);
    for (const char *tail = clean; (tail = strchr(tail + 1, '/'));)
        insert(names->tails, tail, id);
}

void ov_image_names_add_frame(OvImageNames *names, const OvProtocol *protocol, const OvScene *scene,
                              const OvFrame *frame, int id)
{
    /* Tools that write all their files into one folder need names that differ without folders. */
    g_autofree char *nested = g_str_equal(protocol->unit, "frame")
                                  ? g_strconcat(scene->name, ".jpg", NULL)
                                  : g_strconcat(scene->name, "/", frame->name, ".jpg", NULL);
    g_autofree char *flat = g_strdelimit(g_strdup(nested), "/", '_');

    ov_image_names_add(names, frame->path, id);
    ov_image_names_add(names, nested, id);
    ov_image_names_add(names, flat, id);
}

int ov_image_names_find(const OvImageNames *names, const char *path)
{
    g_autofree char *clean = normalise(path);
    int id = look_up(names->whole, clean);

    if (id == OV_IMAGE_UNKNOWN)
        id = look_up(names->tails, clean);
    for (const char *tail = clean; id == OV_IMAGE_UNKNOWN && (tail = strchr(tail + 1, '/'));)
        id = look_up(names->whole, tail);
    return id;
}

#include "base/input.h"
#include "base/log.h"
#include "base/output.h"
#include "base/path.h"
#include "formats/files.h"
#include "formats/ros/storage.h"

#include <glib/gstdio.h>

#define PACKED ".zstd"

static const char *const ENDINGS[] = {".mcap", ".db3", ".mcap" PACKED, ".db3" PACKED, NULL};

/* ---- A bag's files ---- */

static gboolean has_bag_ending(const char *path)
{
    for (const char *const *ending = ENDINGS; *ending; ending++)
        if (ov_path_has_ending(path, *ending))
            return TRUE;
    return FALSE;
}

/* Whether they are NAME_0.mcap, NAME_1.mcap and so on, as a recorder calls them. */
static gboolean are_parts(char *const *names)
{
    const char *first = names[0] ? g_strrstr(names[0], "_0.") : NULL;
    const size_t stem = first ? (size_t)(first - names[0]) + 1 : 0;

    for (size_t i = 1; first && names[i]; i++)
        if (strncmp(names[i], names[0], stem) != 0 || !g_ascii_isdigit(names[i][stem]))
            return FALSE;
    return first != NULL;
}

/* A killed recorder leaves no metadata.yaml, and nothing in it is needed. */
gboolean ov_is_bag(const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return has_bag_ending(path);

    g_auto(GStrv) names = ov_list_folder(path, ENDINGS, NULL);

    return names && names[0] && (ov_is_file(path, "metadata.yaml") || are_parts(names));
}

GStrv ov_bag_files(const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return g_strdupv((char *[]){(char *)path, NULL});

    g_auto(GStrv) names = ov_list_folder(path, ENDINGS, error);
    GStrv paths = names ? g_new0(char *, g_strv_length(names) + 1) : NULL;

    for (size_t i = 0, n = 0; names && names[i]; i++) {
        g_autofree char *unpacked = ov_path_stem(names[i]);

        /* Playing a compressed bag leaves the unpacked file beside it. */
        if (!ov_path_has_ending(names[i], PACKED) || !ov_is_file(path, unpacked))
            paths[n++] = g_build_filename(path, names[i], NULL);
    }
    return paths;
}

/* ---- Reading ---- */

typedef struct {
    const char *path;
    OvOutput *unpacked; /* a temporary copy, where the whole file is compressed; or NULL */
    const OvBagStorage *storage;
} Part;

struct OvBag {
    GStrv paths;
    Part *parts;
    GMutex lock;
    const Part *current; /* one is open at a time, as there may be thousands */
    void *file;
};

static void close_current(OvBag *bag)
{
    if (bag->file)
        bag->current->storage->close(g_steal_pointer(&bag->file));
}

void ov_bag_free(OvBag *bag)
{
    close_current(bag);
    for (size_t i = 0; bag->paths[i]; i++)
        g_clear_pointer(&bag->parts[i].unpacked, ov_output_free);
    g_strfreev(bag->paths);
    g_free(bag->parts);
    g_mutex_clear(&bag->lock);
    g_free(bag);
}

static gboolean open_part(OvBag *bag, const Part *part, GError **error)
{
    if (bag->file && bag->current == part)
        return TRUE;
    close_current(bag);
    bag->current = part;
    bag->file = part->storage->open(part->unpacked ? ov_output_temporary(part->unpacked) : part->path, error);
    return bag->file != NULL;
}

static gboolean unpack_part(Part *part, gboolean *whole, GError **error)
{
    g_autoptr(FILE) packed = ov_input_open(part->path, error);

    return packed && (part->unpacked = ov_output_open("-", error)) &&
           (ov_unpack_file(ov_output_stream(part->unpacked), packed, whole) ||
            ov_fail_errno(error, "unpacking it into TMPDIR"));
}

/* rosbag2 can compress each message by itself. No CDR starts as zstd does. */
static gboolean is_packed(OvSpan message)
{
    return ov_span_starts(message, OV_ZSTD_MAGIC, strlen(OV_ZSTD_MAGIC));
}

typedef struct {
    const OvBagVisitor *visitor;
    uint32_t file;
} Relay;

static int relay_topic(void *context, const char *name, const char *type, const char *serialization)
{
    const OvBagVisitor *visitor = ((const Relay *)context)->visitor;

    return visitor->topic(visitor->context, name, type, serialization);
}

static gboolean relay_message(void *context, int topic, int64_t log_ns, OvBagPlace place, OvSpan bytes,
                              GError **error)
{
    const Relay *relay = context;
    g_autoptr(GBytes) plain = NULL;

    if (is_packed(bytes) && !(plain = ov_unpack("zstd", bytes, &(gboolean){TRUE}, error)))
        return FALSE;
    place.file = relay->file;
    return relay->visitor->message(relay->visitor->context, topic, log_ns, place,
                                   plain ? ov_span_of(plain) : bytes, error);
}

static gboolean read_part(OvBag *bag, uint32_t index, const OvBagVisitor *visitor, GError **error)
{
    Part *part = &bag->parts[index];
    const char *path = bag->paths[index];
    const OvBagVisitor relay = {relay_topic, relay_message, &(Relay){visitor, index}};
    const gboolean is_mcap = ov_path_has_ending(path, ".mcap") || ov_path_has_ending(path, ".mcap" PACKED);
    gboolean whole = TRUE, cut = FALSE;
    GStatBuf status;

    *part = (Part){path, NULL, is_mcap ? &ov_storage_mcap : &ov_storage_sqlite};
    if (g_stat(path, &status) == 0 && status.st_size == 0)
        cut = TRUE;
    else if ((ov_path_has_ending(path, PACKED) && !unpack_part(part, &whole, error)) ||
             !open_part(bag, part, error) || !part->storage->visit(bag->file, &relay, &cut, error))
        return ov_fail_in(error, "%s", path);
    if (cut || !whole)
        ov_note("%s is cut short, as by a killed recorder; taking the messages before the cut", path);
    return TRUE;
}

OvBag *ov_bag_read(const char *path, const OvBagVisitor *visitor, GError **error)
{
    GStrv paths = ov_bag_files(path, error);

    if (!paths)
        return NULL;

    g_autoptr(OvBag) bag = g_new(OvBag, 1);

    *bag = (OvBag){paths, .parts = g_new0(Part, g_strv_length(paths))};
    g_mutex_init(&bag->lock);
    for (uint32_t i = 0; paths[i]; i++)
        if (!read_part(bag, i, visitor, error))
            return NULL;
    return g_steal_pointer(&bag);
}

GBytes *ov_bag_fetch(OvBag *bag, OvBagPlace place, GError **error)
{
    const Part *part = &bag->parts[place.file];

    g_mutex_lock(&bag->lock);

    g_autoptr(GBytes) bytes =
        open_part(bag, part, error) ? part->storage->fetch(bag->file, place, error) : NULL;

    g_mutex_unlock(&bag->lock);
    if (bytes && is_packed(ov_span_of(bytes)))
        return ov_unpack("zstd", ov_span_of(bytes), &(gboolean){TRUE}, error);
    return g_steal_pointer(&bytes);
}

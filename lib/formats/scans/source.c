#include "formats/scans/source.h"

#include "base/text.h"
#include "base/tool.h"
#include "formats/files.h"

#include <string.h>

enum { SCANNET, SUNRGBD, CUSTOM, SYNTHETIC, ANY };

static const char *const DATASETS[] = {"scannet", "sunrgbd", "custom", "synthetic", NULL};
static const char *const EXPECTED[] = {
    [SCANNET] = "ScanNet's scans/sceneSSSS_NN folders",
    [SUNRGBD] = "SUN RGB-D's frame folders, each with image/, depth/ and intrinsics.txt",
    [CUSTOM] = "a capture (a folder with depth images) or a PLY file",
    [SYNTHETIC] = "a folder written by scene-synth",
    [ANY] = "ScanNet's scans, SUN RGB-D's frames, a capture (a folder with depth images) or a PLY file"};

void ov_source_free(OvSource *source)
{
    if (!source)
        return;
    if (source->layout)
        source->layout->free_state(source->state);
    g_clear_pointer(&source->nyu_classes, ov_names_free);
    ov_names_free(source->scans);
    g_free(source->split_file);
    g_free(source->root);
    g_free(source);
}

static gboolean is_sunrgbd_download(const char *root)
{
    g_autofree char *absolute = g_canonicalize_filename(root, NULL);

    return ov_is_folder(root, "SUNRGBD") || g_str_has_suffix(absolute, "/SUNRGBD");
}

/* People's own scans may be in a dataset's layout too. */
static gboolean find_layout(OvSource *source, int dataset, GError **error)
{
    if (dataset != SUNRGBD && !ov_scannet_find(source, error))
        return FALSE;
    if (source->layout || dataset == SCANNET || dataset == SYNTHETIC)
        return TRUE;
    if (dataset != SUNRGBD && !is_sunrgbd_download(source->root) && !ov_captures_find(source, error))
        return FALSE;
    return source->layout || ov_sunrgbd_find(source, error);
}

OvSource *ov_source_open(const char *path, const OvSourceOptions *options, GError **error)
{
    g_autoptr(OvSource) source = g_new0(OvSource, 1);
    int dataset = ANY;

    *source = (OvSource){.root = g_strdup(path), .options = *options, .scans = ov_names_new()};
    if (options->dataset && !ov_option_choice(&dataset, "--dataset", options->dataset, DATASETS, error))
        return NULL;
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        ov_fail_errno(error, path);
        return NULL;
    }
    g_strlcpy(source->protocol.coordinates, "world", OV_PROTOCOL_WORD);
    g_strlcpy(source->protocol.unit, options->by_frames ? "frame" : "room", OV_PROTOCOL_WORD);
    if (!find_layout(source, dataset, error))
        return NULL;
    if (!source->layout) {
        ov_fail(error, "%s: found no scans; expected %s", path, EXPECTED[dataset]);
        return NULL;
    }
    if (dataset == CUSTOM && !g_str_equal(source->protocol.dataset, DATASETS[SYNTHETIC]))
        g_strlcpy(source->protocol.dataset, DATASETS[CUSTOM], OV_PROTOCOL_WORD);
    return g_steal_pointer(&source);
}

/* ---- Splits ---- */

GStrv ov_read_name_list(const char *path, GError **error)
{
    g_auto(GStrv) lines = ov_text_lines(path, error);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();

    if (!lines)
        return NULL;
    for (size_t i = 0; lines[i]; i++) {
        g_auto(GStrv) fields = g_strsplit_set(lines[i], ",;\t|\"", -1);

        for (size_t k = 0; lines[i][0] != '#' && fields[k]; k++)
            if (*g_strstrip(fields[k]))
                g_strv_builder_add(names, fields[k]);
    }
    return g_strv_builder_end(names);
}

/* A name without what differs between people's spellings of it: letter case and the kind and number of
 * slashes. */
static char *plain_name(const char *name)
{
    g_autofree char *lower = g_strdelimit(g_ascii_strdown(name, -1), "\\", '/');
    char *plain = g_canonicalize_filename(g_strstrip(g_strdelimit(lower, "'", ' ')), "/");

    return memmove(plain, plain + strspn(plain, "/"), strlen(plain + strspn(plain, "/")) + 1);
}

typedef struct {
    const OvNames *scans;
    GHashTable *by_plain_name; /* to the scan's own name */
    OvNames *chosen;
} Selection;

/* The entry may be a scan's name, or a path that ends in one. */
static gboolean choose_scan(Selection *selection, const char *entry)
{
    const char *name = ov_names_find(selection->scans, entry) >= 0 ? entry : NULL;
    g_autofree char *plain = name ? NULL : plain_name(entry);

    for (const char *tail = plain; tail && !name; tail = strchr(tail, '/')) {
        tail += *tail == '/';
        name = g_hash_table_lookup(selection->by_plain_name, tail);
    }
    if (name)
        ov_names_add(selection->chosen, name);
    return name != NULL;
}

/* Names may hold spaces, so spaces separate them only where the whole is no name. */
static void choose_listed(Selection *selection, char *const *entries, OvNames *absent)
{
    for (; *entries; entries++) {
        if (choose_scan(selection, *entries))
            continue;

        g_auto(GStrv) words = g_strsplit(*entries, " ", -1);
        gboolean found = FALSE;

        for (size_t i = 0; words[i] && words[1]; i++)
            found |= choose_scan(selection, words[i]);
        if (!found)
            ov_names_add(absent, *entries);
    }
}

/* ARKitScenes is split by folder. */
static GStrv scans_in_folder(const OvSource *source, const char *folder)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();

    for (size_t i = 0; i < source->scans->n; i++)
        if (strstr(source->scans->name[i], folder))
            g_strv_builder_add(names, source->scans->name[i]);
    return g_strv_builder_end(names);
}

static GStrv list_split(OvSource *source, const char *split, GError **error)
{
    if (g_str_equal(split, "all"))
        return g_strdupv(source->scans->name);
    if (!g_strv_contains((const char *const[]){"train", "val", "test", NULL}, split))
        return ov_read_name_list(source->split_file = g_strdup(split), error);
    if (!g_str_equal(source->protocol.dataset, DATASETS[CUSTOM]))
        return source->layout->split(source, split, error);

    g_autofree char *list = g_strdup_printf("%s/%s.txt", source->root, split);

    if (g_file_test(list, G_FILE_TEST_EXISTS))
        return ov_read_name_list(source->split_file = g_steal_pointer(&list), error);
    g_auto(GStrv) in_folder =
        scans_in_folder(source, g_str_equal(split, "train") ? "Training/" : "Validation/");

    if (*in_folder)
        return g_steal_pointer(&in_folder);
    if (g_str_equal(split, "train"))
        return g_strdupv(source->scans->name);
    ov_fail(error, "%s: own captures have no %s split; list its scans in %s", source->root, split, list);
    return NULL;
}

GArray *ov_source_select(OvSource *source, const char *split, OvNames *absent, GError **error)
{
    g_auto(GStrv) entries = list_split(source, split, error);
    g_autoptr(GHashTable) by_plain_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(OvNames) chosen = ov_names_new();

    if (!entries)
        return NULL;
    for (size_t i = 0; i < source->scans->n; i++)
        g_hash_table_insert(by_plain_name, plain_name(source->scans->name[i]), source->scans->name[i]);
    choose_listed(&(Selection){source->scans, by_plain_name, chosen}, entries, absent);
    if (!chosen->n) {
        ov_fail(error,
                "%s: none of the %zu scans listed by the split %s is there; its scans have names like %s",
                source->root, absent->n, split, source->scans->name[0]);
        return NULL;
    }

    GArray *positions = g_array_new(FALSE, FALSE, sizeof(size_t));

    for (size_t i = 0; i < source->scans->n; i++)
        if (ov_names_find(chosen, source->scans->name[i]) >= 0)
            g_array_append_val(positions, i);
    return positions;
}

/* ---- Inputs ---- */

void ov_inputs_take(OvNames *files, char *path)
{
    if (path && ov_names_find(files, path) < 0 && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        ov_names_add(files, path);
    g_free(path);
}

gboolean ov_inputs_add_folder(OvNames *files, const char *folder, const char *const *endings, GError **error)
{
    g_auto(GStrv) names = ov_list_folder(folder, endings, error);

    for (size_t i = 0; names && names[i]; i++) {
        g_autofree char *path = g_build_filename(folder, names[i], NULL);

        ov_names_add(files, path);
    }
    return names != NULL;
}

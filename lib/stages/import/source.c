#include "stages/import/source.h"

#include "base/csv.h"
#include "base/text.h"
#include "formats/files.h"

#include <string.h>

enum { SCANNET, SUNRGBD, CUSTOM, SYNTHETIC, ANY };

static const char *const DATASETS[] = {"scannet", "sunrgbd", "custom", "synthetic", NULL};
static const char *const EXPECTED[] = {
    [SCANNET] = "ScanNet's scans/sceneSSSS_NN folders",
    [SUNRGBD] = "SUN RGB-D's frame folders, each with image/, depth/ and intrinsics.txt",
    [CUSTOM] = "a capture (a folder with depth images, or a ROS 2 bag) or a point cloud (PLY, PCD or NPY)",
    [SYNTHETIC] = "a folder written by scene-synth",
    [ANY] = ("ScanNet's scans, SUN RGB-D's frames, a capture (a folder with depth images, or a ROS 2 bag) or "
             "a point cloud")};

void ov_source_free(OvSource *source)
{
    if (!source)
        return;
    if (source->layout)
        source->layout->free_state(source->state);
    g_clear_pointer(&source->label_table, ov_label_table_free);
    ov_names_free(source->scans);
    g_free(source->chosen);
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

/* Datasets have their own conventions. Only captures call themselves custom. */
static gboolean check_no_settings(const OvSource *source, GError **error)
{
    g_autofree char *path =
        source->options.capture
            ? g_strdup(source->options.capture)
            : ov_find_path(source->root, (const char *const[]){"capture.yaml", "capture.yml", NULL});

    return !path || g_str_equal(source->protocol.dataset, DATASETS[CUSTOM]) ||
           ov_fail(
               error,
               "%s: cannot be used, since %s holds scans of the dataset %s, which has its own conventions",
               path, source->root, source->protocol.dataset);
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
    if (!check_no_settings(source, error))
        return NULL;
    if (dataset == CUSTOM && !g_str_equal(source->protocol.dataset, DATASETS[SYNTHETIC]))
        g_strlcpy(source->protocol.dataset, DATASETS[CUSTOM], OV_PROTOCOL_WORD);
    return g_steal_pointer(&source);
}

/* ---- Splits ---- */

/* The line, or its one field as a spreadsheet quotes it, if that is a known name. */
static const char *known_name(const OvNames *known, const char *line)
{
    g_autofree char *copy = g_strdup(line);
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    int found = ov_names_find(known, line);

    if (found < 0 && ov_csv_record(fields, &(OvCsv){.next = copy, .separator = ','}) && fields->len == 1)
        found = ov_names_find(known, ov_csv_text(fields->pdata[0]));
    return found < 0 ? NULL : known->name[found];
}

GStrv ov_read_name_list(const char *path, const OvNames *known, GError **error)
{
    g_auto(GStrv) lines = ov_text_lines(path, error);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();

    if (!lines)
        return NULL;
    for (size_t i = 0; lines[i]; i++) {
        const char *whole = known ? known_name(known, lines[i]) : NULL;

        if (whole) {
            g_strv_builder_add(names, whole);
            continue;
        }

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
    GHashTable *by_plain_name; /* to the scan's own name; filled when an entry first needs it */
    gboolean *listed;          /* (scans->n) */
} Selection;

/* The entry may be another spelling of a scan's name, or a path that ends in one. */
static int find_loosely(Selection *selection, const char *entry)
{
    const OvNames *scans = selection->scans;
    g_autofree char *plain = plain_name(entry);
    const char *name = NULL;

    if (!g_hash_table_size(selection->by_plain_name))
        for (size_t i = 0; i < scans->n; i++)
            g_hash_table_insert(selection->by_plain_name, plain_name(scans->name[i]), scans->name[i]);
    for (const char *tail = plain; tail && !name; tail = strchr(tail, '/')) {
        tail += *tail == '/';
        name = g_hash_table_lookup(selection->by_plain_name, tail);
    }
    return name ? ov_names_find(scans, name) : -1;
}

static gboolean choose_scan(Selection *selection, const char *entry)
{
    int scan = ov_names_find(selection->scans, entry);

    if (scan < 0 && (scan = find_loosely(selection, entry)) < 0)
        return FALSE;
    selection->listed[scan] = TRUE;
    return TRUE;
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
        return ov_read_name_list(source->split_file = g_strdup(split), source->scans, error);
    if (!g_str_equal(source->protocol.dataset, DATASETS[CUSTOM]))
        return source->layout->split(source, split, error);

    g_autofree char *list = g_strdup_printf("%s/%s.txt", source->root, split);

    if (g_file_test(list, G_FILE_TEST_EXISTS))
        return ov_read_name_list(source->split_file = g_steal_pointer(&list), source->scans, error);
    g_auto(GStrv) in_folder =
        scans_in_folder(source, g_str_equal(split, "train") ? "Training/" : "Validation/");

    if (*in_folder)
        return g_steal_pointer(&in_folder);
    if (g_str_equal(split, "train"))
        return g_strdupv(source->scans->name);
    ov_fail(error, "%s: own captures have no %s split; list its scans in %s", source->root, split, list);
    return NULL;
}

gboolean ov_source_choose(OvSource *source, const char *split, OvShard shard, OvNames *absent, GError **error)
{
    g_auto(GStrv) entries = list_split(source, split, error);
    g_autoptr(GHashTable) by_plain_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree gboolean *listed = g_new0(gboolean, source->scans->n);
    size_t n = 0, first, end;

    if (!entries)
        return FALSE;
    choose_listed(&(Selection){source->scans, by_plain_name, listed}, entries, absent);
    source->chosen = g_new(size_t, source->scans->n);
    for (size_t i = 0; i < source->scans->n; i++)
        if (listed[i])
            source->chosen[n++] = i;
    if (!n)
        return ov_fail(
            error, "%s: none of the %zu scans listed by the split %s is there; its scans have names like %s",
            source->root, absent->n, split, source->scans->name[0]);
    ov_shard_range(&first, &end, shard, n);
    source->n_chosen = end - first;
    memmove(source->chosen, source->chosen + first, source->n_chosen * sizeof *source->chosen);
    return TRUE;
}

/* ScanNet's download: a folder for each scan, any of whose files may be absent. */
#include "formats/calibration.h"
#include "formats/files.h"
#include "formats/ply.h"
#include "formats/scannet/parts.h"
#include "stages/import/source.h"

#include <math.h>

enum { SENS, MESH, SEGMENTS, OBJECTS, INFO, N_PARTS };

static const char *const ENDINGS[N_PARTS] = {".sens", "_vh_clean_2.ply", "_vh_clean_2.0.010000.segs.json",
                                             ".aggregation.json", ".txt"};
/* Below the root. One scan may have parts in several: its mesh in scans/, its images elsewhere. */
static const char *const PARENTS[] = {"scans", "scans_test", "scannet_frames_25k", "tasks/scannet_frames_25k",
                                      ""};
static const char *const TABLE_FOLDERS[] = {"", "Tasks/Benchmark", "meta_data", "tasks", ".."};
static const char LABEL_TABLE[] = "scannetv2-labels.combined.tsv";

typedef struct {
    char *root; /* above the scan, where the source is a single one */
} ScanNet;

static void free_scannet(void *state)
{
    g_free(((ScanNet *)state)->root);
    g_free(state);
}

static const char *root_of(const OvSource *source)
{
    return ((const ScanNet *)source->state)->root;
}

static char *find_table(const OvSource *source, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TABLE_FOLDERS); i++) {
        g_autofree char *path = g_build_filename(root_of(source), TABLE_FOLDERS[i], name, NULL);

        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&path);
    }
    return NULL;
}

/* Only single frames need it. */
static char *find_label_table(const OvSource *source)
{
    if (!source->options.by_frames)
        return NULL;
    return source->options.labels ? g_strdup(source->options.labels) : find_table(source, LABEL_TABLE);
}

static char *find_part(const OvSource *source, const char *id, int part)
{
    g_autofree char *name = g_strconcat(id, ENDINGS[part], NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(PARENTS); i++) {
        g_autofree char *path = g_build_filename(root_of(source), PARENTS[i], id, name, NULL);

        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static gboolean has_exported(const char *folder)
{
    return ov_is_folder(folder, "color") || ov_is_folder(folder, "depth") || ov_is_file(folder, "_info.txt");
}

/* People often export only the colour, for a 2D detector. */
static gboolean is_whole_export(const char *folder)
{
    return ov_is_folder(folder, "color") && ov_is_folder(folder, "depth") && ov_is_folder(folder, "pose");
}

/* The folder, below the root, that has the scan's frames; NULL if none has. Images come before a .sens, since
 * someone chose them. */
static char *find_frames(gboolean *exported, const OvSource *source, const char *id)
{
    g_autofree char *sens = g_strconcat(id, ENDINGS[SENS], NULL);

    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < G_N_ELEMENTS(PARENTS); i++) {
            g_autofree char *folder = g_build_filename(root_of(source), PARENTS[i], id, NULL);

            *exported = pass == 0;
            if (*exported ? has_exported(folder) && (!ov_is_file(folder, sens) || is_whole_export(folder))
                          : ov_is_file(folder, sens))
                return g_build_filename(PARENTS[i], id, NULL);
        }
    }
    return NULL;
}

static GStrv list_split(OvSource *source, const char *split, GError **error)
{
    g_autofree char *name = g_strdup_printf("scannetv2_%s.txt", split);
    const char *path = source->split_file = find_table(source, name);

    if (path)
        return ov_read_name_list(path, NULL, error);
    ov_fail(error,
            "%s: the split %s needs %s from Tasks/Benchmark in ScanNet's repository; put it there, or take "
            "the split all",
            source->root, split, name);
    return NULL;
}

static gboolean prepare(OvSource *source, GError **error)
{
    g_autofree char *table = find_label_table(source);

    return !table || (source->label_table = ov_label_table_read(table, error));
}

/* Test scans have no alignment, and keep the identity. */
static gboolean align(OvScan *scan, const OvSource *source, GError **error)
{
    static const char KEY[] = "axisAlignment";
    g_autofree char *path = find_part(source, scan->name, INFO);
    g_autoptr(GHashTable) info = path ? ov_read_key_values(path, error) : NULL;
    double rows[16];

    if (path && !info)
        return FALSE;
    if (info && !g_hash_table_size(info))
        return ov_fail(error, "%s: expected lines of key = value, found none", path);
    if (!info || !g_hash_table_contains(info, KEY)) {
        if (!g_str_equal(source->protocol.dataset, "synthetic"))
            ov_scan_skip(scan, "alignments of scans without an axisAlignment", NULL);
        return TRUE;
    }
    if (!ov_key_numbers(rows, 16, info, KEY, path, error))
        return FALSE;

    OvRigid world_from_source = ov_rigid_from_rows(rows);

    if (!ov_rigid_is_valid(&world_from_source))
        return ov_fail(error, "%s: %s is not a rotation and a shift", path, KEY);
    ov_scan_place(scan, &world_from_source);
    return TRUE;
}

static gboolean read_mesh(OvScan *scan, const char *path, GError **error)
{
    if (!(scan->points = ov_ply_read(path, error)))
        return FALSE;
    for (size_t i = 0; i < scan->points->n; i++)
        if (!isfinite(scan->points->xyz[i][0] + scan->points->xyz[i][1] + scan->points->xyz[i][2]))
            return ov_fail(error, "%s: vertex %zu is not finite", path, i);
    return TRUE;
}

static gboolean read_frames(OvScan *scan, const OvSource *source, GError **error)
{
    gboolean exported;
    g_autofree char *prefix = find_frames(&exported, source, scan->name);

    if (!prefix)
        return TRUE;

    g_autofree char *folder = g_build_filename(root_of(source), prefix, NULL);

    if (exported)
        return ov_scannet_read_exported(scan, folder, prefix, error);
    return ov_sens_read(scan, ov_scan_text(scan, "%s/%s%s", folder, scan->name, ENDINGS[SENS]), prefix,
                        error);
}

static gboolean read_scan(OvScan *scan, const OvSource *source, size_t index G_GNUC_UNUSED, GError **error)
{
    g_autofree char *mesh = find_part(source, scan->name, MESH),
                    *segments = find_part(source, scan->name, SEGMENTS),
                    *objects = find_part(source, scan->name, OBJECTS);

    if (!read_frames(scan, source, error) || (mesh && !read_mesh(scan, mesh, error)))
        return FALSE;
    if (!align(scan, source, error))
        return FALSE;
    if (!segments && !objects) {
        if (source->options.by_frames && !source->label_table && scan->shots->len &&
            ov_scan_shot(scan, 0)->label_file)
            ov_scan_skip(scan, "label images of scans, for lack of scannetv2-labels.combined.tsv", NULL);
        return TRUE;
    }
    if (!mesh) {
        ov_scan_skip(scan, "annotations of scans without a mesh", NULL);
        return TRUE;
    }
    if (!segments || !objects)
        return ov_fail(error, "%s: the annotation also needs %s%s, which is missing",
                       segments ? segments : objects, scan->name, ENDINGS[segments ? OBJECTS : SEGMENTS]);
    return ov_scannet_read_objects(scan, segments, objects, error);
}

static gboolean list_shared_inputs(OvInputs *files, const OvSource *source, GError **error G_GNUC_UNUSED)
{
    ov_inputs_take(files, find_label_table(source));
    return TRUE;
}

static gboolean list_inputs(OvInputs *files, const OvSource *source, size_t index, GError **error)
{
    static const char *const EXPORTED[] = {"", "color", "depth", "pose", "intrinsic", "label", "label-filt"};
    static const char *const KINDS[] = {".jpg", ".png", ".pgm", ".txt", NULL};
    const char *id = source->scans->name[index];
    gboolean exported;
    g_autofree char *prefix = find_frames(&exported, source, id);

    for (int part = exported ? SENS + 1 : SENS; part < N_PARTS; part++)
        ov_inputs_take(files, find_part(source, id, part));
    for (size_t i = 0; exported && i < G_N_ELEMENTS(EXPORTED); i++) {
        g_autofree char *folder = g_build_filename(root_of(source), prefix, EXPORTED[i], NULL);

        if (!ov_inputs_add_folder(files, folder, KINDS, error))
            return FALSE;
    }
    return TRUE;
}

static const OvDatasetLayout LAYOUT = {list_split,  prepare,      read_scan, list_shared_inputs,
                                       list_inputs, free_scannet, FALSE};

/* Only the dataset has a scan's mesh or its ID.txt, and so its up. Frames alone are taken for the dataset's
 * if they have its kind of name, or if --dataset says so; otherwise they are someone's own capture. */
static gboolean is_scan(const OvSource *source, const char *parent, const char *name, gboolean alone)
{
    g_autofree char *folder = g_build_filename(parent, name, NULL),
                    *sens = g_strconcat(name, ENDINGS[SENS], NULL),
                    *mesh = g_strconcat(name, ENDINGS[MESH], NULL),
                    *info = g_strconcat(name, ENDINGS[INFO], NULL);
    const char *dataset = source->options.dataset;
    const gboolean has_frames = ov_is_file(folder, sens) || ov_is_file(folder, "_info.txt") ||
                                ov_is_file(folder, "intrinsic/intrinsic_depth.txt") ||
                                ov_is_file(folder, "intrinsics_depth.txt");
    const gboolean is_named = g_pattern_match_simple("scene????_??", name) && ov_is_folder(parent, name);

    if (ov_is_file(folder, mesh) ||
        (has_frames && (ov_is_file(folder, info) || ov_is_file(source->root, "GENERATED"))))
        return TRUE;
    if (dataset ? g_str_equal(dataset, "custom")
                : source->options.capture || ov_is_file(folder, "capture.yaml"))
        return FALSE;
    return (has_frames && (dataset || is_named)) || (is_named && !alone);
}

static gboolean find_scans(OvSource *source, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PARENTS); i++) {
        g_autofree char *parent = g_build_filename(source->root, PARENTS[i], NULL);
        g_auto(GStrv) names = ov_list_folder(parent, NULL, error);

        if (!names)
            return FALSE;
        for (size_t k = 0; names[k]; k++)
            if (is_scan(source, parent, names[k], FALSE))
                ov_names_add(source->scans, names[k]);
    }
    return TRUE;
}

gboolean ov_scannet_find(OvSource *source, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(source->root, NULL),
                    *parent = g_path_get_dirname(absolute), *name = g_path_get_basename(absolute);
    gboolean alone = is_scan(source, parent, name, TRUE), generated = ov_is_file(source->root, "GENERATED");

    if (alone)
        ov_names_add(source->scans, name);
    else if (!find_scans(source, error))
        return FALSE;
    if (!source->scans->n)
        return TRUE;
    source->layout = &LAYOUT;
    source->state = g_memdup2(&(ScanNet){g_strdup(alone ? parent : source->root)}, sizeof(ScanNet));
    g_strlcpy(source->protocol.dataset, generated ? "synthetic" : "scannet", OV_PROTOCOL_WORD);
    source->protocol.seen_extent = !generated;
    source->protocol.axis_aligned = !generated && !source->options.by_frames;
    return TRUE;
}

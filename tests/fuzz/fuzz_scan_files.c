/* The files of downloads and captures. The first byte chooses the reader, and the rest is the file. */
#include "formats/calibration.h"
#include "formats/ply.h"
#include "formats/scannet/labels.h"
#include "formats/scannet/parts.h"
#include "formats/sunrgbd/meta.h"
#include "formats/trajectory.h"
#include "fuzz.h"
#include "stages/import/captures/settings.h"
#include "stages/import/load.h"
#include "stages/import/source.h"

enum {
    PLY,
    SENS,
    SEGMENTS,
    OBJECTS,
    LABELS,
    SUN_JSON,
    TRAJECTORY,
    INTRINSICS,
    SETTINGS,
    NAMES,
    SUN_META,
    SUN_SPLIT,
    N_READERS
};

static gboolean read_objects(OvScan *scan, const char *path, gboolean is_segments)
{
    const char *text =
        is_segments ? "{\"segGroups\": [{\"label\": \"a\", \"segments\": [1]}]}" : "{\"segIndices\": [1, 2]}";
    int file;
    g_autofree char *other = hold(&file, text, strlen(text));

    scan->points = ov_points_new(2, FALSE);
    memset(scan->points->xyz, 0, 2 * sizeof *scan->points->xyz);

    gboolean read =
        ov_scannet_read_objects(scan, is_segments ? path : other, is_segments ? other : path, NULL);

    close(file);
    return read;
}

static gboolean read_sens(OvScan *scan, const char *path)
{
    if (!ov_sens_read(scan, path, "scan", NULL))
        return FALSE;
    ov_scan_drop_lost(scan);
    return ov_scan_load(scan, &(OvLoadOptions){.voxel_m = 0.02F}, NULL);
}

static gboolean read_file(OvScan *scan, int reader, const char *path)
{
    g_autoptr(OvLabelTable) table = NULL;
    g_autoptr(OvNames) classes = NULL;
    g_autoptr(GArray) poses = NULL;
    g_autoptr(OvSunMeta) meta = NULL;
    g_auto(GStrv) names = NULL;
    g_auto(OvCaptureSettings) settings = {0};

    switch (reader) {
    case PLY:
        return (scan->points = ov_ply_read(path, NULL)) != NULL;
    case SENS:
        return read_sens(scan, path);
    case SEGMENTS:
    case OBJECTS:
        return read_objects(scan, path, reader == SEGMENTS);
    case LABELS:
        return (table = ov_label_table_read(path, NULL)) != NULL;
    case SUN_JSON:
        return ov_sun_json_read(scan, path, NULL);
    case TRAJECTORY:
        ov_scan_add_shot(scan)->frame.name = "0";
        return ((poses = ov_trajectory_read(path, FALSE, NULL)) ||
                (poses = ov_trajectory_read(path, TRUE, NULL))) &&
               ov_trajectory_match(scan, &(double){1}, poses, 1, path, NULL);
    case INTRINSICS:
        return ov_intrinsics_read(&(OvCamera){0}, path, NULL);
    case SETTINGS:
        return ov_capture_settings_read(&settings, path, NULL, NULL);
    case SUN_META:
        return (meta = ov_sun_meta_read(path, NULL, NULL)) != NULL;
    case SUN_SPLIT:
        return (names = ov_sun_split_read(path, "alltrain", NULL)) != NULL;
    default:
        ov_names_add(classes = ov_names_new(), "a, b");
        return (names = ov_read_name_list(path, classes, NULL)) != NULL;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    int file;
    g_autofree char *path = hold(&file, data + 1, size - 1);
    g_autoptr(OvScan) scan = ov_scan_new("scan");

    read_file(scan, data[0] % N_READERS, path);
    close(file);
    return 0;
}

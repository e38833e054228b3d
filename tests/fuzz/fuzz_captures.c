/* Files that are known by their names. The first byte chooses the reader, and the rest is the file. */
#include "formats/calibration.h"
#include "formats/scannet/parts.h"
#include "fuzz.h"
#include "stages/import/captures/layouts.h"
#include "stages/import2d/collector.h"

#include <glib/gstdio.h>

enum { TUM, ARKIT_BOXES, SCANNET_INFO, OPEN3D_CAMERA, YOLO_NAMES, POSE, N_READERS };

static gboolean read_file(OvScan *scan, int reader, const char *folder)
{
    g_autoptr(OvCollector) collector =
        reader == YOLO_NAMES
            ? ov_collector_new("/dev/null", stored_scenes(), NULL, 0, (OvBboxReading){0}, NULL)
            : NULL;
    g_autoptr(GArray) labels = NULL;

    switch (reader) {
    case TUM:
        return ov_layout_tum.read(scan, &(OvCaptureFiles){.path = folder, &(OvCaptureSettings){0}}, NULL);
    case ARKIT_BOXES:
        return ov_layout_arkit.annotate(scan, folder, NULL);
    case SCANNET_INFO:
        return ov_scannet_read_exported(scan, folder, "scan", NULL);
    case OPEN3D_CAMERA:
        return ov_intrinsics_read(&(OvCamera){0}, ov_scan_text(scan, "%s/intrinsic.json", folder), NULL);
    case YOLO_NAMES:
        return (labels = ov_collect_yolo_names(collector, ov_scan_text(scan, "%s/names.yaml", folder),
                                               NULL)) != NULL;
    default:
        return ov_pose_read(&(OvRigid){0}, ov_scan_text(scan, "%s/rgb.txt", folder), NULL);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char IDENTITY[] = "1 0 0 0 0 1 0 0 0 0 1 0";

    if (!size)
        return 0;

    int file, pose_file;
    g_autofree char *path = hold(&file, data + 1, size - 1),
                    *pose = hold(&pose_file, IDENTITY, strlen(IDENTITY));
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL), *id = g_path_get_basename(folder);
    g_autoptr(OvScan) scan = ov_scan_new("scan");
    const char *names[] = {
        "frame-0.pose.txt", "frame-0.color.jpg", "frame-0.depth.pgm",
        "_info.txt",        "rgb.txt",           "depth.txt",
        "intrinsic.json",   "names.yaml",        ov_scan_text(scan, "%s_3dod_annotation.json", id)};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        g_assert(symlink(i == 0 ? pose : path, ov_scan_text(scan, "%s/%s", folder, names[i])) == 0);
    read_file(scan, data[0] % N_READERS, folder);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        g_remove(ov_scan_text(scan, "%s/%s", folder, names[i]));
    g_remove(folder);
    close(file);
    close(pose_file);
    return 0;
}

/* TUM's lists, and ARKitScenes' annotations. The first byte chooses the reader, and the rest is the file. */
#include "formats/captures/layouts.h"
#include "fuzz.h"

#include <glib/gstdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    int file;
    g_autofree char *path = hold(&file, data + 1, size - 1);
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL), *id = g_path_get_basename(folder);
    g_autofree char *colors = g_strconcat(folder, "/rgb.txt", NULL),
                    *depths = g_strconcat(folder, "/depth.txt", NULL);
    g_autofree char *boxes = g_strconcat(folder, "/", id, "_3dod_annotation.json", NULL);
    g_autoptr(OvScan) scan = ov_scan_new("scan");

    g_assert(symlink(path, colors) == 0 && symlink(path, depths) == 0 && symlink(path, boxes) == 0);
    if (data[0] % 2 == 0)
        ov_layout_tum.read(scan, folder, FALSE, NULL);
    else
        ov_layout_arkit.annotate(scan, folder, NULL);
    g_remove(colors);
    g_remove(depths);
    g_remove(boxes);
    g_remove(folder);
    close(file);
    return 0;
}

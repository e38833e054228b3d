#include "stages/import/captures/layouts.h"

#include "formats/files.h"

char *ov_capture_path(const char *folder, const char *given)
{
    return g_build_filename(g_path_is_absolute(given) ? "" : folder, given, NULL);
}

OvShot *ov_capture_add_shot(OvScan *scan, const char *folder, const char *color, const char *depth)
{
    OvShot *shot = ov_scan_add_shot(scan);
    g_autofree char *stem = ov_path_stem(color ? color : depth);

    shot->frame.name = ov_scan_text(scan, "%s", stem);
    shot->frame.path = ov_scan_text(scan, "%s", color ? color : depth);
    shot->color_at.file = color ? ov_scan_text(scan, "%s/%s", folder, color) : NULL;
    shot->depth_at.file = ov_scan_text(scan, "%s/%s", folder, depth);
    return shot;
}

/* The files of one ScanNet scan. Everything is in the scan's own coordinates, before its alignment. */
#pragma once

#include "formats/scan.h"

/* Adds a shot for each frame of a .sens file, reading only their headers. A frame's path is
 * `PREFIX/color/N.jpg`, as ScanNet's exporter would write it. */
OV_CHECKED gboolean ov_sens_read(OvScan *scan, const char *path, const char *prefix, GError **error);

/* Adds the shots of a scan that was exported to images, if it was. */
OV_CHECKED gboolean ov_scannet_read_exported(OvScan *scan, const char *folder, const char *prefix,
                                             GError **error);

/* Labels scan->points, and annotates the scan with each object's axis-aligned extent among them. */
OV_CHECKED gboolean ov_scannet_read_objects(OvScan *scan, const char *segments_path, const char *objects_path,
                                            GError **error);

/* Gives the shots, of which there must be some, the intrinsics of an export in folders. */
OV_CHECKED gboolean ov_scannet_calibrate(OvScan *scan, const char *folder, GError **error);

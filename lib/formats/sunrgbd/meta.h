/* SUN RGB-D's annotations and splits: its MAT files, and the JSON in each frame's folder. */
#pragma once

#include "formats/scan.h"

typedef struct {
    OvBox box;
    const char *label;
} OvSunObject;

typedef struct {
    double tilt[9], intrinsics[9]; /* Rtilt and K, by rows */
    const char *color_name, *depth_name;
    GArray *objects; /* of OvSunObject */
} OvSunRecord;

typedef struct OvSunMeta OvSunMeta;

/* Version 1 or 2 of the variable SUNRGBDMeta: the records of the wanted frames, or all for NULL. */
OV_CHECKED OvSunMeta *ov_sun_meta_read(const char *path, const OvNames *wanted, GError **error);
void ov_sun_meta_free(OvSunMeta *meta);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvSunMeta, ov_sun_meta_free)

/* By the folder's path below SUNRGBD/; NULL for a frame that is not annotated. */
const OvSunRecord *ov_sun_meta_find(const OvSunMeta *meta, const char *frame);

/* The frames in a variable of allsplit.mat. */
OV_CHECKED GStrv ov_sun_split_read(const char *path, const char *variable, GError **error);

/* Annotates the scan from an annotation3Dfinal/index.json. */
OV_CHECKED gboolean ov_sun_json_read(OvScan *scan, const char *path, GError **error);

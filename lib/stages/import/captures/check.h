/* The one check of a capture's outcome, whoever chose its conventions. Each part fails with its figure and
 * the settings to try. */
#pragma once

#include "formats/scan.h"
#include "stages/import/captures/settings.h"

/* Some frames from all over a scan, each with a neighbour that has moved. */
typedef struct {
    GArray *views; /* of OvDepthView, with z as depth and the shots' poses */
    GArray *shots; /* of guint: where they are in the scan */
} OvSample;

/* Poses must be valid. */
OV_CHECKED gboolean ov_sample_take(OvSample *sample, OvScan *scan, GError **error);
void ov_sample_clear(OvSample *sample);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvSample, ov_sample_clear)

/* Planes must be flat. Where they are so only if the readings are converted further, *kind gets what they
 * measure as they are; otherwise OV_DEPTH_UNKNOWN. */
OV_CHECKED gboolean ov_check_flatness(OvDepthKind *kind, const GArray *views, GError **error);

/* The frames must agree. Those that contradict the rest leave the sample. They are marked in the scan if the
 * sample is all of it; otherwise all its frames are checked as they are chosen. Poses are camera-to-world, in
 * metres. */
OV_CHECKED gboolean ov_check_agreement(OvSample *sample, OvScan *scan, double units_per_m, GError **error);

/* The readings, and the ceiling's height, must be a building's. `up` is zero for frames without poses. */
OV_CHECKED gboolean ov_check_sizes(const GArray *views, double units_per_m, OvVector up, GError **error);

/* Edges in the depth must be edges in the colour. */
OV_CHECKED gboolean ov_check_color(const OvSample *sample, OvScan *scan, double units_per_m, GError **error);

/* Marks the shots at which the poses alone show that tracking was lost. `is_identity` tells, by shot, whose
 * pose the capture gave as that; the shots' own are camera-to-world, in metres. Fails if they are too many.
 */
OV_CHECKED gboolean ov_check_track(OvScan *scan, const gboolean *is_identity, GError **error);

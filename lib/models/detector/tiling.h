/* A scene as the examples that a network takes. A single frame, or a room with one floor, is one example, as
 * it stands. A larger scene, or one with floors at several heights, is an example for each tile
 * (geom/tiles.h). */
#pragma once

#include "models/detector/example.h"
#include "store/survey.h"

typedef struct OvTiling OvTiling;

OV_CHECKED OvTiling *ov_tiling_read(OvScenes *scenes, size_t index, const OvNetSettings *settings,
                                    GError **error);
/* From finite points with z up, which must outlive it. */
OV_CHECKED OvTiling *ov_tiling_of_points(const OvPoints *points, const OvNetSettings *settings,
                                         GError **error);
void ov_tiling_free(OvTiling *tiling);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvTiling, ov_tiling_free)

/* At least 1. */
size_t ov_tiling_count(const OvTiling *tiling);

/* The points and floor of one example, which may be taken only once. */
OvExample ov_tiling_take(OvTiling *tiling, size_t tile);

/* Moves a box from the scene's frame to the example's. Returns whether its centre is within margin_m of it.
 */
gboolean ov_tiling_box_in(OvBox *box, const OvTiling *tiling, size_t tile, float margin_m);

/* Moves it back. Returns FALSE if the box is another example's to find. */
gboolean ov_tiling_box_out(OvBox *box, const OvTiling *tiling, size_t tile);

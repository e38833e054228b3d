/* Which way is up in a capture's own coordinates. */
#pragma once

#include "base/error.h"
#include "geom/surfaces.h"

typedef enum { OV_EDGE_UNKNOWN, OV_EDGE_TOP, OV_EDGE_RIGHT, OV_EDGE_BOTTOM, OV_EDGE_LEFT } OvImageEdge;

#define OV_GIVE_UP "give up (such as +z, or a vector) in capture.yaml"

/* Where the data does not settle it, these fail with the cause and with what the user must give. */

/* From the surfaces that the views show, near the way that the camera was held, or along `usual` if they bear
 * that out. `given` and `usual` may be zero. The views' poses must be camera-to-world. */
OV_CHECKED gboolean ov_up_from_views(OvVector *up, const GArray *views, double units_per_m, OvImageEdge given,
                                     OvVector usual, GError **error);

/* Fails if the views clearly show another way to be up. */
OV_CHECKED gboolean ov_check_up(OvVector up, const GArray *views, double units_per_m, GError **error);

/* Whether the images stand upright on one of the world's axes. Only the poses are read. */
gboolean ov_views_are_level(const GArray *views);

/* For frames without poses: the edge that is up in a sample of them, and then up in each. Unless the user
 * gave the edge, a frame that looks turned another way fails. */
OV_CHECKED gboolean ov_edge_of_frames(OvImageEdge *edge, const GArray *views, double units_per_m,
                                      GError **error);
OV_CHECKED gboolean ov_up_in_frame(OvVector *up, const OvDepthView *view, double units_per_m,
                                   OvImageEdge edge, gboolean is_given);

/* From the shape of a room's point cloud, in metres. */
OV_CHECKED gboolean ov_up_from_points(OvVector *up, const float (*xyz)[3], size_t n, GError **error);

/* The least turn that takes `up` to +z. */
OvRigid ov_level_rotation(OvVector up);

/* One of the coordinates' own axes if it is that near, since a gravity-aligned world is exact. */
OvVector ov_snap_to_axis(OvVector up);
/* "+y", or the vector. */
char *ov_up_describe(OvVector up);
/* A unit vector, from an axis such as +z or from three numbers. */
OV_CHECKED gboolean ov_up_parse(OvVector *up, const char *text, GError **error);

/* The chain of transforms from a bag's camera into its world, through TF or odometry. */
#pragma once

#include "stages/import/captures/bag/topics.h"

typedef struct {
    GArray *path; /* of OvLinkStep, with their poses loaded */
    const char *world;
    const char *odometry; /* its topic, or NULL for TF alone */
} OvBagRoute;

void ov_bag_route_clear(OvBagRoute *route);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvBagRoute, ov_bag_route_clear)

/* From the depth's frame, or from body_frame if that is set. Fails unless some of the images get a pose. */
OV_CHECKED gboolean ov_bag_route_find(OvBagRoute *route, OvBagIndex *index, const OvBagTopic *depth,
                                      GError **error);

/* The loaded path between two frames; NULL, without an error, if TF does not join them. */
OV_CHECKED gboolean ov_bag_path(GArray **path, OvBagIndex *index, const char *from, const char *to,
                                GError **error);

/* The transform along a path at an image's time. */
OV_CHECKED gboolean ov_bag_pose_at(OvRigid *pose, const GArray *path, const OvBagOptions *options,
                                   double image_time);

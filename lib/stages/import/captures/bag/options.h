/* What capture.yaml says of a ROS bag. */
#pragma once

#include "stages/import/captures/settings.h"

/* An image stream's settings. */
typedef struct {
    const char *key; /* "color" or "depth", with which their keys start */
    const char *topic, *info_topic;
    int rectified; /* -1 to tell it from the topic's name */
} OvBagStreamOptions;

/* NULL is "not given". The strings are the settings'. */
typedef struct {
    OvBagStreamOptions color, depth;
    const char *odometry_topic, *tf_topic, *world_frame, *body_frame;
    gboolean log_times; /* in place of the headers' */
    double time_offset_s, max_pose_gap_s;
} OvBagOptions;

extern const char *const ov_bag_settings[];

OV_CHECKED gboolean ov_bag_options_read(OvBagOptions *options, const OvCaptureSettings *settings,
                                        gboolean posed, GError **error);

/* Whether two names of a topic are the same but for a leading slash. */
gboolean ov_same_topic(const char *a, const char *b);

/* The ROS 2 messages that an RGB-D scan needs, from CDR. Errors give the cause alone. */
#pragma once

#include "base/error.h"
#include "formats/ros/cursor.h"
#include "geom/distortion.h"

typedef enum {
    OV_ROS_OTHER,
    OV_ROS_IMAGE,
    OV_ROS_COMPRESSED_IMAGE,
    OV_ROS_CAMERA_INFO,
    OV_ROS_TF,
    OV_ROS_ODOMETRY
} OvRosType;

/* From a name such as sensor_msgs/msg/Image. */
OvRosType ov_ros_type(const char *name);

typedef struct {
    int64_t stamp_ns;
    OvRosName frame; /* without a leading slash */
} OvRosHeader;

/* An Image or a CompressedImage. */
typedef struct {
    OvRosHeader header;
    OvRosName encoding; /* or format */
    gboolean compressed, big_endian;
    uint32_t width, height, step; /* 0 if compressed */
    OvSpan data;                  /* in the message */
} OvRosImage;

OV_CHECKED gboolean ov_ros_image(OvRosImage *image, OvRosType type, OvSpan message, GError **error);

enum { OV_ROS_MAX_DISTORTION = 16 };

/* A CameraInfo without its header. Unused bytes are zero, so two can be compared whole. */
typedef struct {
    double d[OV_ROS_MAX_DISTORTION], k[9], p[12];
    uint32_t width, height, roi_x, roi_y, roi_width, roi_height;
    OvRosName model;
} OvRosCalibration;

OV_CHECKED gboolean ov_ros_camera_info(OvRosHeader *header, OvRosCalibration *calibration, OvSpan message,
                                       GError **error);
/* The camera and lens of an image of this size. A rectified one has P and no distortion, and any other K and
 * D. */
OV_CHECKED gboolean ov_ros_camera(OvCamera *camera, OvDistortion *lens, const OvRosCalibration *calibration,
                                  gboolean rectified, int width, int height, GError **error);

typedef struct {
    OvRosHeader header; /* its frame is the parent */
    OvRosName child;
    double shift[3], xyzw[4]; /* from the child into the parent */
} OvRosTransform;

/* Puts those of a TFMessage, or the one of an Odometry, in `transforms`. */
OV_CHECKED gboolean ov_ros_transforms(GArray *transforms, OvRosType type, OvSpan message, GError **error);

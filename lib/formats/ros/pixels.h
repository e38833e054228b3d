/* The pixels of ROS images, raw or compressed. Errors give the cause alone. */
#pragma once

#include "formats/ros/messages.h"

typedef enum {
    OV_PIXELS_COLOR,
    OV_PIXELS_GREY,
    OV_PIXELS_DEPTH,  /* 16-bit integers */
    OV_PIXELS_METRES, /* floats */
} OvPixelKind;

typedef struct {
    OvPixelKind kind;
    int width, height;
    gboolean is_file; /* ov_ros_pixels() gives a JPEG or PNG, not bare samples */
} OvPixels;

/* Fails for an encoding that cannot be read, and for too few bytes. */
OV_CHECKED gboolean ov_ros_describe(OvPixels *pixels, const OvRosImage *image, GError **error);

/* A JPEG or PNG file, or else RGB bytes, or else 16-bit depth: a float times `gain`, with 0 for no reading.
 * Fails unless the image is as `expected`. */
OV_CHECKED GBytes *ov_ros_pixels(const OvRosImage *image, const OvPixels *expected, double gain,
                                 GError **error);

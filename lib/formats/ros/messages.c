#include "formats/ros/messages.h"

#include "formats/calibration.h"

#include <math.h>

enum { PREFIX_BYTES = 4, MAX_TRANSFORMS = 10000 };

#define SAME_SHAPE 0.02

OvRosType ov_ros_type(const char *name)
{
    static const char *const names[][2] = {[OV_ROS_IMAGE] = {"sensor_msgs/", "/Image"},
                                           [OV_ROS_COMPRESSED_IMAGE] = {"sensor_msgs/", "/CompressedImage"},
                                           [OV_ROS_CAMERA_INFO] = {"sensor_msgs/", "/CameraInfo"},
                                           [OV_ROS_TF] = {"tf2_msgs/", "/TFMessage"},
                                           [OV_ROS_ODOMETRY] = {"nav_msgs/", "/Odometry"}};

    for (OvRosType type = OV_ROS_IMAGE; type <= OV_ROS_ODOMETRY; type++)
        if (g_str_has_prefix(name, names[type][0]) && g_str_has_suffix(name, names[type][1]))
            return type;
    return OV_ROS_OTHER;
}

/* The first bytes give the byte order, and alignment counts from after them. */
static gboolean begin(OvCursor *cursor, OvSpan message, GError **error)
{
    if (message.size < PREFIX_BYTES || message.data[0] != 0 || message.data[1] > 1)
        return ov_fail(error, "expected a message in plain CDR, found another form");
    *cursor = (OvCursor){{message.data + PREFIX_BYTES, message.size - PREFIX_BYTES},
                         .aligned = TRUE,
                         .big_endian = message.data[1] == 0};
    return TRUE;
}

static gboolean finish(const OvCursor *cursor, GError **error)
{
    return !cursor->failed ||
           ov_fail(error, "found a message that is cut short, or has a name of over %d bytes",
                   OV_ROS_NAME_BYTES - 2);
}

static void read_frame(OvRosName frame, OvCursor *cursor)
{
    ov_cursor_name(frame, cursor);
    if (*frame == '/')
        memmove(frame, frame + 1, strlen(frame));
}

static void read_header(OvRosHeader *header, OvCursor *cursor)
{
    const int64_t seconds = (int32_t)ov_cursor_u32(cursor);

    header->stamp_ns = seconds * 1000000000 + ov_cursor_u32(cursor);
    read_frame(header->frame, cursor);
}

gboolean ov_ros_image(OvRosImage *image, OvRosType type, OvSpan message, GError **error)
{
    OvCursor cursor = {0};

    *image = (OvRosImage){.compressed = type == OV_ROS_COMPRESSED_IMAGE};
    if (!begin(&cursor, message, error))
        return FALSE;
    read_header(&image->header, &cursor);
    if (!image->compressed) {
        image->height = ov_cursor_u32(&cursor);
        image->width = ov_cursor_u32(&cursor);
    }
    ov_cursor_name(image->encoding, &cursor);
    if (!image->compressed) {
        image->big_endian = ov_cursor_uint(&cursor, 1) != 0;
        image->step = ov_cursor_u32(&cursor);
    }
    image->data = ov_cursor_array(&cursor);
    return finish(&cursor, error) && (image->data.size || ov_fail(error, "found an empty image"));
}

gboolean ov_ros_camera_info(OvRosHeader *header, OvRosCalibration *calibration, OvSpan message,
                            GError **error)
{
    OvCursor cursor = {0};
    double rectification[9];

    memset(calibration, 0, sizeof *calibration);
    if (!begin(&cursor, message, error))
        return FALSE;
    read_header(header, &cursor);
    calibration->height = ov_cursor_u32(&cursor);
    calibration->width = ov_cursor_u32(&cursor);
    ov_cursor_name(calibration->model, &cursor);

    const uint32_t n = ov_cursor_u32(&cursor);

    if (n > OV_ROS_MAX_DISTORTION)
        return ov_fail(error, "expected at most %d distortion coefficients, found %u", OV_ROS_MAX_DISTORTION,
                       n);
    ov_cursor_doubles(calibration->d, &cursor, n);
    ov_cursor_doubles(calibration->k, &cursor, 9);
    ov_cursor_doubles(rectification, &cursor, 9);
    ov_cursor_doubles(calibration->p, &cursor, 12);
    ov_cursor_bytes(&cursor, 2 * sizeof(uint32_t)); /* binning, which the image's own size shows */
    calibration->roi_x = ov_cursor_u32(&cursor);
    calibration->roi_y = ov_cursor_u32(&cursor);
    calibration->roi_height = ov_cursor_u32(&cursor);
    calibration->roi_width = ov_cursor_u32(&cursor);
    return finish(&cursor, error) &&
           (calibration->k[0] > 0 || calibration->p[0] > 0 || ov_fail(error, "found an uncalibrated camera"));
}

/* Some drivers call eight coefficients plumb_bob, so the name only tells a fisheye from the rest. */
static gboolean take_lens(OvDistortion *lens, const OvRosCalibration *calibration, GError **error)
{
    static const char *const fisheyes[] = {"equidistant", "fisheye", "kannala_brandt", NULL};
    static const char *const others[] = {"plumb_bob", "rational_polynomial", "radtan", "", NULL};

    lens->fisheye = g_strv_contains(fisheyes, calibration->model);

    const size_t n = lens->fisheye                                 ? 4
                     : g_strv_contains(others, calibration->model) ? G_N_ELEMENTS(lens->k)
                                                                   : 0;

    for (size_t i = 0; i < OV_ROS_MAX_DISTORTION; i++)
        if (!isfinite(calibration->d[i]) || (i >= n && calibration->d[i] != 0))
            return ov_fail(
                error,
                "expected distortion by plumb_bob, rational_polynomial (8 coefficients) or equidistant, "
                "found '%s' with d[%zu] = %g",
                calibration->model, i, calibration->d[i]);
    memcpy(lens->k, calibration->d, sizeof lens->k);
    return TRUE;
}

gboolean ov_ros_camera(OvCamera *camera, OvDistortion *lens, const OvRosCalibration *calibration,
                       gboolean rectified, int width, int height, GError **error)
{
    const double *k = calibration->k, *p = calibration->p;
    const gboolean by_p = p[0] > 0 && (rectified || !(k[0] > 0));
    const gboolean cropped = calibration->roi_width && calibration->roi_height;
    const uint32_t whole[] = {cropped ? calibration->roi_width : calibration->width,
                              cropped ? calibration->roi_height : calibration->height};

    *lens = (OvDistortion){0};
    *camera = (OvCamera){whole[0] ? (int)MIN(whole[0], G_MAXINT) : width,
                         whole[1] ? (int)MIN(whole[1], G_MAXINT) : height,
                         (float)(by_p ? p[0] : k[0]),
                         (float)(by_p ? p[5] : k[4]),
                         (float)(by_p ? p[2] : k[2]) - (cropped ? (float)calibration->roi_x : 0),
                         (float)(by_p ? p[6] : k[5]) - (cropped ? (float)calibration->roi_y : 0)};
    if (!ov_camera_is_valid(camera))
        return ov_fail(error, "expected positive focal lengths and a size of at most %d", OV_CAMERA_MAX_SIDE);
    if (fabs((double)camera->width * height / ((double)camera->height * width) - 1) > SAME_SHAPE)
        return ov_fail(error, "it is for %dx%d, which does not fit images of %dx%d", camera->width,
                       camera->height, width, height);
    *camera = ov_camera_resized(camera, width, height);
    return rectified || by_p || take_lens(lens, calibration, error);
}

gboolean ov_ros_transforms(GArray *transforms, OvRosType type, OvSpan message, GError **error)
{
    OvCursor cursor = {0};

    g_array_set_size(transforms, 0);
    if (!begin(&cursor, message, error))
        return FALSE;

    const uint32_t n = type == OV_ROS_TF ? ov_cursor_u32(&cursor) : 1;

    if (n > MAX_TRANSFORMS)
        return ov_fail(error, "expected at most %d transforms in a message, found %u", MAX_TRANSFORMS, n);
    for (uint32_t i = 0; i < n && !cursor.failed; i++) {
        OvRosTransform transform;

        read_header(&transform.header, &cursor);
        read_frame(transform.child, &cursor);
        ov_cursor_doubles(transform.shift, &cursor, 3);
        ov_cursor_doubles(transform.xyzw, &cursor, 4);
        g_array_append_val(transforms, transform);
    }
    return finish(&cursor, error);
}

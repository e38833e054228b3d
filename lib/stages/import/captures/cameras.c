/* A capture's intrinsics: from its settings, its frames or a file. */
#include "formats/calibration.h"
#include "stages/import/captures/capture.h"

#include <math.h>

/* 7-Scenes has no calibration, and its colour is not registered to its depth. Its authors give the depth
 * camera. The rest is what ACE (Brachmann et al. 2023) uses: a Kinect's usual colour camera, and LIRIS's
 * extrinsics. */
static const OvCamera SEVEN_SCENES_DEPTH = {640, 480, 585, 585, 320, 240};
static const OvCamera SEVEN_SCENES_COLOR = {640, 480, 525, 525, 320, 240};
static const OvRigid SEVEN_SCENES_COLOR_FROM_DEPTH = {{{0.99996518, 0.00267651, -0.00790410, -0.02555894},
                                                       {-0.00274093, 0.99996303, -0.00815045, 0.00010110},
                                                       {0.00788199, 0.00817183, 0.99993555, 0.00203183}}};
static const double SAME_SHAPE = 0.02;

/* The camera for the first of two images. It may be given for either, or for another size of the same view.
 */
static gboolean fit_camera(OvCamera *camera, const int image[2], const int other[2], GError **error)
{
    const int sizes[][2] = {{image[0], image[1]}, {other[0], other[1]}};

    if (!ov_camera_find_size(camera, sizes, 2, error))
        return ov_fail_in(error, "give the intrinsics' width and height in capture.yaml");
    if (fabs((double)camera->width * image[1] / ((double)camera->height * image[0]) - 1) > SAME_SHAPE)
        return ov_fail(
            error,
            "intrinsics for %dx%d do not fit images of %dx%d; give intrinsics and depth_intrinsics "
            "in capture.yaml",
            camera->width, camera->height, image[0], image[1]);
    *camera = ov_camera_resized(camera, image[0], image[1]);
    return TRUE;
}

/* Zero where the frames have their own. No test can tell wrong intrinsics, so they are never guessed. */
static gboolean find_intrinsics(OvCamera *camera, const OvCapture *capture, const OvShot *first,
                                GError **error)
{
    *camera = capture->settings.intrinsics;
    if (camera->fx || first->frame.color.fx)
        return TRUE;
    if (capture->intrinsics_path)
        return ov_intrinsics_read(camera, capture->intrinsics_path, error);
    *camera = capture->is_seven_scenes ? SEVEN_SCENES_DEPTH
              : first->color_at.file   ? *camera
                                       : capture->settings.depth_intrinsics;
    return camera->fx || ov_fail(error,
                                 "%s: found no intrinsics; put a 3x3 K.txt there, or give "
                                 "intrinsics: [fx, fy, cx, cy] in capture.yaml",
                                 capture->path);
}

gboolean ov_capture_calibrate(OvScan *scan, const OvCapture *capture, GError **error)
{
    const OvShot *first = ov_scan_shot(scan, 0);
    const OvCaptureSettings *settings = &capture->settings;
    int color[2], depth[2];
    OvCamera shared;

    if (!find_intrinsics(&shared, capture, first, error) ||
        !ov_stored_size(depth, &first->depth_at, &first->frame.depth, error) ||
        !ov_stored_size(color, first->color_at.file ? &first->color_at : &first->depth_at,
                        first->color_at.file ? &first->frame.color : &first->frame.depth, error))
        return FALSE;

    /* The dataset's one camera is the depth's, unless capture.yaml says what it is. */
    const gboolean is_kinect = capture->is_seven_scenes && shared.fx == SEVEN_SCENES_DEPTH.fx &&
                               !settings->intrinsics.fx && !settings->depth_intrinsics.fx;

    for (size_t i = 0; i < scan->shots->len; i++) {
        OvFrame *frame = &ov_scan_shot(scan, i)->frame;

        if (shared.fx)
            frame->color = shared;
        frame->depth = settings->depth_intrinsics.fx ? settings->depth_intrinsics
                       : frame->depth.fx             ? frame->depth
                                                     : frame->color;
        if (settings->has_color_from_depth)
            frame->color_from_depth = settings->color_from_depth;
        if (is_kinect) {
            frame->color = SEVEN_SCENES_COLOR;
            if (!settings->has_color_from_depth)
                frame->color_from_depth = SEVEN_SCENES_COLOR_FROM_DEPTH;
        }
        if (!fit_camera(&frame->color, color, depth, error) ||
            !fit_camera(&frame->depth, depth, color, error))
            return ov_fail_in(error, "%s", capture->path);
        if (*capture->below)
            frame->path = ov_scan_text(scan, "%s/%s", capture->below, frame->path);
    }
    return TRUE;
}

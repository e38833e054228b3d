/* A capture's intrinsics: from its settings, its frames or a file. */
#include "formats/calibration.h"
#include "formats/files.h"
#include "stages/import/captures/capture.h"

#include <math.h>
#include <string.h>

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

/* Zero where the frames have their own. Frames agree too well under wrong intrinsics to find the right ones,
 * so they are never guessed. */
static gboolean find_intrinsics(OvCamera *camera, OvDistortion *lens, const OvCapture *capture,
                                const OvShot *first, GError **error)
{
    *camera = capture->settings.intrinsics;
    if (camera->fx || (first->frame.color.fx && !capture->settings.intrinsics_file))
        return TRUE;
    if (capture->intrinsics_path)
        return ov_calibration_read(camera, lens, capture->intrinsics_path, error);
    *camera = capture->is_seven_scenes ? SEVEN_SCENES_DEPTH
              : first->color_at.file   ? *camera
                                       : capture->settings.depth_intrinsics;
    return camera->fx || ov_fail(error,
                                 "%s: found no intrinsics; put a 3x3 K.txt there, or give "
                                 "intrinsics: [fx, fy, cx, cy] in capture.yaml",
                                 capture->path);
}

static gboolean find_lens(OvDistortion *lens, const OvCapture *capture, GError **error)
{
    if (capture->settings.has_lens)
        *lens = capture->settings.lens;
    if (capture->settings.has_lens || !capture->distortion_path)
        return TRUE;

    g_autoptr(GArray) numbers = ov_read_numbers(capture->distortion_path, error);

    return numbers &&
           (ov_distortion_from_numbers(lens, FALSE, (double *)numbers->data, numbers->len, error) ||
            ov_fail_in(error, "%s", capture->distortion_path));
}

/* Depth that is registered to colour has the colour's distortion. */
static void set_lenses(OvShot *shot, const OvDistortion *shared, const OvCaptureSettings *settings)
{
    if (settings->has_lens || !ov_distortion_is_none(shared)) {
        shot->color_lens = *shared;
        if (!shot->color_at.file || !(settings->depth_intrinsics.fx || shot->frame.depth.fx))
            shot->depth_lens = *shared;
    }
    if (settings->has_depth_lens)
        shot->depth_lens = settings->depth_lens;
}

/* The first with colour, if any has it. */
static const OvShot *first_shot(const OvScan *scan)
{
    for (size_t i = 0; i < scan->shots->len; i++)
        if (ov_scan_shot(scan, i)->color_at.file)
            return ov_scan_shot(scan, i);
    return ov_scan_shot(scan, 0);
}

static gboolean measure_images(int color[2], int depth[2], const OvShot *shot, GError **error)
{
    if (!ov_stored_size(depth, &shot->depth_at, &shot->frame.depth, error))
        return FALSE;
    memcpy(color, depth, 2 * sizeof *color);
    return !shot->color_at.file || ov_stored_size(color, &shot->color_at, &shot->frame.color, error);
}

/* EXR and NPY depth is stored in millimetres. Without a depth_scale, its readings are metres if the median of
 * some frames' medians is under MAX_MEDIAN_M; any other unit is then found as a PNG's is. */
static gboolean set_depth_gain(OvScan *scan, double depth_scale, GError **error)
{
    enum { SAMPLES = 7, MAX_MEDIAN_M = 50, MILLIMETRES = 1000 };
    int lead_of_metres = 0;

    for (size_t i = 0; i < scan->shots->len; i += scan->shots->len / SAMPLES + 1) {
        double median;

        if (!ov_stored_median(&median, &ov_scan_shot(scan, i)->depth_at, error))
            return FALSE;
        if (isnan(median))
            return TRUE;
        lead_of_metres += median == 0 ? 0 : median < MAX_MEDIAN_M ? 1 : -1;
    }
    for (size_t i = 0; i < scan->shots->len; i++)
        ov_scan_shot(scan, i)->depth_gain = (float)(depth_scale           ? MILLIMETRES / depth_scale
                                                    : lead_of_metres >= 0 ? MILLIMETRES
                                                                          : 1);
    return TRUE;
}

gboolean ov_capture_calibrate(OvScan *scan, const OvCapture *capture, GError **error)
{
    const OvShot *first = first_shot(scan);
    const OvCaptureSettings *settings = &capture->settings;
    int color[2], depth[2];
    OvDistortion lens = {0};
    OvCamera shared, measured = first->frame.color;

    if (!find_intrinsics(&shared, &lens, capture, first, error) || !find_lens(&lens, capture, error) ||
        !measure_images(color, depth, first, error) ||
        !set_depth_gain(scan, settings->convention.units_per_m, error))
        return FALSE;

    /* The dataset's one camera is the depth's, unless capture.yaml says what it is. */
    const gboolean is_kinect = capture->is_seven_scenes && shared.fx == SEVEN_SCENES_DEPTH.fx &&
                               !settings->intrinsics.fx && !settings->depth_intrinsics.fx;

    for (size_t i = 0; i < scan->shots->len; i++) {
        OvFrame *frame = &ov_scan_shot(scan, i)->frame;

        if (frame->color.width != measured.width || frame->color.height != measured.height) {
            measured = frame->color; /* another camera's frames start here */
            if (!measure_images(color, depth, ov_scan_shot(scan, i), error))
                return FALSE;
        }
        /* A layout may give registered depth a camera too, which the user's intrinsics replace. */
        if (frame->depth.fx == frame->color.fx && frame->depth.cx == frame->color.cx &&
            !ov_scan_shot(scan, i)->depth_at.raw)
            frame->depth.fx = 0;
        set_lenses(ov_scan_shot(scan, i), &lens, settings);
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

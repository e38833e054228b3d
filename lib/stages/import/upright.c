/* 2D detectors know upright images, so a frame from a camera held sideways is turned. */
#include "formats/scan.h"

#include <string.h>

/* One quarter turn clockwise: the camera's new x is its old -y, and its new y the old x. */
static const OvRigid TURNED_FROM_CAM = {{{0, -1, 0, 0}, {1, 0, 0, 0}, {0, 0, 1, 0}}};

static inline void turn_pixels(void *pixels, size_t pixel_size, OvCamera *camera)
{
    size_t width = (size_t)camera->width, height = (size_t)camera->height;
    g_autofree uint8_t *before = pixels ? g_memdup2(pixels, width * height * pixel_size) : NULL;

    for (size_t v = 0; pixels && v < height; v++)
        for (size_t u = 0; u < width; u++)
            memcpy((uint8_t *)pixels + (u * height + height - 1 - v) * pixel_size,
                   before + (v * width + u) * pixel_size, pixel_size);
    *camera = (OvCamera){
        camera->height, camera->width, camera->fy, camera->fx, (float)(height - 1) - camera->cy, camera->cx};
}

gboolean ov_shot_turn_upright(OvShot *shot, uint16_t *units, GError **error)
{
    const OvRigid cam_from_turned = ov_rigid_inverse(&TURNED_FROM_CAM);
    OvFrame *frame = &shot->frame;
    g_autoptr(OvImage) image = shot->color ? ov_image_decode(shot->color, error) : NULL;

    if (shot->color && !image)
        return ov_shot_fail_in(error, shot, &shot->color_at);
    for (; shot->quarter_turns; shot->quarter_turns--) {
        OvRigid color_from_turned = ov_rigid_compose(&frame->color_from_depth, &cam_from_turned);

        turn_pixels(units, sizeof *units, &frame->depth);
        turn_pixels(image ? image->rgb : NULL, 3, &frame->color);
        frame->world_from_cam = ov_rigid_compose(&frame->world_from_cam, &cam_from_turned);
        frame->color_from_depth = ov_rigid_compose(&TURNED_FROM_CAM, &color_from_turned);
    }
    ov_shot_unload(shot);
    shot->depth = ov_depth_encode(units, frame->depth.width, frame->depth.height, frame->depth_codec);
    if (image) {
        *image = (OvImage){frame->color.width, frame->color.height, image->rgb};
        shot->color = ov_image_encode_jpeg(image, OV_SHOT_JPEG_QUALITY);
    }
    return TRUE;
}

const char *ov_shot_mark(const OvShot *shot)
{
    static const char *const MARKS[] = {"", "-upright", "-undistorted", "-undistorted-upright"};
    const double unnoticed = 0.01; /* of the image's width */
    const OvFrame *frame = &shot->frame;
    const gboolean is_bent =
        shot->color_at.file && !ov_distortion_is_none(&shot->color_lens) &&
        ov_distortion_is_none(&frame->recorded_lens) &&
        ov_distortion_reach(&shot->color_lens, &frame->color) > unnoticed * frame->color.width;

    return MARKS[(shot->quarter_turns != 0) + 2 * is_bent];
}

#include "stages/detect2d/frame_image.h"

OvFrameImage *ov_frame_image_new(const OvScene *scene, size_t frame, GError **error)
{
    GBytes *bytes = ov_scene_color_bytes(scene, frame, error);

    if (!bytes)
        return NULL;

    OvFrameImage *image = g_new(OvFrameImage, 1);

    *image =
        (OvFrameImage){scene, frame, bytes, g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes), NULL};
    return image;
}

void ov_frame_image_free(OvFrameImage *image)
{
    if (!image)
        return;
    g_bytes_unref(image->bytes);
    g_free(image->digest);
    ov_image_free(image->pixels);
    g_free(image);
}

const OvImage *ov_frame_image_pixels(OvFrameImage *image, GError **error)
{
    if (!image->pixels && !(image->pixels = ov_image_decode(image->bytes, error)))
        ov_scene_fail_in(error, image->scene, image->frame);
    return image->pixels;
}

/* A frame's colour image, which several models may need. It is read and digested once, and decoded only if a
 * cache lacks something. */
#pragma once

#include "store/scenes.h"

typedef struct {
    const OvScene *scene;
    size_t frame;
    GBytes *bytes;
    char *digest;    /* their SHA-256 */
    OvImage *pixels; /* NULL until ov_frame_image_pixels() */
} OvFrameImage;

OV_CHECKED OvFrameImage *ov_frame_image_new(const OvScene *scene, size_t frame, GError **error);
void ov_frame_image_free(OvFrameImage *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvFrameImage, ov_frame_image_free)

OV_CHECKED const OvImage *ov_frame_image_pixels(OvFrameImage *image, GError **error);

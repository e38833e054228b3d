/* One depth frame as discovery sees it: rays, points and normals by pixel. */
#pragma once

#include "geom/box.h"
#include "store/scenes.h"

/* x0, y0, x1, y1 in the view's depth pixels, with the image's edges at 0 and at its width and height. */
typedef struct {
    float x0, y0, x1, y1;
} OvPixelRect;

/* Rays and points have the world's axes but start at the camera, which keeps float32 exact far from the
 * origin. */
typedef struct {
    float *depth; /* (camera.height, camera.width) metres, 0 for no reading; registered to colour */
    OvCamera camera, color;
    float axes[3][3]; /* world_from_cam's rotation */
    float origin[3];
} OvView;

typedef struct {
    float ray[3];    /* the point is depth * ray */
    float depth;     /* 0 for no reading */
    float normal[3]; /* of unit length and facing the camera; zeros where the surface is broken */
} OvDepthSample;

OV_CHECKED OvView *ov_view_read(const OvScene *scene, size_t frame, GError **error);
/* Takes over `depth`, which is as ov_frame_depth() gives it. */
OvView *ov_view_new(const OvFrame *frame, float *depth);
void ov_view_free(OvView *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvView, ov_view_free)

/* Where a box of the colour frame lies in the view. */
OvPixelRect ov_view_from_color(const OvView *view, const float box2d[4]);
/* The same cut to the image, and so perhaps empty. */
OvPixelRect ov_view_window(const OvView *view, const float box2d[4]);

/* The ray through a place in the image, with a depth of 1. */
static inline void ov_view_ray(float ray[3], const OvView *view, float x, float y)
{
    const float right = (x - 0.5f - view->camera.cx) / view->camera.fx;
    const float down = (y - 0.5f - view->camera.cy) / view->camera.fy;

    for (int k = 0; k < 3; k++)
        ray[k] = view->axes[k][0] * right + view->axes[k][1] * down + view->axes[k][2];
}

/* The pixel at a place inside the image. */
OvDepthSample ov_view_sample(const OvView *view, float x, float y);

/* Whether the box's centre is in the image, with nothing in front of the ball around the box. */
bool ov_view_shows(const OvView *view, const OvBox *box);

/* Above the camera. */
static inline float ov_sample_height(const OvDepthSample *sample)
{
    return sample->depth * sample->ray[2];
}

/* Surfaces that face up, and upright ones, by the z of their normals. */
static inline bool ov_sample_is_level(const OvDepthSample *sample)
{
    return sample->normal[2] > 0.85f;
}

static inline bool ov_sample_is_upright(const OvDepthSample *sample)
{
    return sample->normal[0] * sample->normal[0] + sample->normal[1] * sample->normal[1] > 0.85f;
}

static inline float ov_window_area(OvPixelRect window)
{
    return MAX(window.x1 - window.x0, 0) * MAX(window.y1 - window.y0, 0);
}

static inline OvPixelRect ov_window_meet(OvPixelRect a, OvPixelRect b)
{
    return (OvPixelRect){MAX(a.x0, b.x0), MAX(a.y0, b.y0), MIN(a.x1, b.x1), MIN(a.y1, b.y1)};
}

#include "stages/discover/common/view.h"

#include "geom/warp.h"
#include "stages/discover/common/constants.h"

#include <math.h>

OvView *ov_view_new(const OvFrame *frame, float *depth)
{
    const OvRigid depth_from_color = ov_rigid_inverse(&frame->color_from_depth);
    const OvRigid world_from_cam = ov_rigid_compose(&frame->world_from_cam, &depth_from_color);
    OvView *view = g_new(OvView, 1);

    /* The depth camera's lens, in the colour camera's place */
    *view = (OvView){.depth = ov_warp_depth(depth, &frame->depth, &frame->color_from_depth, &frame->depth),
                     .camera = frame->depth,
                     .color = ov_camera_is_valid(&frame->color) ? frame->color : frame->depth};
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            view->axes[i][j] = (float)world_from_cam.m[i][j];
        view->origin[i] = (float)world_from_cam.m[i][3];
    }
    return view;
}

OvView *ov_view_read(const OvScene *scene, size_t frame, GError **error)
{
    float *depth = ov_scene_depth(scene, frame, error);

    return depth ? ov_view_new(&scene->frames[frame], depth) : NULL;
}

void ov_view_free(OvView *view)
{
    if (view)
        g_free(view->depth);
    g_free(view);
}

OvPixelRect ov_view_from_color(const OvView *view, const float box2d[4])
{
    const OvCamera *from = &view->color, *to = &view->camera;
    const float scale_x = to->fx / from->fx, shift_x = to->cx + 0.5f - (from->cx + 0.5f) * scale_x;
    const float scale_y = to->fy / from->fy, shift_y = to->cy + 0.5f - (from->cy + 0.5f) * scale_y;

    return (OvPixelRect){box2d[0] * scale_x + shift_x, box2d[1] * scale_y + shift_y,
                         box2d[2] * scale_x + shift_x, box2d[3] * scale_y + shift_y};
}

OvPixelRect ov_view_window(const OvView *view, const float box2d[4])
{
    const OvPixelRect image = {0, 0, (float)view->camera.width, (float)view->camera.height};

    return ov_window_meet(ov_view_from_color(view, box2d), image);
}

bool ov_view_shows(const OvView *view, const OvBox *box)
{
    const float away[3] = {box->x - view->origin[0], box->y - view->origin[1], box->z - view->origin[2]};
    float centre[3], uv[2];

    for (int k = 0; k < 3; k++)
        centre[k] = view->axes[0][k] * away[0] + view->axes[1][k] * away[1] + view->axes[2][k] * away[2];
    if (!(centre[2] > 0))
        return false;
    ov_camera_project(uv, &view->camera, centre);
    const float x = uv[0] + 0.5f, y = uv[1] + 0.5f;

    if (!(x >= 0 && y >= 0 && x < (float)view->camera.width && y < (float)view->camera.height))
        return false;
    const float reading = view->depth[(int)y * view->camera.width + (int)x];

    return reading > 0 &&
           reading > centre[2] - sqrtf(box->l * box->l + box->w * box->w + box->h * box->h) / 2;
}

/* How inverse depth changes per pixel along one axis of the image, from readings `reach` pixels to either
 * side. FALSE at a hole or an edge. */
static inline bool inverse_slope(float *slope, const float *pixel, int place, int size, int stride, int reach)
{
    const int before = MIN(reach, place), after = MIN(reach, size - 1 - place);
    const float first = pixel[-before * stride], last = pixel[after * stride];

    if (first <= 0 || last <= 0 || before + after == 0)
        return false;
    *slope = (first - last) / (first * last * (float)(before + after));
    return fabsf((1 / first + *slope * (float)before) * *pixel - 1) < ov_tuned.edge_bend;
}

OvDepthSample ov_view_sample(const OvView *view, float x, float y)
{
    const OvCamera *camera = &view->camera;
    const int u = CLAMP((int)x, 0, camera->width - 1), v = CLAMP((int)y, 0, camera->height - 1);
    const float *pixel = &view->depth[v * camera->width + u];
    OvDepthSample sample = {.depth = *pixel};
    float slope_u, slope_v;

    ov_view_ray(sample.ray, view, (float)u + 0.5f, (float)v + 0.5f);
    if (sample.depth <= 0)
        return sample;
    const float angle = MAX(ov_tuned.normal_reach_m / MAX(sample.depth, 1), ov_tuned.normal_reach_rad);
    const int reach = (int)MIN(angle * camera->fx, OV_CAMERA_MAX_SIDE) + 1;

    if (!inverse_slope(&slope_u, pixel, u, camera->width, 1, reach) ||
        !inverse_slope(&slope_v, pixel, v, camera->height, camera->width, reach))
        return sample;

    /* On the plane n . p = 1, inverse depth is n . ray. */
    const float plane[3] = {slope_u * camera->fx, slope_v * camera->fy,
                            1 / sample.depth - slope_u * ((float)u - camera->cx) -
                                slope_v * ((float)v - camera->cy)};
    const float scale = -1 / sqrtf(plane[0] * plane[0] + plane[1] * plane[1] + plane[2] * plane[2]);

    for (int k = 0; k < 3; k++)
        sample.normal[k] =
            scale * (view->axes[k][0] * plane[0] + view->axes[k][1] * plane[1] + view->axes[k][2] * plane[2]);
    return sample;
}

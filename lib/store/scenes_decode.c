/* From a scene's compressed frames to images, depth and points. */
#include "base/random.h"
#include "geom/vector.h"
#include "store/scenes.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

enum { MOST_KEPT_PIXELS = 64 << 20 }; /* 128 MiB, or 218 frames of 640 x 480 */
static atomic_size_t kept_pixels;

OvPoints *ov_points_new(size_t n, gboolean with_color)
{
    OvPoints *points = g_new0(OvPoints, 1);

    points->n = n;
    points->xyz = g_malloc_n(n + 1, sizeof *points->xyz);
    points->rgb = with_color ? g_malloc_n(n + 1, sizeof *points->rgb) : NULL;
    return points;
}

void ov_points_free(OvPoints *points)
{
    if (!points)
        return;
    g_free(points->xyz);
    g_free(points->rgb);
    g_free(points);
}

static size_t depth_pixels(const OvFrame *frame)
{
    return (size_t)frame->depth.width * (size_t)frame->depth.height;
}

OV_VECTORISED float *ov_frame_metres(const OvFrame *frame, const uint16_t *units)
{
    size_t n = depth_pixels(frame);
    float *depth_m = g_new(float, n);
    const float units_per_m = frame->units_per_m;
    const float limit_m = frame->max_depth_m > 0 ? frame->max_depth_m : INFINITY;

    for (size_t i = 0; i < n; i++) {
        float metres = (float)units[i] / units_per_m;

        depth_m[i] = metres < limit_m ? metres : 0;
    }
    return depth_m;
}

static uint16_t *decode_units(const OvFrame *frame, GBytes *bytes, GError **error)
{
    g_autofree uint16_t *units = g_new(uint16_t, depth_pixels(frame));

    return ov_depth_decode(units, frame->depth.width, frame->depth.height, frame->depth_codec, bytes, error)
               ? g_steal_pointer(&units)
               : NULL;
}

float *ov_frame_depth(const OvFrame *frame, GBytes *depth_bytes, GError **error)
{
    g_autofree uint16_t *units = decode_units(frame, depth_bytes, error);

    return units ? ov_frame_metres(frame, units) : NULL;
}

static void look_up_color(uint8_t rgb[3], const OvFrame *frame, const OvImage *image, const float x_in_cam[3])
{
    float x_in_color[3], uv[2];

    ov_rigid_apply(x_in_color, &frame->color_from_depth, x_in_cam);
    ov_camera_project(uv, &frame->color, x_in_color);

    /* The image may have been decoded smaller than the camera's. */
    float u = (uv[0] + 0.5F) * (float)image->width / (float)frame->color.width;
    float v = (uv[1] + 0.5F) * (float)image->height / (float)frame->color.height;

    if (x_in_color[2] > 0 && u >= 0 && u < (float)image->width && v >= 0 && v < (float)image->height)
        memcpy(rgb, image->rgb + 3 * ((size_t)v * (size_t)image->width + (size_t)u), 3);
    else
        memset(rgb, OV_NO_COLOR, 3);
}

static size_t strided_pixels(const OvFrame *frame, int stride)
{
    return (size_t)((frame->depth.width + stride - 1) / stride) *
           (size_t)((frame->depth.height + stride - 1) / stride);
}

/* Appends to `points`, which has the room. */
static void add_frame_points(OvPoints *points, const OvFrame *frame, const float *depth_m,
                             const OvImage *image, int stride)
{
    const OvCamera camera = frame->depth;
    const OvRigid world_from_cam = frame->world_from_cam;
    size_t n = points->n;

    for (int v = 0; v < camera.height; v += stride) {
        const float *row = depth_m + (size_t)v * (size_t)camera.width;

        for (int u = 0; u < camera.width; u += stride) {
            float x_in_cam[3];

            if (row[u] <= 0)
                continue;
            ov_camera_unproject(x_in_cam, &camera, (float)u, (float)v, row[u]);
            ov_rigid_apply(points->xyz[n], &world_from_cam, x_in_cam);
            if (image)
                look_up_color(points->rgb[n], frame, image, x_in_cam);
            else if (points->rgb)
                memset(points->rgb[n], OV_NO_COLOR, 3);
            n++;
        }
    }
    points->n = n;
}

OvPoints *ov_frame_points(const OvFrame *frame, const float *depth_m, const OvImage *image, int stride)
{
    OvPoints *points = ov_points_new(strided_pixels(frame, stride), image != NULL);

    points->n = 0;
    add_frame_points(points, frame, depth_m, image, stride);
    return points;
}

OvImage *ov_scene_image(const OvScene *scene, size_t frame, GError **error)
{
    g_autoptr(GBytes) bytes = ov_scene_color_bytes(scene, frame, error);
    g_autoptr(OvImage) image = bytes ? ov_image_decode(bytes, error) : NULL;
    const OvCamera *camera = &scene->frames[frame].color;

    if (image && image->width == camera->width && image->height == camera->height)
        return g_steal_pointer(&image);
    if (image)
        ov_fail(error, "expected an image of %dx%d, found %dx%d", camera->width, camera->height, image->width,
                image->height);
    if (bytes)
        ov_scene_fail_in(error, scene, frame);
    return NULL;
}

void ov_scene_keep_depth(OvScene *scene)
{
    scene->kept_depth = g_malloc0_n(scene->n_frames, sizeof *scene->kept_depth);
}

void ov_scene_drop_depth(OvScene *scene)
{
    for (size_t f = 0; scene->kept_depth && f < scene->n_frames; f++) {
        kept_pixels -= scene->kept_depth[f] ? depth_pixels(&scene->frames[f]) : 0;
        g_free(scene->kept_depth[f]);
    }
    g_clear_pointer(&scene->kept_depth, g_free);
}

/* Takes over `units`. */
static void keep_if_wanted(const OvScene *scene, size_t frame, uint16_t *units)
{
    const size_t pixels = depth_pixels(&scene->frames[frame]);
    uint16_t *none = NULL;

    if (scene->kept_depth && kept_pixels + pixels <= MOST_KEPT_PIXELS &&
        atomic_compare_exchange_strong(&scene->kept_depth[frame], &none, units))
        kept_pixels += pixels;
    else
        g_free(units);
}

float *ov_scene_depth(const OvScene *scene, size_t frame, GError **error)
{
    if (scene->kept_depth && scene->kept_depth[frame])
        return ov_frame_metres(&scene->frames[frame], scene->kept_depth[frame]);

    g_autoptr(GBytes) bytes = ov_scene_depth_bytes(scene, frame, error);
    uint16_t *units = bytes ? decode_units(&scene->frames[frame], bytes, error) : NULL;
    float *depth_m = units ? ov_frame_metres(&scene->frames[frame], units) : NULL;

    if (units)
        keep_if_wanted(scene, frame, units);
    else if (bytes)
        ov_scene_fail_in(error, scene, frame);
    return depth_m;
}

/* Takes the widest stride that leaves max_points pixels. */
static OvPoints *points_of_frames(const OvScene *scene, size_t max_points, gboolean with_color,
                                  GError **error)
{
    size_t pixels = 0, room = 0;

    for (size_t f = 0; f < scene->n_frames; f++)
        pixels += strided_pixels(&scene->frames[f], 1);

    int stride = max_points ? MAX((int)sqrt((double)pixels / (double)max_points), 1) : 1;

    for (size_t f = 0; f < scene->n_frames; f++)
        room += strided_pixels(&scene->frames[f], stride);

    g_autoptr(OvPoints) points = ov_points_new(room, with_color);

    points->n = 0;
    for (size_t f = 0; f < scene->n_frames; f++) {
        g_autofree float *depth_m = ov_scene_depth(scene, f, error);
        g_autoptr(OvImage) image = NULL;

        if (!depth_m ||
            (with_color && ov_scene_has_color(scene, f) && !(image = ov_scene_image(scene, f, error))))
            return NULL;
        add_frame_points(points, &scene->frames[f], depth_m, image, stride);
    }
    return g_steal_pointer(&points);
}

/* One point from each of n equal runs, at a hashed place so that no pattern of the image's rows shows. */
void ov_points_thin(OvPoints *points, size_t n)
{
    if (points->n <= n)
        return;
    for (size_t i = 0; i < n; i++) {
        size_t first = i * points->n / n, end = (i + 1) * points->n / n;
        size_t kept = first + ov_random_below(&(OvRandom){i}, end - first);

        memmove(points->xyz[i], points->xyz[kept], sizeof *points->xyz);
        if (points->rgb)
            memmove(points->rgb[i], points->rgb[kept], sizeof *points->rgb);
    }
    points->n = n;
}

OvPoints *ov_scene_points(const OvScene *scene, size_t max_points, gboolean with_color, GError **error)
{
    OvPoints *points = scene->n_stored_points ? ov_scene_stored_points(scene, with_color, error)
                                              : points_of_frames(scene, max_points, with_color, error);

    if (points && max_points)
        ov_points_thin(points, max_points);
    return points;
}

/* A mask's points are cleaned in three steps: its rim is eroded, the floor is taken out, and small clusters
 * that lie apart from the rest are dropped as background. */
#include "stages/discover/propose/fragments.h"

#include "base/parallel.h"
#include "geom/voxel.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/mask.h"

#include <math.h>
#include <string.h>

enum { MIN_POINTS = 6, OUTLINE_RAYS = 32 };

typedef struct {
    const OvScene *scene;
    OvDetections *regions;
    const size_t *frames; /* for each of the regions' frames, its position in the scene */
    OvFragments *result;
} Lifter;

/* One keyframe while it is being lifted. */
typedef struct {
    const OvVoxelCloud *cloud;
    OvKeyframe keyframe;
    GArray *fragments;
} Lifted;

static void clear_fragment(void *fragment)
{
    g_clear_pointer(&((OvFragment *)fragment)->points, g_array_unref);
}

static void clear_keyframe(void *keyframe)
{
    g_clear_pointer(&((OvKeyframe *)keyframe)->visible, g_array_unref);
}

static GArray *new_fragments(void)
{
    GArray *fragments = g_array_new(FALSE, FALSE, sizeof(OvFragment));

    g_array_set_clear_func(fragments, clear_fragment);
    return fragments;
}

static void free_lifted(void *data)
{
    Lifted *lifted = data;

    clear_keyframe(&lifted->keyframe);
    g_array_unref(lifted->fragments);
    g_free(lifted);
}

/* Without a mask, the ellipse in the box stands in. */
static bool covers(const OvMaskIndex *mask, OvPixelRect window, float x, float y)
{
    if (mask->run_ends)
        return ov_mask_covers(mask, x, y);
    const float across = (2 * x - window.x0 - window.x1) / (window.x1 - window.x0);
    const float down = (2 * y - window.y0 - window.y1) / (window.y1 - window.y0);

    return across * across + down * down <= 1;
}

/* The visible points in the eroded mask; in the whole mask if it is too thin to erode. A mask may reach a
 * little past its window. */
static GArray *select_points(const GArray *visible, const OvView *view, const OvMaskIndex *mask,
                             OvPixelRect window)
{
    g_autoptr(GArray) inside = g_array_new(FALSE, FALSE, sizeof(OvVisiblePoint));
    g_autoptr(GArray) core = g_array_new(FALSE, FALSE, sizeof(OvVisiblePoint));
    const float rim = ov_tuned.region_margin_rad / 4 * view->camera.fx;
    const float slack_x = (window.x1 - window.x0) / 10, slack_y = (window.y1 - window.y0) / 10;

    for (size_t i = 0; i < visible->len; i++) {
        const OvVisiblePoint *seen = &g_array_index(visible, OvVisiblePoint, i);
        const float x = seen->x, y = seen->y;

        if (x < window.x0 - slack_x || x > window.x1 + slack_x || y < window.y0 - slack_y ||
            y > window.y1 + slack_y || !covers(mask, window, x, y))
            continue;
        g_array_append_val(inside, *seen);
        if (covers(mask, window, x - rim, y) && covers(mask, window, x + rim, y) &&
            covers(mask, window, x, y - rim) && covers(mask, window, x, y + rim))
            g_array_append_val(core, *seen);
    }
    return g_array_ref(core->len > inside->len / 3 ? core : inside);
}

/* Takes out the floor, unless little else is there. That is a rug, a book that lies on it, or the floor
 * itself. Returns whether it was so. */
static bool drop_floor(GArray *points, const Lifted *lifted)
{
    g_autoptr(GArray) above = g_array_new(FALSE, FALSE, sizeof(OvVisiblePoint));

    for (size_t i = 0; i < points->len; i++) {
        const OvVisiblePoint *seen = &g_array_index(points, OvVisiblePoint, i);
        const float *point = lifted->cloud->points->xyz[seen->point];
        const OvRoomLayout layout = ov_layout_at(&lifted->keyframe.layout, point);

        if (!layout.floor_seen || ov_layout_height(&layout, point[2]) > ov_tuned.shell_thickness_m)
            g_array_append_val(above, *seen);
    }
    if (above->len <= points->len / 3)
        return true;
    g_array_append_vals(g_array_set_size(points, 0), above->data, above->len);
    return false;
}

/* Keeps the clusters that are not much smaller than the largest. Hidden parts may split an object. */
static void keep_main_clusters(OvFragment *fragment, const GArray *points, const OvVoxelCloud *cloud)
{
    const size_t count = points->len;
    g_autofree float *xyz = g_new(float, 3 * count);
    g_autofree int32_t *cluster = g_new(int32_t, count);
    g_autofree size_t *sizes = g_new0(size_t, count);
    double depth = 0;
    size_t largest = 0;

    for (size_t i = 0; i < count; i++) {
        const OvVisiblePoint *seen = &g_array_index(points, OvVisiblePoint, i);

        memcpy(xyz + 3 * i, cloud->points->xyz[seen->point], sizeof(float[3]));
        depth += seen->depth;
    }
    fragment->depth = (float)(depth / (double)count);
    ov_cluster_points(xyz, count, fragment->depth * (cloud->spacing + ov_tuned.region_margin_rad), cluster);
    for (size_t i = 0; i < count; i++) {
        sizes[cluster[i]]++;
        largest = MAX(largest, sizes[cluster[i]]);
    }
    fragment->points = g_array_new(FALSE, FALSE, sizeof(int32_t));
    for (size_t i = 0; i < count; i++)
        if ((float)sizes[cluster[i]] >= ov_tuned.cluster_share * (float)largest)
            g_array_append_val(fragment->points, g_array_index(points, OvVisiblePoint, i).point);
    fragment->compact = (float)fragment->points->len / (float)count;
}

/* 0 outside the image. */
static float depth_at(const OvView *view, float x, float y)
{
    const bool inside = x >= 0 && y >= 0 && x < (float)view->camera.width && y < (float)view->camera.height;

    return inside ? view->depth[(int)y * view->camera.width + (int)x] : 0;
}

/* Finds the mask's outline along rays from the window's centre, and compares the depths to either side of it.
 */
static float measure_relief(const OvView *view, const OvMaskIndex *mask, OvPixelRect window)
{
    const float width = window.x1 - window.x0, height = window.y1 - window.y0;
    const float centre[2] = {window.x0 + width / 2, window.y0 + height / 2};
    const float reach = ov_tuned.region_margin_rad * view->camera.fx;
    float relief = 0, tried = 1;

    for (int ray = 0; ray < OUTLINE_RAYS; ray++) {
        const float angle = 2 * (float)G_PI * (float)ray / OUTLINE_RAYS;
        const float dx = cosf(angle) * width, dy = sinf(angle) * height, length = hypotf(dx, dy);
        const float across = dx / length, down = dy / length;
        int steps = (int)(0.4f * length); /* of 2 pixels, from beyond the window's corner */

        while (steps > 0 && !covers(mask, window, centre[0] + 2 * (float)steps * across,
                                    centre[1] + 2 * (float)steps * down))
            steps--;
        const float inner = MAX(2 * (float)steps - reach, (float)steps), outer = 2 * (float)steps + reach;
        const float inside = depth_at(view, centre[0] + inner * across, centre[1] + inner * down);
        const float outside = depth_at(view, centre[0] + outer * across, centre[1] + outer * down);

        if (steps > 0 && inside > 0 && outside > 0) {
            tried++;
            relief += fabsf(outside - inside) > ov_tuned.depth_tolerance * inside
                          ? copysignf(1, outside - inside)
                          : 0;
        }
    }
    return relief / tried;
}

static bool touches_edge(const OvView *view, const float box2d[4])
{
    const float width = (float)view->color.width, height = (float)view->color.height,
                margin = ov_tuned.truncation_margin * width;

    return box2d[0] < margin || box2d[1] < margin || box2d[2] > width - margin || box2d[3] > height - margin;
}

static void lift_region(Lifted *lifted, const OvView *view, const GArray *visible,
                        const OvFrameDetections *regions, size_t number)
{
    const OvDetection *region = &regions->detections[number];
    const OvPixelRect window = ov_view_window(view, region->box);

    if (!(ov_window_area(window) > 0) || region->score < ov_tuned.min_region_score)
        return;
    g_auto(OvMaskIndex) mask = ov_mask_index(&region->mask, view);
    g_autoptr(GArray) points = select_points(visible, view, &mask, window);
    OvFragment fragment = {.region = number,
                           .score = MIN(region->score, 1),
                           .quality = region->quality,
                           .weight = sqrtf(MIN(region->score, 1)),
                           .truncated = touches_edge(view, region->box)};

    memcpy(fragment.box2d, region->box, sizeof fragment.box2d);
    fragment.on_floor = drop_floor(points, lifted);
    if (points->len < MIN_POINTS)
        return;
    keep_main_clusters(&fragment, points, lifted->cloud);
    fragment.relief = measure_relief(view, &mask, window);
    g_array_append_val(lifted->fragments, fragment);
}

static void *lift_frame(size_t item, void *context, GError **error)
{
    const Lifter *lifter = context;
    const OvVoxelCloud *cloud = lifter->result->cloud;
    const size_t listed = g_array_index(cloud->keyframes, size_t, item);
    g_autoptr(OvSceneDetections) regions =
        ov_detections_get_frame(lifter->regions, lifter->scene->name, listed, error);
    g_autoptr(OvView) view = regions ? ov_view_read(lifter->scene, lifter->frames[listed], error) : NULL;

    if (!view)
        return NULL;
    g_autoptr(GArray) visible = ov_voxel_cloud_visible(cloud, view);
    const OvRoomLayout layout = ov_layout_of_view(view, lifter->result->floors);
    Lifted *lifted = g_new(Lifted, 1);

    *lifted = (Lifted){.cloud = cloud,
                       .keyframe = {.frame = lifter->frames[listed],
                                    .listed = listed,
                                    .visible = g_array_sized_new(FALSE, FALSE, sizeof(int32_t), visible->len),
                                    .layout = layout},
                       .fragments = new_fragments()};
    for (size_t i = 0; i < visible->len; i++)
        g_array_append_val(lifted->keyframe.visible, g_array_index(visible, OvVisiblePoint, i).point);
    for (size_t i = 0; i < regions->frames->n; i++)
        lift_region(lifted, view, visible, regions->frames, i);
    return lifted;
}

static gboolean keep_frame(size_t item, void *result, void *context, G_GNUC_UNUSED GError **error)
{
    OvFragments *all = ((Lifter *)context)->result;
    Lifted *lifted = result;

    g_array_append_val(all->keyframes, lifted->keyframe);
    lifted->keyframe.visible = NULL;
    for (size_t i = 0; i < lifted->fragments->len; i++) {
        OvFragment *fragment = &g_array_index(lifted->fragments, OvFragment, i);

        fragment->keyframe = (int32_t)item;
        g_array_append_val(all->fragments, *fragment);
        fragment->points = NULL;
    }
    return TRUE;
}

OvFragments *ov_fragments_lift(const OvScene *scene, OvDetections *regions, const char *regions_path,
                               GError **error)
{
    g_auto(GStrv) names = ov_detections_frame_names(regions, scene->name, error);

    if (!names)
        return NULL;
    const size_t count = g_strv_length(names);
    g_autofree size_t *frames = g_new(size_t, count);
    g_autoptr(OvFragments) result = g_new0(OvFragments, 1);
    Lifter lifter = {scene, regions, frames, result};
    const OvJob job = {NULL, lift_frame, keep_frame, free_lifted, &lifter};

    result->fragments = new_fragments();
    result->keyframes = g_array_new(FALSE, FALSE, sizeof(OvKeyframe));
    g_array_set_clear_func(result->keyframes, clear_keyframe);
    for (size_t i = 0; i < count; i++) {
        const int frame = ov_scene_find_frame(scene, names[i]);

        if (frame < 0) {
            ov_fail(error, "%s: scene %s has no frame %s; were the regions made from other scenes?",
                    regions_path, scene->name, names[i]);
            return NULL;
        }
        frames[i] = (size_t)frame;
    }
    return (result->floors = ov_scene_floors(scene, NULL, error)) &&
                   (result->cloud = ov_voxel_cloud_new(scene, frames, count, error)) &&
                   ov_parallel(&job, 0, result->cloud->keyframes->len, error)
               ? g_steal_pointer(&result)
               : NULL;
}

void ov_fragments_free(OvFragments *fragments)
{
    if (!fragments)
        return;
    ov_voxel_cloud_free(fragments->cloud);
    ov_floors_free(fragments->floors);
    g_array_unref(fragments->keyframes);
    g_array_unref(fragments->fragments);
    g_free(fragments);
}

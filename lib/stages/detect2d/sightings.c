#include "stages/detect2d/sightings.h"

#include "geom/outline.h"

#include <math.h>
#include <string.h>

#define SAMPLES_ACROSS 160
#define MARGIN_M 0.03F
#define MIN_SAMPLES 4
#define MIN_SIDE_PIXELS 4
/* Of a box's outline, the share that its own points must fill; with less, something else hides it. */
#define MIN_VISIBLE 0.1F

OvBoxes *ov_proposals_read(const char *path, OvScenes *scenes, const OvDetect2dOptions *options,
                           GError **error)
{
    const OvNames *names = ov_scenes_names(scenes);
    g_autoptr(OvNames) own = ov_shard_names(names, options->shard);
    g_autoptr(OvBoxes) all = ov_boxes_read_for(path, own, error);
    size_t row, end;

    if (!all ||
        !ov_protocol_check(ov_scenes_protocol(scenes), ov_scenes_path(scenes), &all->protocol, path, error) ||
        !(options->partial ||
          ov_check_scenes_shared(all->scenes, path, names, ov_scenes_path(scenes), error)))
        return NULL;

    OvBoxes *proposals = ov_boxes_new_like(all);

    for (char **name = own->name; name < own->name + own->n; name++) {
        if (!ov_boxes_find_scene(&row, &end, all, *name))
            continue;
        ov_boxes_add_scene(proposals, *name);
        for (; row < end; row++)
            ov_boxes_add_row(proposals, all, row);
    }
    return proposals;
}

static gboolean is_in_sight(OvSighting *sighting, const OvBox *box, const OvFrame *frame,
                            const OvPoints *points, int stride)
{
    const OvRigid color_from_world = ov_frame_color_from_world(frame);
    float *bounds = sighting->bounds;

    if (!ov_box_image_bounds(bounds, box, &color_from_world, &frame->color))
        return FALSE;

    const float width = bounds[2] - bounds[0], height = bounds[3] - bounds[1];
    const size_t samples = ov_box_count_points(box, (const float *)points->xyz, points->n, MARGIN_M);

    /* Both as areas on the plane at a depth of 1, since the two cameras may differ. */
    sighting->weight = (float)samples * (float)(stride * stride) / (frame->depth.fx * frame->depth.fy);
    return samples >= MIN_SAMPLES && MIN(width, height) >= MIN_SIDE_PIXELS &&
           sighting->weight >= MIN_VISIBLE * width * height / (frame->color.fx * frame->color.fy);
}

GArray *ov_sight_proposals(const OvBoxes *proposals, const OvScene *scene, size_t frame, GError **error)
{
    const int stride = MAX(scene->frames[frame].depth.width / SAMPLES_ACROSS, 1);
    g_autofree float *depth = ov_scene_depth(scene, frame, error);
    size_t first, end;

    if (!depth)
        return NULL;

    g_autoptr(OvPoints) points = ov_frame_points(&scene->frames[frame], depth, NULL, stride);
    GArray *sightings = g_array_new(FALSE, FALSE, sizeof(OvSighting));

    ov_boxes_find_scene(&first, &end, proposals, scene->name);
    for (OvSighting sighting = {.row = first}; sighting.row < end; sighting.row++)
        if (is_in_sight(&sighting, &proposals->box[sighting.row], &scene->frames[frame], points, stride))
            g_array_append_val(sightings, sighting);
    return sightings;
}

OvImage *ov_crop(const OvImage *image, const float bounds[4])
{
    const int left = (int)bounds[0], top = (int)bounds[1];
    OvImage *part = ov_image_new(MIN((int)ceilf(bounds[2]), image->width) - left,
                                 MIN((int)ceilf(bounds[3]), image->height) - top);

    for (int y = 0; y < part->height; y++)
        memcpy(part->rgb + 3 * (size_t)(y * part->width),
               image->rgb + 3 * (size_t)((top + y) * image->width + left), 3 * (size_t)part->width);
    return part;
}

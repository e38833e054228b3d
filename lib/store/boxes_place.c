#include "store/boxes_place.h"

#include "geom/place.h"
#include "store/frame_check.h"

#include <math.h>

#define MAX_POINT_REACH_M 16384 /* within this, a float is exact to a millimetre */

OvBox ov_boxes_placed(const OvBoxes *boxes, size_t row, const OvRigid *world_from_source)
{
    const float *rotations = ov_boxes_column(boxes, OV_ROTATION, 4);
    double centre[3];

    ov_boxes_centre(centre, boxes, row);
    return ov_box_place(boxes->box[row], centre, rotations ? rotations + 4 * row : NULL, world_from_source);
}

void ov_boxes_move_points(OvBoxes *boxes, size_t row, const OvRigid *target_from_source)
{
    size_t count;
    const float *xyz = ov_boxes_points(&count, boxes, row);
    g_autofree float *moved = g_new(float, 3 * count);

    for (size_t i = 0; i < count; i++)
        ov_rigid_apply(moved + 3 * i, target_from_source, xyz + 3 * i);
    if (count)
        ov_boxes_set_points(boxes, row, moved, count);
}

gboolean ov_boxes_move_to_world(OvBoxes *boxes, OvScenes *scenes, GError **error)
{
    for (size_t s = 0; s < boxes->scenes->n; s++) {
        const int index = ov_names_find(ov_scenes_names(scenes), boxes->scenes->name[s]);

        if (index < 0)
            continue;

        g_autoptr(OvScene) scene = ov_scenes_get(scenes, (size_t)index, error);

        if (!scene)
            return FALSE;
        for (size_t row = boxes->offsets[s]; row < boxes->offsets[s + 1]; row++) {
            boxes->box[row] = ov_boxes_placed(boxes, row, &scene->world_from_source);
            ov_boxes_move_points(boxes, row, &scene->world_from_source);
        }
    }
    ov_boxes_remove_column(boxes, OV_ROTATION);
    ov_boxes_remove_column(boxes, OV_CENTRE_REST);
    g_strlcpy(boxes->protocol.coordinates, ov_scenes_protocol(scenes)->coordinates, OV_PROTOCOL_WORD);
    return TRUE;
}

void ov_boxes_add_moved(OvBoxes *moved, const OvBoxes *boxes, size_t row, const OvRigid *world_from_target,
                        bool with_points)
{
    const OvBox *box = &boxes->box[row];
    const double c = cos((double)box->yaw), s = sin((double)box->yaw);
    const OvRigid world_from_box = {{{c, -s, 0, box->x}, {s, c, 0, box->y}, {0, 0, 1, box->z}}};
    const OvRigid target_from_world = ov_rigid_inverse(world_from_target);
    const OvRigid target_from_box = ov_rigid_compose(&target_from_world, &world_from_box);
    const double centre[] = {target_from_box.m[0][3], target_from_box.m[1][3], target_from_box.m[2][3]};
    const double reach = fmax(fmax(fabs(centre[0]), fabs(centre[1])), fabs(centre[2]));
    size_t added = ov_boxes_add_row(moved, boxes, row);

    ov_boxes_set_centre(moved, added, centre);
    moved->box[added].yaw = (float)remainder(box->yaw - ov_source_heading(world_from_target), 2 * G_PI);
    ov_rigid_quaternion(ov_boxes_column(moved, OV_ROTATION, 4) + 4 * added, &target_from_box);
    if (with_points && reach < MAX_POINT_REACH_M)
        ov_boxes_move_points(moved, added, &target_from_world);
    else if (moved->points)
        ov_boxes_set_points(moved, added, NULL, 0);
}

gboolean ov_boxes_place(OvBoxes *boxes, const char *path, OvScenes *scenes, gboolean from_source,
                        GError **error)
{
    const char *stated = boxes->protocol.coordinates;
    const gboolean in_source = g_str_equal(stated, "source") || from_source;

    if (from_source && *stated && !g_str_equal(stated, "source"))
        return ov_misuse(error, "%s: --from-source was given, but it is in %s coordinates", path, stated);
    if ((in_source && !ov_boxes_move_to_world(boxes, scenes, error)) ||
        !ov_protocol_check(ov_scenes_protocol(scenes), ov_scenes_path(scenes), &boxes->protocol, path,
                           error) ||
        (!*boxes->protocol.dataset && !ov_boxes_check_frame(boxes, path, scenes, error)))
        return FALSE;
    boxes->protocol = *ov_scenes_protocol(scenes);
    return TRUE;
}

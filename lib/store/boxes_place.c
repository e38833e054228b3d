#include "store/boxes_place.h"

#include "geom/place.h"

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

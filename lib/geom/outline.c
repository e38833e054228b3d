#include "geom/outline.h"

#include <glib.h>
#include <math.h>

#define NEAREST_M 0.02F

const int ov_box_edges[OV_BOX_EDGES][2] = {{0, 1}, {1, 2}, {2, 3}, {3, 0}, {4, 5}, {5, 6},
                                           {6, 7}, {7, 4}, {0, 4}, {1, 5}, {2, 6}, {3, 7}};

size_t ov_box_outline(float edges[OV_BOX_EDGES][2][2], const OvBox *box, const OvRigid *cam_from_world,
                      const OvCamera *camera)
{
    float corners[8][3];
    size_t count = 0;

    ov_box_corners(box, corners);
    for (int i = 0; i < 8; i++)
        ov_rigid_apply(corners[i], cam_from_world, corners[i]);
    for (int edge = 0; edge < OV_BOX_EDGES; edge++) {
        if (corners[ov_box_edges[edge][0]][2] < NEAREST_M && corners[ov_box_edges[edge][1]][2] < NEAREST_M)
            continue;
        for (int end = 0; end < 2; end++) {
            const float *from = corners[ov_box_edges[edge][end]], *to = corners[ov_box_edges[edge][1 - end]];
            const float cut = from[2] < NEAREST_M ? (NEAREST_M - from[2]) / (to[2] - from[2]) : 0;
            const float point[3] = {from[0] + cut * (to[0] - from[0]), from[1] + cut * (to[1] - from[1]),
                                    MAX(from[2], NEAREST_M)};

            ov_camera_project(edges[count][end], camera, point);
        }
        count++;
    }
    return count;
}

bool ov_box_image_bounds(float bounds[4], const OvBox *box, const OvRigid *cam_from_world,
                         const OvCamera *camera)
{
    const float size[2] = {(float)camera->width, (float)camera->height};
    float edges[OV_BOX_EDGES][2][2];
    const size_t count = ov_box_outline(edges, box, cam_from_world, camera);

    for (int axis = 0; axis < 2; axis++) {
        float low = INFINITY, high = -INFINITY;

        for (size_t edge = 0; edge < count; edge++)
            for (int end = 0; end < 2; end++) {
                low = MIN(low, edges[edge][end][axis] + 0.5F);
                high = MAX(high, edges[edge][end][axis] + 0.5F);
            }
        bounds[axis] = MAX(low, 0);
        bounds[axis + 2] = MIN(high, size[axis]);
    }
    return bounds[0] < bounds[2] && bounds[1] < bounds[3];
}

OvRigid ov_rigid_looking(const float eye[3], double heading, double pitch)
{
    const double c = cos(heading), s = sin(heading), level = cos(pitch), rise = sin(pitch);

    return (OvRigid){
        {{s, c * rise, c * level, eye[0]}, {-c, s * rise, s * level, eye[1]}, {0, -level, rise, eye[2]}}};
}

float ov_rectangle_iou(const float a[4], const float b[4])
{
    const float width = MIN(a[2], b[2]) - MAX(a[0], b[0]), height = MIN(a[3], b[3]) - MAX(a[1], b[1]);
    const float areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]);

    return width > 0 && height > 0 ? width * height / (areas - width * height) : 0;
}

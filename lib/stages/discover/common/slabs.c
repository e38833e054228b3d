#include "stages/discover/common/slabs.h"

#include <math.h>

OvSlabs ov_slabs_of_box(const OvBox *box, float yaw, const float origin[3])
{
    const float c = cosf(yaw), s = sinf(yaw), dx = box->x - origin[0], dy = box->y - origin[1];
    const float centre[3] = {c * dx + s * dy, c * dy - s * dx, box->z - origin[2]};
    const bool crosswise = cosf(2 * (box->yaw - yaw)) < 0;
    const float size[3] = {crosswise ? box->w : box->l, crosswise ? box->l : box->w, box->h};
    OvSlabs slabs;

    for (int k = 0; k < 3; k++) {
        slabs.low[k] = centre[k] - size[k] / 2;
        slabs.high[k] = centre[k] + size[k] / 2;
    }
    return slabs;
}

OvBox ov_box_of_slabs(const OvSlabs *slabs, float yaw, const float origin[3])
{
    const float c = cosf(yaw), s = sinf(yaw);
    float centre[3], size[3];

    for (int k = 0; k < 3; k++) {
        centre[k] = (slabs->low[k] + slabs->high[k]) / 2;
        size[k] = fmaxf(slabs->high[k] - slabs->low[k], OV_MIN_SIZE_M);
    }
    return (OvBox){.x = origin[0] + c * centre[0] - s * centre[1],
                   .y = origin[1] + s * centre[0] + c * centre[1],
                   .z = origin[2] + centre[2],
                   .l = size[0],
                   .w = size[1],
                   .h = size[2],
                   .yaw = yaw};
}

OvBox ov_box_thickened(OvBox box, float thickness)
{
    box.l = fmaxf(box.l, thickness);
    box.w = fmaxf(box.w, thickness);
    box.h = fmaxf(box.h, thickness);
    return box;
}

OvBox ov_box_joined(const OvBox *box, const OvBox *other)
{
    const float origin[3] = {box->x, box->y, box->z};
    const OvSlabs more = ov_slabs_of_box(other, box->yaw, origin);
    OvSlabs both = ov_slabs_of_box(box, box->yaw, origin);

    for (int k = 0; k < 3; k++) {
        both.low[k] = fminf(both.low[k], more.low[k]);
        both.high[k] = fmaxf(both.high[k], more.high[k]);
    }
    return ov_box_of_slabs(&both, box->yaw, origin);
}

void ov_slabs_blend(OvSlabs *slabs, const OvSlabs *other, float share)
{
    for (int k = 0; k < 3; k++) {
        slabs->low[k] += share * (other->low[k] - slabs->low[k]);
        slabs->high[k] += share * (other->high[k] - slabs->high[k]);
    }
}

OvBox ov_box_between(const OvBox *box, const OvBox *other, float share)
{
    const float origin[3] = {box->x, box->y, box->z};
    const OvSlabs towards = ov_slabs_of_box(other, box->yaw, origin);
    OvSlabs slabs = ov_slabs_of_box(box, box->yaw, origin);

    ov_slabs_blend(&slabs, &towards, share);
    return ov_box_of_slabs(&slabs, box->yaw, origin);
}

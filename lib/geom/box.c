#include "geom/box.h"

#include <math.h>
#include <string.h>

bool ov_box_is_valid(const OvBox *box)
{
    return isfinite(box->x) && isfinite(box->y) && isfinite(box->z) && isfinite(box->yaw) &&
           isfinite(box->l) && isfinite(box->w) && isfinite(box->h) && box->l > 0 && box->w > 0 && box->h > 0;
}

double ov_box_volume(const OvBox *box)
{
    return (double)box->l * (double)box->w * (double)box->h;
}

void ov_box_corners(const OvBox *box, float corners[8][3])
{
    const float c = cosf(box->yaw), s = sinf(box->yaw);

    for (int k = 0; k < 8; k++) {
        const float along = (k % 4 == 0 || k % 4 == 3 ? box->l : -box->l) / 2;
        const float across = (k % 4 < 2 ? box->w : -box->w) / 2;

        corners[k][0] = box->x + c * along - s * across;
        corners[k][1] = box->y + s * along + c * across;
        corners[k][2] = box->z + (k < 4 ? -box->h : box->h) / 2;
    }
}

bool ov_box_contains(const OvBox *box, const float point[3], float margin)
{
    const float reach = (box->l + box->w) / 2 + 2 * fabsf(margin); /* most points then need no sine */

    return fabsf(point[0] - box->x) <= reach && fabsf(point[1] - box->y) <= reach &&
           ov_box_count_points(box, point, 1, margin) == 1;
}

/* A box grown by a margin, ready for many points. */
typedef struct {
    float centre[3], half[3], cos_yaw, sin_yaw;
} Bounds;

static Bounds bounds_of(const OvBox *box, float margin)
{
    return (Bounds){{box->x, box->y, box->z},
                    {box->l / 2 + margin, box->w / 2 + margin, box->h / 2 + margin},
                    cosf(box->yaw),
                    sinf(box->yaw)};
}

static inline bool holds(const Bounds *b, const float point[3])
{
    const float dx = point[0] - b->centre[0], dy = point[1] - b->centre[1], dz = point[2] - b->centre[2];
    const float past_l = fabsf(b->cos_yaw * dx + b->sin_yaw * dy) - b->half[0];
    const float past_w = fabsf(b->cos_yaw * dy - b->sin_yaw * dx) - b->half[1];

    return (past_l <= 0) & (past_w <= 0) & (fabsf(dz) <= b->half[2]);
}

size_t ov_box_count_points(const OvBox *box, const float *xyz, size_t count, float margin)
{
    const Bounds bounds = bounds_of(box, margin);
    size_t inside = 0;

    for (size_t i = 0; i < count; i++)
        inside += holds(&bounds, xyz + 3 * i);
    return inside;
}

size_t ov_box_select_points(float *inside, const OvBox *box, const float *xyz, size_t count, float margin)
{
    const Bounds bounds = bounds_of(box, margin);
    size_t kept = 0;

    for (size_t i = 0; i < count; i++)
        if (holds(&bounds, xyz + 3 * i))
            memmove(inside + 3 * kept++, xyz + 3 * i, 3 * sizeof *xyz);
    return kept;
}

size_t ov_boxes_with_points(const OvBox *boxes, size_t box_count, const float *xyz, size_t count)
{
    enum { BLOCK = 1024 };
    const float depth_noise_m = 0.03f;
    size_t holding = 0;

    for (size_t b = 0; b < box_count; b++) {
        for (size_t i = 0; i < count; i += BLOCK) {
            if (ov_box_count_points(&boxes[b], xyz + 3 * i, count - i < BLOCK ? count - i : BLOCK,
                                    depth_noise_m) > 0) {
                holding++;
                break;
            }
        }
    }
    return holding;
}

OvBox ov_box_aligned(const OvBox *box)
{
    const float c = fabsf(cosf(box->yaw)), s = fabsf(sinf(box->yaw));

    return (OvBox){box->x, box->y, box->z, c * box->l + s * box->w, s * box->l + c * box->w, box->h, 0};
}

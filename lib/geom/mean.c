#include "geom/mean.h"

#include "geom/fit.h"

#include <glib.h>
#include <math.h>

void ov_box_sum_add(OvBoxSum *sum, const OvBox *box, double weight)
{
    if (sum->weight == 0)
        sum->first_yaw = box->yaw;

    const float turn = ov_quarter_yaw(box->yaw - sum->first_yaw);
    const bool swap = lroundf((box->yaw - sum->first_yaw - turn) / (float)G_PI_2) % 2 != 0;

    sum->weight += weight;
    sum->x += weight * box->x;
    sum->y += weight * box->y;
    sum->z += weight * box->z;
    sum->l += weight * (swap ? box->w : box->l);
    sum->w += weight * (swap ? box->l : box->w);
    sum->h += weight * box->h;
    sum->turn += weight * turn;
}

OvBox ov_box_sum_mean(const OvBoxSum *sum)
{
    const double k = 1 / sum->weight;

    return (OvBox){(float)(k * sum->x),
                   (float)(k * sum->y),
                   (float)(k * sum->z),
                   (float)(k * sum->l),
                   (float)(k * sum->w),
                   (float)(k * sum->h),
                   sum->first_yaw + (float)(k * sum->turn)};
}

/* A weighted mean of boxes, each written in the form whose yaw is nearest the first one's. */
#pragma once

#include "geom/box.h"

/* Start from all zeros. */
typedef struct {
    double weight, x, y, z, l, w, h, turn;
    float first_yaw;
} OvBoxSum;

void ov_box_sum_add(OvBoxSum *sum, const OvBox *box, double weight);

/* The sum's weight must be positive. */
OvBox ov_box_sum_mean(const OvBoxSum *sum);

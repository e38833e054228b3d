/* What the size of a capture's depth readings says about their unit. */
#pragma once

#include "geom/depth_view.h"

enum { MILLIMETRES = 1000 };

/* In units per metre: millimetres; TUM; RealSense L515 and D405; Replica; KITTI's kind; centimetres. */
static const double SCALES[] = {MILLIMETRES, 5000, 4000, 10000, 6553.5, 256, 100};
/* A room's median reading lies in the first range, and usually in the second. */
static const double ROOM_MEDIAN_M[2] = {0.1, 15}, USUAL_MEDIAN_M[2] = {0.7, 6};
/* With a median in this range, readings are millimetres and nothing finer. */
static const double SURELY_MILLIMETRES[2] = {500, 3500};

typedef struct {
    double median, far; /* the second is the 98th percentile; both are 0 without a reading */
    unsigned step;      /* the greatest number that divides them all */
} Readings;

static inline gboolean is_within(double value, const double range[2])
{
    return value >= range[0] && value <= range[1];
}

Readings ov_readings_measure(const GArray *views);
/* Sensors that count finer than millimetres often just multiply them, which the step shows. */
gboolean ov_readings_are_millimetres(Readings readings);

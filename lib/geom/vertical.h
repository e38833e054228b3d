/* The direction along which, and across which, a room's surfaces mostly face. */
#pragma once

#include <glib.h>
#include <math.h>

typedef struct {
    double x, y, z;
} OvVector;

static inline double ov_dot(OvVector a, OvVector b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline OvVector ov_cross(OvVector a, OvVector b)
{
    return (OvVector){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static inline OvVector ov_scaled(OvVector a, double by)
{
    return (OvVector){a.x * by, a.y * by, a.z * by};
}

/* a + b * by */
static inline OvVector ov_add_scaled(OvVector a, OvVector b, double by)
{
    return (OvVector){a.x + b.x * by, a.y + b.y * by, a.z + b.z * by};
}

static inline double ov_length(OvVector a)
{
    return sqrt(ov_dot(a, a));
}

/* Zero stays zero. */
static inline OvVector ov_unit(OvVector a)
{
    return ov_scaled(a, ov_length(a) > 0 ? 1 / ov_length(a) : 0);
}

/* Some unit vector at right angles. */
static inline OvVector ov_across(OvVector a)
{
    return ov_unit(ov_cross(a, fabs(a.x) < 0.5 ? (OvVector){1, 0, 0} : (OvVector){0, 1, 0}));
}

/* All but the first are shares of the normals. */
typedef struct {
    OvVector direction;
    double facing, opposed; /* along it, and against it */
    double support;         /* those and the ones across it */
    double firmness;        /* that resist the tilt that they resist least; one wall alone gives 0 */
} OvVertical;

/* The best direction within max_angle (radians) of `guess`. `normals` is a GArray of unit OvVector. */
OvVertical ov_fit_vertical(const GArray *normals, OvVector guess, double max_angle);

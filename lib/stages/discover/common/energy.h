/* How badly a box explains a detection: a sum of penalties, each 0 for a perfect fit. */
#pragma once

#include "stages/discover/common/evidence.h"
#include "stages/discover/common/slabs.h"
#include "store/vocab.h"

enum { OV_INNER_RAYS = OV_INNER / 2, OV_RAYS = OV_INNER_RAYS + OV_RING };

/* The evidence in the axes of one yaw, as columns for the vector unit, and what is expected of the class. */
typedef struct {
    const OvEvidence *evidence;
    float yaw;
    float point[3][OV_DRAWS]; /* drawn in proportion to weight */
    float inverse_ray[3][OV_RAYS], depth[OV_RAYS];
    int ring_rays; /* they follow the inner ones */
    float side[OV_SIDES][3];
    float centre_ray[3];
    float wall_low[2], wall_high[2];  /* along each level axis; infinite where there is none */
    float extent[2];                  /* the window's width and height at the object, in metres */
    float noise;                      /* the depth's error there */
    float typical[3], log_typical[3]; /* width, depth and height */
    float scale;                      /* their geometric mean, to which tolerances are in proportion */
    float prior_weight;               /* how much they count */
    OvRests rests;
} OvEnergy;

/* `evidence` must outlive the energy. */
void ov_energy_init(OvEnergy *energy, const OvEvidence *evidence, const OvClass *kind, float yaw);
/* The slabs start at the camera, and are turned by the energy's yaw. */
float ov_energy_of(const OvEnergy *energy, const OvSlabs *slabs);

/* The same penalties, weighted by how much each says against the detection's being of this class. */
float ov_energy_to_score(const OvEnergy *energy, const OvSlabs *slabs);

/* The penalty for the box's size alone. The class must have a size. */
float ov_size_penalty(const OvBox *box, const OvClass *kind);

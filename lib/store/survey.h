/* A scene of any size, with its floors, to be taken a tile at a time. */
#pragma once

#include "geom/box_tree.h"
#include "geom/tiles.h"
#include "store/scenes.h"

/* From the scene's frames, and from `points` too unless that is NULL. Frames tell floors from ceilings
 * better. */
OV_CHECKED OvFloors *ov_scene_floors(const OvScene *scene, const OvPoints *points, GError **error);

typedef struct {
    const OvPoints *points;
    const OvFloors *floors;
    GArray *tiles; /* OvTile */
    float stray_share;
    OvBoxTree *cubes; /* around groups of points */
    size_t *offsets;  /* (cubes->n + 1) into `order` */
    uint32_t *order;  /* the points' rows, cube by cube */
} OvSurvey;

/* Plans tiles as ov_tiles_plan() does. The points and floors must outlive it. */
OvSurvey *ov_survey_new(const OvPoints *points, const OvFloors *floors);
void ov_survey_free(OvSurvey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvSurvey, ov_survey_free)

/* The tile's points, in its own frame. */
OvPoints *ov_survey_tile_points(const OvSurvey *survey, const OvTile *tile);

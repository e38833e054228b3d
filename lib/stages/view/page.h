/* The parts of the scenes page's data, and how they are encoded. */
#pragma once

#include "base/tree.h"
#include "stages/view/show.h"

enum { OV_BOX_VALUES = sizeof(OvBox) / sizeof(float) };

/* What is not finite becomes 0, since JSON cannot hold it. */
json_t *ov_floats_json(const float *values, size_t n);
json_t *ov_box_json(const OvBox *box);
json_t *ov_base64_json(const void *bytes, size_t size);
/* The image's part x0, y0, x1, y1, averaged down to this size, as a JPEG in base64. */
json_t *ov_jpeg_json(const OvImage *image, const int part[4], int width, int height);

/* Positions are 16-bit steps from an origin. */
typedef struct {
    float origin[3], step;
} OvGrid;

/* Removes the stray points that lie outside it, far from the rest. That keeps the steps small. */
OvGrid ov_grid_around(OvPoints *points, const OvOverview *overview);
/* At most `most` of xyz (count, 3), evenly spread, in base64. */
json_t *ov_grid_json(const OvGrid *grid, const float *xyz, size_t count, size_t most);

/* All of the scene's objects in the file's order, each with its photo, its views and its points. */
OV_CHECKED json_t *ov_objects_json(const OvShow *show, const OvScene *scene, const OvGrid *grid,
                                   GError **error);

/* The scene's origin and earlier corrections, with the objects that they fit. */
json_t *ov_scene_edits_json(const OvShow *show, const OvScene *scene, const OvPoints *points);
/* Those trees of the chosen scenes, then the corrections of all other scenes, so that saving loses none. */
json_t *ov_all_edits_json(const OvShow *show, const GPtrArray *chosen);

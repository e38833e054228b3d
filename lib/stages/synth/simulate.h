/* A simulated 2D detector: it reads the rendered instance map, and adds a real detector's kinds of error. */
#pragma once

#include "stages/synth/render.h"

typedef struct {
    int pixels;
    int bounds[4]; /* left, top, and one past the right and bottom */
} OvSighting;

/* How much the rendering shows of each of the room's objects. */
void ov_find_sightings(OvSighting sightings[OV_ROOM_MAX_OBJECTS], const OvRendering *rendering);

/* Appends a COCO result, as ",\n{...}", for each detection. A category's id is its OvKindId plus 1. */
void ov_simulate_detections(GString *text, const OvRoom *room, const OvRendering *rendering,
                            const OvSighting *sightings, int64_t image_id, gboolean masks, OvRandom *random);

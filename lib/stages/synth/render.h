/* Casts rays at a generated room. */
#pragma once

#include "base/image.h"
#include "geom/camera.h"
#include "stages/synth/room.h"

enum { OV_NO_OBJECT = -1 };

typedef struct {
    OvImage *colour;
    uint16_t *depth; /* (height, width) millimetres, with a depth sensor's noise and holes */
    int8_t *object;  /* (height, width) which of the room's objects each pixel shows, or OV_NO_OBJECT */
} OvRendering;

/* The camera stands inside the walls. */
OvRendering *ov_render(const OvRoom *room, const OvCamera *camera, const OvRigid *room_from_cam,
                       OvRandom *random);
void ov_rendering_free(OvRendering *rendering);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvRendering, ov_rendering_free)

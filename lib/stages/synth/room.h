/* Samples a furnished room. The room's frame has z up, the floor's centre as origin, and walls along x and y.
 */
#pragma once

#include "base/random.h"
#include "geom/box.h"
#include "stages/synth/furniture.h"

#define OV_ROOM_MAX_OBJECTS 48

typedef struct {
    OvKindId kind;
    OvBox box; /* l runs from its left to its right, and its back faces the box's +y */
} OvObject;

typedef struct {
    OvShape shape;
    OvBox box;
    float colour[3]; /* 0 to 1 */
    int object;
} OvPart;

typedef struct {
    float size[3];
    float wall_colour[3], floor_colour[3];
    OvObject objects[OV_ROOM_MAX_OBJECTS];
    int object_count;
    GArray *parts; /* of OvPart */
} OvRoom;

/* Successive values of `style` give a bedroom, a living room, an office and a kitchen. */
OvRoom *ov_room_draw(unsigned style, OvRandom *random);
void ov_room_free(OvRoom *room);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvRoom, ov_room_free)

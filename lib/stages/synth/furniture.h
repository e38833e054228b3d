/* The kinds of object in generated rooms, each built from a few simple parts. */
#pragma once

#include <glib.h>

typedef enum {
    OV_KIND_CHAIR,
    OV_KIND_TABLE,
    OV_KIND_BED,
    OV_KIND_CABINET,
    OV_KIND_LAMP,
    OV_KIND_BOX,
    OV_KIND_SOFA,
    OV_KIND_DESK,
    OV_KIND_BOOKSHELF,
    OV_KIND_DRESSER,
    OV_KIND_NIGHT_STAND,
    OV_KIND_COFFEE_TABLE,
    OV_KIND_STOOL,
    OV_KIND_FRIDGE,
    OV_KIND_PLANT,
    OV_KIND_MONITOR,
    OV_KIND_LAPTOP,
    OV_KIND_PILLOW,
    OV_KIND_PICTURE,
    OV_KIND_TV,
    OV_KIND_WHITEBOARD,
    OV_KIND_COUNT
} OvKindId;

/* The kinds before this one are base classes, the rest novel. */
#define OV_KIND_FIRST_NOVEL OV_KIND_SOFA

/* Each shape is inscribed in the part's cuboid. Cylinders stand upright. */
typedef enum { OV_SHAPE_CUBOID, OV_SHAPE_CYLINDER, OV_SHAPE_ELLIPSOID } OvShape;

/* An object gets one random colour for each finish, except that with ASSORTED each part gets its own. */
typedef enum {
    OV_FINISH_WOOD,
    OV_FINISH_PANEL, /* the object's wood, lighter */
    OV_FINISH_FABRIC,
    OV_FINISH_WHITE,
    OV_FINISH_METAL,
    OV_FINISH_BLACK,
    OV_FINISH_SCREEN,
    OV_FINISH_CARD,
    OV_FINISH_LEAF,
    OV_FINISH_ASSORTED,
    OV_FINISH_COUNT
} OvFinish;

/* In fractions of the object's box: x from left to right, y from front to back, z upwards. Several `copies`
 * along an axis are spread evenly between `from` and its mirror image, so {2, 2, 1} makes four legs. */
typedef struct {
    OvShape shape;
    OvFinish finish;
    float from[3], size[3];
    int copies[3];
} OvPartPlan;

#define OV_KIND_MAX_PARTS 8

typedef struct {
    const char *name;
    float size[3];       /* typical width, depth and height in metres */
    float surface;       /* the height of its supporting surface, as a fraction */
    OvKindId look_alike; /* the class that the simulated detector confuses it with */
    /* Together they touch all six sides of the box. A part without copies ends the list. */
    OvPartPlan parts[OV_KIND_MAX_PARTS];
} OvKind;

extern const OvKind ov_kinds[OV_KIND_COUNT];

/* Scenes as the networks take them, and the similarity transforms of augmentation. */
#pragma once

#include "models/detector/preset.h"
#include "store/scenes.h"

/* The points, downsampled to the network's resolution, and their floor. They are finite and have z up. If the
 * network takes colour and they have none, they are grey. */
OvExample ov_example_from_points(const OvPoints *points, const OvNetSettings *settings);

/* How many points to take from a scene that is one frame. */
size_t ov_example_frame_points(const OvNetSettings *settings);

void ov_example_bounds(float low[3], float high[3], const OvExample *example);

/* Makes room for this many points in all, keeping those that are there. */
void ov_example_reserve(OvExample *example, size_t points, gboolean colour);
OvExample ov_example_copy(const OvExample *example);

/* Copies a point, with its colour. The two examples may be one. */
static inline void ov_example_set_point(OvExample *to, int at, const OvExample *from, int point)
{
    memmove(to->xyz[at], from->xyz[point], sizeof *to->xyz);
    if (to->rgb)
        memmove(to->rgb[at], from->rgb[point], sizeof *to->rgb);
}

/* The objects and then the things, as one list. */
static inline OvObject *ov_example_target(OvExample *example, int index)
{
    return index < example->n_objects ? &example->objects[index]
                                      : &example->things[index - example->n_objects];
}

/* Frees the points, objects and things. */
void ov_example_clear(OvExample *example);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvExample, ov_example_clear)

/* In this order: x becomes -x, a rotation about z, a scaling, a shift. */
typedef struct {
    gboolean mirror;
    float yaw, scale, shift[3];
} OvMove;

OvMove ov_move_inverse(const OvMove *move);
void ov_move_points(const OvMove *move, float (*xyz)[3], size_t count);
/* With `axis_aligned` the box turns by the nearest number of quarter turns, and keeps yaw 0. */
OvBox ov_move_box(const OvMove *move, const OvBox *box, gboolean axis_aligned);
void ov_move_example(const OvMove *move, OvExample *example, gboolean axis_aligned);

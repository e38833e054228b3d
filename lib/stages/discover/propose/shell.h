/* The shell of a room: its floor, walls and ceiling. */
#pragma once

#include <stddef.h>

/* The share of a scene's points that may be noise under its floor or over its ceiling. */
#define OV_STRAY_SHARE 0.02f

/* Moves the points of xyz (count, 3) that are not on the shell to the front, and returns how many there are.
 * The walls run along x and y, and the floor is at z = 0. count > 0. */
size_t ov_remove_shell(float *xyz, size_t count);

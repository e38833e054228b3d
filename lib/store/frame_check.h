/* The check of 3D boxes that come from outside: their sizes and angles are plausible, and they fit their
 * scenes' points no worse than under another convention. */
#pragma once

#include "store/boxes.h"
#include "store/scenes.h"

/* A yaw beyond this is taken for a mistake of unit. Sums of two angles in radians stay within it. */
#define OV_MAX_YAW (3 * G_PI)

/* These need no scenes. Each message gives the figure and the likely unit. */
OV_CHECKED gboolean ov_boxes_check_yaws(const OvBoxes *boxes, GError **error);
OV_CHECKED gboolean ov_boxes_check_sizes(const OvBoxes *boxes, GError **error);

enum { OV_BOX_READINGS = 5 };

/* For each other reading of the boxes' numbers, how many boxes then fit their points clearly better, and
 * clearly worse. Start it at zero. */
typedef struct {
    size_t tried, better[OV_BOX_READINGS], worse[OV_BOX_READINGS];
} OvBoxVotes;

/* Counts the first boxes of one scene, until there are enough. */
void ov_box_votes_add(OvBoxVotes *votes, const OvBox *boxes, size_t n, const OvPoints *points);
/* Fails, naming `path` and the CSV columns to use, if another reading wins. */
OV_CHECKED gboolean ov_box_votes_check(const OvBoxVotes *votes, const char *path, GError **error);

/* Fails, naming `path`, if most boxes hold no point of their scene, or as the call above. It tests the
 * highest-scoring boxes of a fixed-size sample of the shared scenes, so its time does not grow with their
 * number. */
OV_CHECKED gboolean ov_boxes_check_frame(const OvBoxes *boxes, const char *path, OvScenes *scenes,
                                         GError **error);

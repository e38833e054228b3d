/* Objects: one row for each physical thing that is probably there, from pseudo-labels and proposals. */
#pragma once

#include "stages/discover/match/candidates.h"
#include "store/scenes.h"

/* Boxes with this one scene, best first. Their classes are the vocabulary's and, with `unlisted`, OV_UNNAMED.
 * `annotation` is a GArray of OvLabel, or NULL. `scenes` may be NULL; it gives points to the objects that
 * have no proposal from masks. */
OV_CHECKED OvBoxes *ov_objects_of_scene(const char *scene, const GArray *annotation,
                                        const OvObjectSources *sources, OvScenes *scenes, GError **error);

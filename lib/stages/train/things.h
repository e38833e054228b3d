/* The supervision of the zero-shot head (models/detector/things.h). */
#pragma once

#include "models/detector/things.h"
#include "stages/train/targets.h"

/* Gives the scenes of `targets` their things: the boxes of --things, each with the prototype of its own
 * SigLIP vector, or else of the region in --regions that it was lifted from. Sets *prototypes, unless the
 * head cannot be trained, which gives a warning. */
OV_CHECKED gboolean ov_things_read(OvPrototypes **prototypes, OvTargets *targets, OvScenes *scenes,
                                   const OvClasses *classes, const OvTrainOptions *options, GError **error);

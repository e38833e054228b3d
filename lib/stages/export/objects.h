/* The objects of an export. */
#pragma once

#include "stages/export/formats.h"

/* The boxes of options->objects that its score and `vocab`, which may be NULL, keep; in the scenes' world,
 * each with an id that is unique in its scene. */
OV_CHECKED OvBoxes *ov_export_read_objects(const OvExportOptions *options, OvScenes *scenes,
                                           const OvVocab *vocab, GError **error);

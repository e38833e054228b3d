/* ov3d-step: runs a rule's command unless the target's record says that it would give the same again. */
#pragma once

#include "stages/step/options.h"

/* With step->dry_run, prints what it would run as one line for a shell, and writes nothing. If the command
 * fails, the result is FALSE and no error is set. */
OV_CHECKED gboolean ov_step(const OvStep *step, GError **error);

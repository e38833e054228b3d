/* Running a step's commands, here or through a launcher, and its shards side by side. */
#pragma once

#include "stages/step/options.h"

/* From now on a signal that would end this process is held, and ends the running commands instead. */
void ov_launch_hold_signals(void);
/* Ends this process by the signal that came, if one did. */
void ov_launch_release_signals(void);

/* A command that fails has said why: then these return FALSE and set no error. */
OV_CHECKED gboolean ov_launch_command(const OvStep *step, GError **error);
/* Runs the shards that an earlier run with this `key` did not finish. */
OV_CHECKED gboolean ov_launch_shards(const OvStep *step, const char *key, GError **error);

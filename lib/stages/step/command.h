/* A rule's command, taken apart into the shell's words. */
#pragma once

#include "stages/step/options.h"

/* Appends what decides the command's result: options that cannot change it (threads, device, caches) are left
 * out, and each absolute path is replaced by its fingerprint. Sets *reads_target if one of them is the
 * target. */
OV_CHECKED gboolean ov_command_describe(GString *text, gboolean *reads_target, const char *command,
                                        const OvStep *step, GError **error);

/* With {} replaced by `shard` in the words that have no quotes. */
char *ov_command_for_shard(const char *command, const char *shard);

/* Prints the command on stderr, without any server's address. */
void ov_command_show(const char *command);

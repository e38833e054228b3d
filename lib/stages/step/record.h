/* A target's record, .work/records/TARGET.json, written after its command has succeeded:
 *
 *     {"recipe":  {"version": V, "command": C, "inputs": {FILE: FINGERPRINT}},
 *      "outputs": {FILE: {"content": FINGERPRINT, "status": FINGERPRINT}},
 *      "folder":  FILE}
 *
 * A target is up to date while its recipe is the same. An output whose content differs has been edited. */
#pragma once

#include "base/tree.h"
#include "stages/step/options.h"

/* The path of the target's record, or with another ending, of a file beside it. */
char *ov_record_path(const char *target, const char *ending);
/* An empty object if there is none. */
json_t *ov_record_read(const char *target);
/* `recipe` is NULL for outputs that are ov3d's own but unfinished. */
OV_CHECKED gboolean ov_record_write(const char *target, json_t *recipe, json_t *outputs, const char *folder,
                                    GError **error);

/* The entry that `path` would have in "outputs" now. It is read only if its status differs from `record`'s.
 */
OV_CHECKED json_t *ov_record_look(const json_t *record, const char *path, GError **error);
/* An entry's content; OV_ABSENT for no entry. */
const char *ov_record_content(const json_t *outputs, const char *path);

/* The step's recipe as it is now. Sets *reads_target as ov_command_describe() does. */
OV_CHECKED json_t *ov_record_recipe(gboolean *reads_target, const OvStep *step, GError **error);

/* Whether the target is as ov3d wrote it, from `sources` among other files, and whether those files, and
 * theirs in turn, are still the same. */
gboolean ov_record_is_consistent(const char *target, char *const *sources);

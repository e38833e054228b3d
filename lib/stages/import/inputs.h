/* The files that an import would read, and what tells that one of them has changed. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    const char *path;
    int64_t size, seconds, nanoseconds; /* the time is that of its last change */
} OvInput;

typedef struct {
    GArray *files; /* of OvInput */
    GStringChunk *text;
} OvInputs;

OvInputs *ov_inputs_new(void);
void ov_inputs_free(OvInputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvInputs, ov_inputs_free)

/* Adds `path`, which may be NULL, if it is a file; then frees it. */
void ov_inputs_take(OvInputs *inputs, char *path);
/* Adds the files that ov_list_folder() would name. */
OV_CHECKED gboolean ov_inputs_add_folder(OvInputs *inputs, const char *folder, const char *const *endings,
                                         GError **error);

/* Sizes, times, and the names below `root`, so that the digest stays the same when the folder is moved. */
void ov_inputs_digest(GChecksum *digest, const OvInputs *inputs, const char *root);

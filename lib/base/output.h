/* Outputs that appear whole or not at all: written beside their path, synced, then renamed. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* Starts the name of every temporary file and folder. */
#define OV_PARTIAL_PREFIX ".ov3d-partial-"

typedef struct OvOutput OvOutput;

/* "-" is stdout. It, and a path that is a device or a pipe, get the bytes at commit. */
OV_CHECKED OvOutput *ov_output_open(const char *path, GError **error);
/* Write through one of these two: the stream, or the temporary file's name. */
FILE *ov_output_stream(OvOutput *output);
const char *ov_output_temporary(const OvOutput *output);
/* Starts sending what is written so far to the disk, so that the commit of a large file waits less. */
void ov_output_start_sync(OvOutput *output);
/* Reports any earlier failure of the stream too, so single writes need no check. */
OV_CHECKED gboolean ov_output_commit(OvOutput *output, GError **error);
/* Without a commit, this leaves nothing behind. */
void ov_output_free(OvOutput *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvOutput, ov_output_free)

/* For outputs that belong together. Until the group's own commit, this thread's commits only write and sync;
 * then all are renamed, or none. */
typedef struct OvOutputGroup OvOutputGroup;
OvOutputGroup *ov_output_group_begin(void);
OV_CHECKED gboolean ov_output_group_commit(OvOutputGroup *group, GError **error);
void ov_output_group_free(OvOutputGroup *group);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvOutputGroup, ov_output_group_free)

OV_CHECKED gboolean ov_output_bytes(const char *path, const void *bytes, size_t size, GError **error);

/* Copies the rest of `from`; on FALSE, errno says why. */
OV_CHECKED gboolean ov_copy_stream(FILE *to, FILE *from);

/* Removes the temporary files of all open outputs. Safe in a signal handler. */
void ov_output_abandon_all(void);

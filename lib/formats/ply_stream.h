/* PLY files one after another, from a pipe. Each is given as soon as its last byte has come. One that is cut
 * short ends where the next begins, so it spoils no other. */
#pragma once

#include "formats/cloud.h"

enum { OV_PLY_STREAM_MAX_MB = 256 }; /* of one cloud */

typedef struct OvPlyStream OvPlyStream;

OvPlyStream *ov_ply_stream_new(int descriptor);
void ov_ply_stream_free(OvPlyStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvPlyStream, ov_ply_stream_free)

/* Waits until another cloud, good or bad, begins. FALSE at the stream's end. */
gboolean ov_ply_stream_wait(OvPlyStream *stream);
/* That cloud. After a failure the stream goes on with the next. */
OV_CHECKED OvCloud *ov_ply_stream_next(OvPlyStream *stream, GError **error);
/* TEXT, if the last cloud's header has a line "comment KEY TEXT"; or else NULL. */
char *ov_ply_stream_comment(const OvPlyStream *stream, const char *key);
/* The errno of a failed read, which ended the stream; or 0. */
int ov_ply_stream_errno(const OvPlyStream *stream);

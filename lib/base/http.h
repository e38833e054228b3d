/* HTTP and HTTPS requests, retried as OpenAI's and Hugging Face's own clients retry them. */
#pragma once

#include "base/error.h"

#include <stdio.h>

enum { OV_HTTP_OK = 200, OV_HTTP_PARTIAL = 206, OV_HTTP_MAX_BODY_MB = 64 };

typedef struct {
    long status;
    GString *body;       /* empty where it went to a file, as only that of a success does */
    GHashTable *headers; /* lower-case name to value; of redirects, only those that start with "x-" */
} OvHttpReply;

void ov_http_reply_free(OvHttpReply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvHttpReply, ov_http_reply_free)

typedef struct {
    const char *url;
    const char *json;   /* posted; without it, a GET that follows redirects */
    const char *bearer; /* optional; sent to `url` alone, and to no address that it redirects to */
    /* Optional: the body goes to this seekable file, with a progress bar labelled `what`. The bytes before
     * the file's position are taken as fetched already, and a broken transfer resumes. On success the
     * position is the body's end; the file is never truncated. */
    FILE *file;
    const char *what;
    int timeout_s; /* for the whole of a POST, or a stall in a GET */
    /* Optional: whether a reply whose status asks for a retry is final all the same. */
    gboolean (*is_final)(const OvHttpReply *reply);
} OvHttpRequest;

/* The last reply, whatever its status; NULL, with the cause alone, if none came. */
OV_CHECKED OvHttpReply *ov_http_send(const OvHttpRequest *request, GError **error);

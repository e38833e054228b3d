/* HTTP and HTTPS requests, retried as OpenAI's own client retries them. */
#pragma once

#include "base/error.h"

#include <stdio.h>

enum { OV_HTTP_OK = 200, OV_HTTP_MAX_BODY_MB = 64 };

typedef struct {
    long status;
    GString *body;       /* empty where it went to a file */
    GHashTable *headers; /* lower-case name to value; across redirects, the first of each name */
} OvHttpReply;

void ov_http_reply_free(OvHttpReply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvHttpReply, ov_http_reply_free)

typedef struct {
    const char *url;
    const char *json;   /* posted; without it, a GET that follows redirects */
    const char *bearer; /* optional */
    /* Optional: the body goes to this seekable file, with a progress bar labelled `what`. */
    FILE *file;
    const char *what;
    int timeout_s; /* for the whole of a POST, or a stall in a GET */
    /* Optional: whether a reply whose status asks for a retry is final all the same. */
    gboolean (*is_final)(const OvHttpReply *reply);
} OvHttpRequest;

/* The last reply, whatever its status; NULL, with the cause alone, if none came. */
OV_CHECKED OvHttpReply *ov_http_send(const OvHttpRequest *request, GError **error);

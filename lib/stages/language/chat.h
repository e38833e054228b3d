/* Asking an OpenAI-compatible server for JSON. */
#pragma once

#include "base/tree.h"

typedef struct OvChat OvChat;

/* `url` is the server's base, such as http://localhost:8080/v1. The key is LLM_API_KEY; OpenAI's own server
 * also gets OPENAI_API_KEY. No text that comes out of this module holds it. */
OV_CHECKED OvChat *ov_chat_new(const char *url, const char *model, int timeout_s, GError **error);
void ov_chat_free(OvChat *chat);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvChat, ov_chat_free)

/* The answer to `messages`, less any thinking and Markdown fence. It may or may not follow `schema`. Where
 * the server cut it off, `*cut_off` is set and it must not be used. */
OV_CHECKED char *ov_chat_ask(OvChat *chat, json_t *messages, json_t *schema, gboolean *cut_off,
                             GError **error);

/* Removes the API key from text that was decoded from an answer. Free the result with g_free(). */
char *ov_chat_redact(const OvChat *chat, const char *text);

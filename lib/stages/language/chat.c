#include "stages/language/chat.h"

#include "base/http.h"
#include "base/log.h"

#include <string.h>

#define ROUTE "/chat/completions"
#define OPENAI_HOST "api.openai.com"
#define MIN_SECRET_LENGTH 6 /* a shorter key is a placeholder; redacting it would damage ordinary words */
#define MAX_QUOTED_CHARACTERS 300

enum { BAD_REQUEST = 400, UNAUTHORISED = 401, TOO_LARGE = 413, UNPROCESSABLE = 422, SERVER_ERROR = 500 };

/* The response_format to request. Each time that the server rejects one, the next is tried. */
typedef enum { FORMAT_SCHEMA, FORMAT_OBJECT, FORMAT_NONE } Format;

struct OvChat {
    char *url, *model, *key;
    int timeout_s;
    Format format;
};

void ov_chat_free(OvChat *chat)
{
    if (!chat)
        return;
    g_free(chat->url);
    g_free(chat->model);
    g_free(chat->key);
    g_free(chat);
}

static gboolean mentions(const char *text, const char *pattern)
{
    return text && g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* A key meant for OpenAI goes to nobody else. */
static char *key_for(GUri *uri)
{
    const char *key = g_getenv("LLM_API_KEY");

    if ((!key || !*key) && g_str_equal(g_uri_get_scheme(uri), "https") &&
        g_ascii_strcasecmp(g_uri_get_host(uri), OPENAI_HOST) == 0)
        key = g_getenv("OPENAI_API_KEY");
    return key && *key ? g_strstrip(g_strdup(key)) : NULL;
}

static gboolean check_address(GUri *uri, GError **error)
{
    if (!uri || !g_uri_get_host(uri) || !mentions(g_uri_get_scheme(uri), "^https?$"))
        return ov_misuse(error, "--url: expected an address such as http://localhost:8080/v1");
    if (g_uri_get_userinfo(uri) || mentions(g_uri_get_query(uri), "key|token|secret|password|sig"))
        return ov_misuse(error, "--url: the command is recorded in files, so give the key in LLM_API_KEY");
    return TRUE;
}

OvChat *ov_chat_new(const char *url, const char *model, int timeout_s, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);

    if (!check_address(uri, error))
        return NULL;

    OvChat *chat = g_new0(OvChat, 1);
    const char *base = g_uri_get_path(uri);
    g_autofree char *path =
        g_str_has_suffix(base, ROUTE) ? g_strdup(base) : g_build_path("/", base, ROUTE, NULL);

    chat->url = g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri), NULL, g_uri_get_host(uri),
                           g_uri_get_port(uri), path, g_uri_get_query(uri), NULL);
    chat->model = g_utf8_make_valid(model, -1);
    chat->key = key_for(uri);
    chat->timeout_s = timeout_s;
    return chat;
}

char *ov_chat_redact(const OvChat *chat, const char *text)
{
    GString *safe = g_string_new(text);

    if (chat->key && strlen(chat->key) >= MIN_SECRET_LENGTH)
        g_string_replace(safe, chat->key, "[key]", 0);
    return g_string_free(safe, FALSE);
}

/* A server's text, made to fit one line of an error message. */
static char *quote(const OvChat *chat, const char *text)
{
    g_autofree char *safe = ov_chat_redact(chat, text);
    char *line = g_utf8_make_valid(safe, -1);

    if (g_utf8_strlen(line, -1) > MAX_QUOTED_CHARACTERS)
        *g_utf8_offset_to_pointer(line, MAX_QUOTED_CHARACTERS) = '\0';
    for (char *c = line; *c; c++)
        if (g_ascii_iscntrl(*c))
            *c = ' ';
    return g_strstrip(line);
}

/* Gemini wraps its error in a list, and Ollama's is a bare string. */
static char *complaint(const OvChat *chat, const OvHttpReply *reply)
{
    g_autoptr(json_t) body = json_loads(reply->body->str, 0, NULL);
    json_t *fault = json_object_get(json_is_array(body) ? json_array_get(body, 0) : body, "error");
    const char *message =
        json_string_value(json_is_object(fault) ? json_object_get(fault, "message") : fault);
    g_autofree char *unescaped = body ? json_dumps(body, JSON_COMPACT) : g_strdup(reply->body->str);

    return quote(chat, message ? message : unescaped);
}

static gboolean is_out_of_quota(const OvHttpReply *reply)
{
    return strstr(reply->body->str, "insufficient_quota") != NULL;
}

/* No temperature, seed or token limit: some server refuses each of them. */
static OvHttpReply *post(const OvChat *chat, json_t *messages, json_t *schema, GError **error)
{
    g_autoptr(json_t) body = json_pack("{ss sO}", "model", chat->model, "messages", messages);

    if (chat->format == FORMAT_SCHEMA)
        json_object_set_new(body, "response_format",
                            json_pack("{ss s{ss sb sO}}", "type", "json_schema", "json_schema", "name",
                                      "hierarchy", "strict", TRUE, "schema", schema));
    if (chat->format == FORMAT_OBJECT)
        json_object_set_new(body, "response_format", json_pack("{ss}", "type", "json_object"));

    g_autofree char *json = json_dumps(body, JSON_COMPACT);
    OvHttpRequest request = {.url = chat->url,
                             .json = json,
                             .bearer = chat->key,
                             .timeout_s = chat->timeout_s,
                             .is_final = is_out_of_quota};

    return ov_http_send(&request, error);
}

/* A refusal need not name its cause: Gemini says only "Request contains an invalid argument". Servers that
 * fail to compile the schema answer with 500. */
static gboolean refuses_format(const OvChat *chat, const OvHttpReply *reply)
{
    return chat->format != FORMAT_NONE &&
           (reply->status == BAD_REQUEST || reply->status == TOO_LARGE || reply->status == UNPROCESSABLE ||
            (reply->status >= SERVER_ERROR &&
             mentions(reply->body->str, "response.?format|schema|json_object|grammar")));
}

/* From the first bracket after any thinking to the last one. */
static char *bare_answer(const char *content)
{
    const char *thought = g_strrstr(content, "</think>");
    const char *first = strpbrk(thought ? thought : content, "{[");
    const char *last = first ? strrchr(first, *first == '{' ? '}' : ']') : NULL;

    return last ? g_strndup(first, (size_t)(last - first) + 1) : g_strdup(content);
}

static char *read_answer(const OvChat *chat, const OvHttpReply *reply, gboolean *cut_off, GError **error)
{
    g_autoptr(json_t) body = json_loads(reply->body->str, 0, NULL);
    json_t *choice = json_array_get(json_object_get(body, "choices"), 0);
    json_t *message = json_object_get(choice, "message");
    const char *refusal = json_string_value(json_object_get(message, "refusal"));
    const char *content = json_string_value(json_object_get(message, "content"));
    const char *finish = json_string_value(json_object_get(choice, "finish_reason"));

    if (reply->status != OV_HTTP_OK || !message) {
        g_autofree char *why = complaint(chat, reply);

        ov_fail(error, "expected a chat completion, found status %ld: %s%s", reply->status, why,
                reply->status == UNAUTHORISED && !chat->key ? " (LLM_API_KEY is not set)" : "");
        return NULL;
    }
    if ((refusal && *refusal) || g_strcmp0(finish, "content_filter") == 0) {
        g_autofree char *why = quote(chat, refusal ? refusal : finish);

        ov_fail(error, "the model refused: %s", why);
        return NULL;
    }
    *cut_off = g_strcmp0(finish, "length") == 0;

    g_autofree char *safe = ov_chat_redact(chat, content);

    return bare_answer(safe);
}

char *ov_chat_ask(OvChat *chat, json_t *messages, json_t *schema, gboolean *cut_off, GError **error)
{
    g_autoptr(OvHttpReply) reply = NULL;

    while ((reply = post(chat, messages, schema, error)) && refuses_format(chat, reply)) {
        g_autofree char *why = complaint(chat, reply);

        ov_note("asking again with a plainer response_format; the server said: %s", why);
        g_clear_pointer(&reply, ov_http_reply_free);
        chat->format++;
    }

    char *answer = reply ? read_answer(chat, reply, cut_off, error) : NULL;

    if (!answer)
        ov_fail_in(error, "%s", chat->url);
    return answer;
}

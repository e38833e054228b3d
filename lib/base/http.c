#include "base/http.h"

#include "base/identity.h"
#include "base/log.h"
#include "base/text.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>

#define RETRIES 2
#define GET_RETRIES 5 /* of a GET that the server answers */
#define CONNECT_TIMEOUT_S 5L
#define FIRST_WAIT_S 0.5
#define WAIT_JITTER 0.25
/* A server that asks for more is not waited for. Hugging Face counts requests in windows of five minutes. */
#define MAX_WAIT_S 120
#define MAX_GET_WAIT_S 310
#define MAX_REDIRECTS 10
#define MEGABYTE 1000000

enum { TOO_MANY_REQUESTS = 429, BAD_RANGE = 416 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

typedef struct {
    const OvHttpRequest *request;
    CURL *curl;
    OvHttpReply *reply;
    OvProgress *progress;
    size_t received; /* into the file */
    int write_errno;
} Transfer;

void ov_http_reply_free(OvHttpReply *reply)
{
    if (!reply)
        return;
    g_string_free(reply->body, TRUE);
    g_hash_table_unref(reply->headers);
    g_free(reply);
}

static size_t take_header(char *line, size_t size, size_t count, void *headers)
{
    size_t length = size * count;
    const char *colon = memchr(line, ':', length);
    g_autofree char *name = colon ? g_ascii_strdown(line, colon - line) : NULL;

    if (name && !g_hash_table_contains(headers, name))
        g_hash_table_insert(headers, g_steal_pointer(&name),
                            g_strstrip(g_strndup(colon + 1, length - (size_t)(colon + 1 - line))));
    return length;
}

static void show_progress(Transfer *transfer, size_t length)
{
    curl_off_t total = 0;

    curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
    if (!transfer->progress && total >= MEGABYTE)
        transfer->progress = ov_progress_new(transfer->request->what, (size_t)total / MEGABYTE);
    if (transfer->progress)
        ov_progress_add(transfer->progress, (transfer->received % MEGABYTE + length) / MEGABYTE);
    transfer->received += length;
}

/* A server that ignores the range sends the whole body. */
static gboolean seek_body(const Transfer *transfer, long status)
{
    const char *range = g_hash_table_lookup(transfer->reply->headers, "content-range");
    FILE *file = transfer->request->file;

    if (status != OV_HTTP_PARTIAL)
        return fseeko(file, 0, SEEK_SET) == 0;

    g_autofree char *expected = g_strdup_printf("bytes %jd-", (intmax_t)ftello(file));

    errno = EPROTO;
    return range && g_str_has_prefix(range, expected);
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
    Transfer *transfer = context;
    size_t length = size * count;
    long status = 0;

    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    if (transfer->request->file && (status == OV_HTTP_OK || status == OV_HTTP_PARTIAL)) {
        if ((transfer->received > 0 || seek_body(transfer, status)) &&
            fwrite(bytes, 1, length, transfer->request->file) == length) {
            show_progress(transfer, length);
            return length;
        }
        transfer->write_errno = errno;
        return 0;
    }
    if (transfer->reply->body->len + length > (size_t)OV_HTTP_MAX_BODY_MB << 20) {
        transfer->write_errno = EMSGSIZE;
        return 0;
    }
    g_string_append_len(transfer->reply->body, bytes, (gssize)length);
    return length;
}

static off_t bytes_fetched(const OvHttpRequest *request)
{
    return request->file ? ftello(request->file) : 0;
}

static void set_options(CURL *curl, const OvHttpRequest *request)
{
    g_autofree char *agent = g_strconcat("ov3d/", ov_version(), NULL);
    g_autofree char *range = g_strdup_printf("%jd-", (intmax_t)bytes_fetched(request));

    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, agent);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    if (g_getenv("SSL_CERT_FILE"))
        curl_easy_setopt(curl, CURLOPT_CAINFO, g_getenv("SSL_CERT_FILE"));
    if (request->bearer) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request->bearer);
    }
    if (request->json) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->json);
        curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)request->timeout_s);
    } else {
        curl_easy_setopt(curl, CURLOPT_RANGE, bytes_fetched(request) > 0 ? range : NULL);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)request->timeout_s);
    }
}

/* `*hopeless` tells a fault on this side from one of the network. `*location` is where a redirect points. */
static OvHttpReply *send_once(const OvHttpRequest *request, char **location, gboolean *hopeless,
                              GError **error)
{
    if (!g_regex_match_simple("^https?://", request->url, G_REGEX_CASELESS | G_REGEX_RAW, 0)) {
        *hopeless = TRUE;
        ov_fail(error, "expected an address that starts with http:// or https://");
        return NULL;
    }

    g_autoptr(CURL) curl = curl_easy_init();
    g_autoptr(OvHttpReply) reply = g_new0(OvHttpReply, 1);
    struct curl_slist *headers =
        request->json ? curl_slist_append(NULL, "Content-Type: application/json") : NULL;
    Transfer transfer = {.request = request, .curl = curl, .reply = reply};

    reply->body = g_string_new(NULL);
    reply->headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    set_options(curl, request);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, reply->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);

    CURLcode code = curl_easy_perform(curl);

    curl_slist_free_all(headers);
    g_clear_pointer(&transfer.progress, ov_progress_free);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    if (code == CURLE_OK) {
        const char *next = NULL;

        curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
        *location = g_strdup(next);
        return g_steal_pointer(&reply);
    }
    *hopeless = transfer.write_errno || code == CURLE_PEER_FAILED_VERIFICATION;
    ov_fail(error, "%s", transfer.write_errno ? g_strerror(transfer.write_errno) : curl_easy_strerror(code));
    return NULL;
}

/* Redirects are followed here, since which of them libcurl sends a key to depends on its version. */
static OvHttpReply *follow(const OvHttpRequest *request, int redirects_left, gboolean *hopeless,
                           GError **error)
{
    g_autofree char *location = NULL;
    g_autoptr(OvHttpReply) reply = send_once(request, &location, hopeless, error);
    OvHttpRequest next = *request;
    GHashTableIter headers;
    gpointer name, value;

    if (!location || request->json || redirects_left == 0)
        return g_steal_pointer(&reply);
    next.url = location;
    next.bearer = NULL;

    OvHttpReply *last = follow(&next, redirects_left - 1, hopeless, error);

    for (g_hash_table_iter_init(&headers, reply->headers);
         last && g_hash_table_iter_next(&headers, &name, &value);)
        if (g_str_has_prefix(name, "x-"))
            g_hash_table_insert(last->headers, g_strdup(name), g_strdup(value));
    return last;
}

static gboolean asks_for_retry(const OvHttpRequest *request, const OvHttpReply *reply)
{
    const char *told = g_hash_table_lookup(reply->headers, "x-should-retry");

    if (reply->status < 400 || (request->is_final && request->is_final(reply)))
        return FALSE;
    if (told)
        return g_ascii_strcasecmp(told, "true") == 0;
    return reply->status == 408 || reply->status == 409 || reply->status == TOO_MANY_REQUESTS ||
           reply->status >= 500;
}

/* From the IETF's RateLimit header, such as `"resolvers";r=0;t=55`: no request remains for 55 s. */
static gboolean seconds_to_reset(double *seconds, const OvHttpReply *reply)
{
    const char *limit = g_hash_table_lookup(reply->headers, "ratelimit");
    g_autoptr(GRegex) pattern =
        g_regex_new(";\\s*r\\s*=\\s*0\\s*;\\s*t\\s*=\\s*(\\d+)", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (reply->status != TOO_MANY_REQUESTS || !limit || !g_regex_match(pattern, limit, 0, &match))
        return FALSE;

    g_autofree char *digits = g_match_info_fetch(match, 1);

    return ov_text_number(seconds, digits);
}

/* The wait that the server asks for, or else a doubling one. */
static double seconds_to_wait(const OvHttpReply *reply, int attempt)
{
    const char *milliseconds = reply ? g_hash_table_lookup(reply->headers, "retry-after-ms") : NULL;
    const char *after = reply ? g_hash_table_lookup(reply->headers, "retry-after") : NULL;
    double value;

    if (reply && seconds_to_reset(&value, reply))
        return value + 1; /* it is rounded down */
    if (milliseconds && ov_text_number(&value, milliseconds) && value >= 0)
        return value / 1000;
    if (after && ov_text_number(&value, after) && value >= 0)
        return value;
    if (after && curl_getdate(after, NULL) > time(NULL))
        return difftime(curl_getdate(after, NULL), time(NULL));
    return FIRST_WAIT_S * (1 << attempt) * g_random_double_range(1 - WAIT_JITTER, 1);
}

OvHttpReply *ov_http_send(const OvHttpRequest *request, GError **error)
{
    if (request->bearer && g_regex_match_simple("[^!-~]", request->bearer, G_REGEX_RAW, 0)) {
        ov_fail(error, "expected the API key or token to be printable ASCII without spaces");
        return NULL;
    }

    off_t furthest = bytes_fetched(request);

    for (int attempt = 0;; attempt++) {
        g_autoptr(GError) failure = NULL;
        gboolean hopeless = FALSE;
        g_autoptr(OvHttpReply) reply = follow(request, MAX_REDIRECTS, &hopeless, &failure);

        if (reply && reply->status == BAD_RANGE && bytes_fetched(request) > 0 && attempt < GET_RETRIES &&
            fseeko(request->file, 0, SEEK_SET) == 0)
            continue;
        if (bytes_fetched(request) > furthest) { /* a download that gets on is never given up */
            furthest = bytes_fetched(request);
            attempt = 0;
        }

        const double wait_s = seconds_to_wait(reply, attempt);

        if (hopeless || attempt >= (reply && !request->json ? GET_RETRIES : RETRIES) ||
            wait_s > (request->json ? MAX_WAIT_S : MAX_GET_WAIT_S) ||
            (reply && !asks_for_retry(request, reply))) {
            if (failure)
                g_propagate_error(error, g_steal_pointer(&failure));
            return g_steal_pointer(&reply);
        }
        if (wait_s > CONNECT_TIMEOUT_S)
            ov_note("the server is busy; asking again in %.0f s", wait_s);
        g_usleep((gulong)(wait_s * G_USEC_PER_SEC));
    }
}

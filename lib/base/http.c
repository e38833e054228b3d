#include "base/http.h"

#include "base/identity.h"
#include "base/log.h"
#include "base/text.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define RETRIES 2
#define CONNECT_TIMEOUT_S 5L
#define FIRST_WAIT_S 0.5
#define WAIT_JITTER 0.25
#define MAX_WAIT_S 120 /* a server that asks for more is not waited for */
#define MAX_REDIRECTS 10L
#define MEGABYTE 1000000

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

typedef struct {
    const OvHttpRequest *request;
    CURL *curl;
    OvHttpReply *reply;
    OvProgress *progress;
    size_t received;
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

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
    Transfer *transfer = context;
    size_t length = size * count;

    if (transfer->request->file) {
        show_progress(transfer, length);
        if (fwrite(bytes, 1, length, transfer->request->file) == length)
            return length;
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

static void set_options(CURL *curl, const OvHttpRequest *request)
{
    g_autofree char *agent = g_strconcat("ov3d/", ov_version(), NULL);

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
        curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
        curl_easy_setopt(curl, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)request->timeout_s);
    }
}

/* `*hopeless` tells a fault on this side from one of the network. */
static OvHttpReply *send_once(const OvHttpRequest *request, gboolean *hopeless, GError **error)
{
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
    if (code == CURLE_OK)
        return g_steal_pointer(&reply);
    *hopeless = transfer.write_errno || code == CURLE_PEER_FAILED_VERIFICATION;
    ov_fail(error, "%s", transfer.write_errno ? g_strerror(transfer.write_errno) : curl_easy_strerror(code));
    return NULL;
}

static gboolean asks_for_retry(const OvHttpRequest *request, const OvHttpReply *reply)
{
    const char *told = g_hash_table_lookup(reply->headers, "x-should-retry");

    if (reply->status < 400 || (request->is_final && request->is_final(reply)))
        return FALSE;
    if (told)
        return g_ascii_strcasecmp(told, "true") == 0;
    return reply->status == 408 || reply->status == 409 || reply->status == 429 || reply->status >= 500;
}

/* The wait that the server asks for, or else a doubling one. */
static double seconds_to_wait(const OvHttpReply *reply, int attempt)
{
    const char *milliseconds = reply ? g_hash_table_lookup(reply->headers, "retry-after-ms") : NULL;
    const char *after = reply ? g_hash_table_lookup(reply->headers, "retry-after") : NULL;
    double value;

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
    if (!g_regex_match_simple("^https?://", request->url, G_REGEX_CASELESS, 0)) {
        ov_fail(error, "expected an address that starts with http:// or https://");
        return NULL;
    }
    for (int attempt = 0;; attempt++) {
        g_autoptr(GError) failure = NULL;
        gboolean hopeless = FALSE;
        g_autoptr(OvHttpReply) reply = send_once(request, &hopeless, &failure);
        double wait_s = seconds_to_wait(reply, attempt);

        if (attempt == RETRIES || hopeless || wait_s > MAX_WAIT_S ||
            (reply && !asks_for_retry(request, reply))) {
            if (failure)
                g_propagate_error(error, g_steal_pointer(&failure));
            return g_steal_pointer(&reply);
        }
        if (wait_s > CONNECT_TIMEOUT_S)
            ov_note("the server asks for a wait of %.0f s", wait_s);
        g_usleep((gulong)(wait_s * G_USEC_PER_SEC));
        if (request->file &&
            (fseek(request->file, 0, SEEK_SET) != 0 || ftruncate(fileno(request->file), 0) != 0)) {
            ov_fail(error, "%s", g_strerror(errno));
            return NULL;
        }
    }
}

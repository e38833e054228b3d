#include "models/pretrained/hub.h"

#include "base/http.h"
#include "base/input.h"
#include "base/log.h"
#include "base/output.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define STALL_TIMEOUT_S 120
#define COMMIT_PATTERN "^[0-9a-f]{40}$"
#define PART_PATTERN "[A-Za-z0-9][A-Za-z0-9._-]*"

enum { UNAUTHORISED = 401, NOT_FOUND = 404, TOO_MANY_REQUESTS = 429 };
enum { CONFIG, TOKENIZER, WEIGHTS, FILE_COUNT };

typedef struct {
    const char *name, *commit, *sha256[FILE_COUNT];
} Pin;

static const Pin PINS[] = {
    {OV_DEFAULT_PRETRAINED,
     "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
     {"b5934e0d2933194b8a85f93674e577feaa1a1ba2dc1d143b2d5e5305ff7a9d7c",
      "9fd691f7c8039210e0fced15865466c65820d09b63988b0174bfe25de299051a",
      "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b"}},
    {OV_DEFAULT_SAM,
     "de431c4043854a71d8101e17995dfe596bf101a5",
     {"860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce", NULL,
      "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7"}},
    {OV_DEFAULT_SIGLIP,
     "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
     {"cd85b3d28829722820bcb89a2cfbb4160e55fd359249a3044da724166a8d9688",
      "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
      "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"}},
};

/* The cache is laid out as huggingface_hub lays it out, so each finds the other's downloads. */
typedef struct {
    char *name, *revision;
    const char *files[FILE_COUNT]; /* NULL for one that is not needed */
    char *commit;                  /* NULL until known */
    char *root;                    /* CACHE/models--OWNER--NAME */
    int lock;
} Repository;

static void repository_clear(Repository *repository)
{
    g_free(repository->name);
    g_free(repository->revision);
    g_free(repository->commit);
    g_free(repository->root);
    if (repository->lock >= 0)
        close(repository->lock);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Repository, repository_clear)

static const char *setting(const char *name)
{
    const char *value = g_getenv(name);

    return value && *value ? value : NULL;
}

static gboolean matches(const char *pattern, const char *text)
{
    return text && g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_DOLLAR_ENDONLY, 0);
}

static gboolean append_variable(const GMatchInfo *match, GString *path, gpointer unused G_GNUC_UNUSED)
{
    g_autofree char *name = g_match_info_fetch(match, 1), *whole = g_match_info_fetch(match, 0);

    g_string_append(path, *whole == '~' ? g_get_home_dir() : g_getenv(name) ? g_getenv(name) : whole);
    return FALSE;
}

/* As huggingface_hub does, this expands ~, $NAME and ${NAME}, which an env file or quotes leave in place. */
static char *cache_folder(void)
{
    g_autoptr(GRegex) variables = g_regex_new("^~(?=/|$)|\\$(?|(\\w+)|{(\\w+)})", G_REGEX_RAW, 0, NULL);
    g_autofree char *folder = setting("HF_HUB_CACHE") ? g_strdup(setting("HF_HUB_CACHE"))
                              : setting("HF_HOME")
                                  ? g_build_filename(setting("HF_HOME"), "hub", NULL)
                                  : g_build_filename(g_get_user_cache_dir(), "huggingface", "hub", NULL);

    return g_regex_replace_eval(variables, folder, -1, 0, 0, append_variable, NULL, NULL);
}

static void describe(Repository *repository, const char *model)
{
    g_auto(GStrv) parts = g_strsplit(model, "@", 2);
    g_autofree char *cache = cache_folder();
    g_autoptr(GString) folder = g_string_new(parts[0]);
    const char *usual = "main";

    for (const Pin *pin = PINS; pin < PINS + G_N_ELEMENTS(PINS); pin++)
        if (g_str_equal(parts[0], pin->name))
            usual = pin->commit;
    g_string_replace(folder, "/", "--", 0);
    repository->name = g_strdup(parts[0]);
    repository->revision = g_strdup(parts[1] ? parts[1] : usual);
    repository->root = g_strconcat(cache, "/models--", folder->str, NULL);
}

/* The snapshot's folder, if the cache holds all of it. */
static char *find_cached(Repository *repository)
{
    g_autofree char *reference = g_build_filename(repository->root, "refs", repository->revision, NULL);
    g_autofree char *recorded = NULL;

    if (!repository->commit && matches(COMMIT_PATTERN, repository->revision))
        repository->commit = g_strdup(repository->revision);
    if (!repository->commit && g_file_get_contents(reference, &recorded, NULL, NULL) &&
        matches(COMMIT_PATTERN, g_strstrip(recorded)))
        repository->commit = g_steal_pointer(&recorded);
    if (!repository->commit)
        return NULL;

    g_autofree char *folder = g_build_filename(repository->root, "snapshots", repository->commit, NULL);

    for (int i = 0; i < FILE_COUNT; i++) {
        g_autofree char *path = g_build_filename(folder, repository->files[i], NULL);

        if (repository->files[i] && !g_file_test(path, G_FILE_TEST_EXISTS))
            return NULL;
    }
    return g_steal_pointer(&folder);
}

static gboolean make_parent(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);

    return g_mkdir_with_parents(parent, 0777) == 0 || ov_fail_errno(error, parent);
}

/* NULL where it would cross a network in plain text. */
static char *token_for(const char *url)
{
    const gboolean is_safe =
        matches("^(https://|http://(localhost|127\\.0\\.0\\.1|\\[::1\\])(:[0-9]+)?/)", url);

    return is_safe && setting("HF_TOKEN") ? g_strstrip(g_strdup(setting("HF_TOKEN"))) : NULL;
}

static const char *advice(long status)
{
    if (status == TOO_MANY_REQUESTS)
        return " (too many requests); try later, or set HF_TOKEN for a limit of your own";
    return status >= UNAUTHORISED && status <= NOT_FOUND
               ? "; check the name, and for a private or gated model that HF_TOKEN may read it"
               : "";
}

/* Nothing that the server sends goes into a message, as it might repeat the token. */
static OvHttpReply *get(const Repository *repository, const char *file, FILE *to, GError **error)
{
    const char *endpoint = setting("HF_ENDPOINT") ? setting("HF_ENDPOINT") : "https://huggingface.co";
    g_autofree char *revision =
        g_uri_escape_string(repository->commit ? repository->commit : repository->revision, NULL, FALSE);
    g_autofree char *url = g_build_path("/", endpoint, repository->name, "resolve", revision, file, NULL);
    g_autofree char *token = token_for(url);
    OvHttpRequest request = {
        .url = url, .bearer = token, .file = to, .what = "MB fetched", .timeout_s = STALL_TIMEOUT_S};
    g_autoptr(OvHttpReply) reply = ov_http_send(&request, error);

    if (reply && reply->status == UNAUTHORISED && token) { /* an expired token must not bar a public model */
        request.bearer = NULL;
        ov_http_reply_free(reply);
        reply = ov_http_send(&request, error);
    }
    if (reply && (reply->status == OV_HTTP_OK || (to && reply->status == OV_HTTP_PARTIAL)))
        return g_steal_pointer(&reply);
    if (reply)
        ov_fail(error, "the hub answered with status %ld%s", reply->status, advice(reply->status));
    ov_fail_in(error, "%s: no such folder, and fetching its %s failed", repository->name, file);
    return NULL;
}

/* Asks which commit a branch is at, and records it, so that the model never changes under a user. */
static gboolean resolve(Repository *repository, GError **error)
{
    g_autoptr(OvHttpReply) reply = get(repository, OV_HUB_CONFIG, NULL, error);
    g_autofree char *reference = g_build_filename(repository->root, "refs", repository->revision, NULL);

    if (!reply)
        return FALSE;
    repository->commit = g_strdup(g_hash_table_lookup(reply->headers, "x-repo-commit"));
    if (!matches(COMMIT_PATTERN, repository->commit))
        return ov_fail(error, "%s: the hub named no commit for '%s'", repository->name, repository->revision);
    return make_parent(reference, error) &&
           ov_output_bytes(reference, repository->commit, strlen(repository->commit), error);
}

/* Ours for a pinned model; otherwise the hub's, which it gives for large files. NULL if there is none. */
static char *expected_sha256(const Repository *repository, int file, const OvHttpReply *reply)
{
    const char *tag = g_hash_table_lookup(reply->headers, "x-linked-etag");

    for (const Pin *pin = PINS; pin < PINS + G_N_ELEMENTS(PINS); pin++)
        if (g_str_equal(repository->commit, pin->commit))
            return g_strdup(pin->sha256[file]);
    return matches("^\"[0-9a-f]{64}\"$", tag) ? g_strndup(tag + 1, strlen(tag) - 2) : NULL;
}

static gboolean has_sha256(FILE *stream, const char *expected)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    guchar buffer[1 << 16];

    if (fseek(stream, 0, SEEK_SET) != 0)
        return FALSE;
    for (size_t n; (n = fread(buffer, 1, sizeof buffer, stream)) > 0;)
        g_checksum_update(sum, buffer, (gssize)n);
    return g_ascii_strcasecmp(g_checksum_get_string(sum), expected) == 0;
}

/* Positioned at its end. It is never appended to or emptied: jobs that share it without a lock then write the
 * same bytes at the same places. */
static FILE *open_partial(const char *path, GError **error)
{
    const int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "r+");

    if (stream && fseeko(stream, 0, SEEK_END) == 0)
        return stream;
    ov_fail_errno(error, path);
    g_clear_pointer(&stream, fclose);
    return NULL;
}

/* Fetches the rest of a file into `partial`. That stays if the transfer fails, and goes if its bytes are
 * wrong. */
static gboolean complete(const Repository *repository, int file, const char *partial, GError **error)
{
    g_autoptr(FILE) stream = open_partial(partial, error);
    const off_t kept = stream ? ftello(stream) : 0;

    if (stream && file == WEIGHTS)
        ov_note("fetching %s%s into %s", kept ? "the rest of " : "", repository->name, repository->root);

    g_autoptr(OvHttpReply) reply = stream ? get(repository, repository->files[file], stream, error) : NULL;
    g_autofree char *expected = reply ? expected_sha256(repository, file, reply) : NULL;

    if (!reply)
        return FALSE;
    if (fflush(stream) != 0 || ftruncate(fileno(stream), ftello(stream)) != 0 || fsync(fileno(stream)) != 0)
        return ov_fail_errno(error, partial);
    if (!expected || has_sha256(stream, expected))
        return TRUE;
    if (unlink(partial) == 0 && kept > 0)
        return complete(repository, file, partial, error);
    return ov_fail(error, "%s: the %s that was fetched has the wrong checksum", repository->name,
                   repository->files[file]);
}

static gboolean fetch(const Repository *repository, int file, GError **error)
{
    const char *name = repository->files[file];
    g_autofree char *path = g_build_filename(repository->root, "snapshots", repository->commit, name, NULL);
    g_autofree char *partial =
        g_strdup_printf("%s/.ov3d-%s-%s.incomplete", repository->root, repository->commit, name);

    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return TRUE;
    return complete(repository, file, partial, error) && make_parent(path, error) &&
           (rename(partial, path) == 0 || g_file_test(path, G_FILE_TEST_EXISTS) ||
            ov_fail_errno(error, path));
}

/* The lock only saves parallel jobs from fetching twice, so a file system without locks does no harm. */
static gboolean take_turn(Repository *repository, GError **error)
{
    g_autofree char *path = g_build_filename(repository->root, ".ov3d-lock", NULL);

    if (!make_parent(path, error))
        return FALSE;
    repository->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    flock(repository->lock, LOCK_EX);
    return TRUE;
}

static gboolean download(Repository *repository, GError **error)
{
    if (matches("^(1|on|yes|true)$", setting("HF_HUB_OFFLINE")))
        return ov_fail(error, "%s: neither a folder nor in %s, and HF_HUB_OFFLINE forbids fetching it",
                       repository->name, repository->root);
    if (!take_turn(repository, error))
        return FALSE;
    g_free(find_cached(repository)); /* the job before may have learnt the commit */
    if (!repository->commit && !resolve(repository, error))
        return FALSE;
    for (int i = 0; i < FILE_COUNT; i++)
        if (repository->files[i] && !fetch(repository, i, error))
            return FALSE;
    return TRUE;
}

char *ov_hub_folder(const char *model, const char *tokenizer, GError **error)
{
    g_auto(Repository) repository = {.files = {OV_HUB_CONFIG, tokenizer, OV_HUB_WEIGHTS}, .lock = -1};

    if (g_file_test(model, G_FILE_TEST_IS_DIR))
        return g_strdup(model);
    if (!matches("^" PART_PATTERN "/" PART_PATTERN "(@" PART_PATTERN "(/" PART_PATTERN ")*)?$", model)) {
        ov_fail(error, "%s: expected a model's folder, or a name such as " OV_DEFAULT_PRETRAINED, model);
        return NULL;
    }
    describe(&repository, model);

    char *folder = find_cached(&repository);

    return folder || !download(&repository, error) ? folder : find_cached(&repository);
}

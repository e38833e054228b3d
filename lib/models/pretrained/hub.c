#include "models/pretrained/hub.h"

#include "base/http.h"
#include "base/log.h"
#include "base/output.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define STALL_TIMEOUT_S 120
#define FILE_COUNT 3
#define COMMIT_PATTERN "^[0-9a-f]{40}$"
#define PART_PATTERN "[A-Za-z0-9][A-Za-z0-9._-]*"

static const char *const FILES[FILE_COUNT] = {OV_HUB_CONFIG, OV_HUB_MERGES, OV_HUB_WEIGHTS};

#define PINNED_COMMIT "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
static const char *const PINNED_SHA256[FILE_COUNT] = {
    "b5934e0d2933194b8a85f93674e577feaa1a1ba2dc1d143b2d5e5305ff7a9d7c",
    "9fd691f7c8039210e0fced15865466c65820d09b63988b0174bfe25de299051a",
    "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b",
};

/* The cache is laid out as huggingface_hub lays it out, so each finds the other's downloads. */
typedef struct {
    char *name, *revision;
    char *commit; /* NULL until known */
    char *root;   /* CACHE/models--OWNER--NAME */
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

static char *cache_folder(void)
{
    if (setting("HF_HUB_CACHE"))
        return g_strdup(setting("HF_HUB_CACHE"));
    if (setting("HF_HOME"))
        return g_build_filename(setting("HF_HOME"), "hub", NULL);
    return g_build_filename(g_get_user_cache_dir(), "huggingface", "hub", NULL);
}

static void describe(Repository *repository, const char *model)
{
    g_auto(GStrv) parts = g_strsplit(model, "@", 2);
    g_autofree char *cache = cache_folder();
    g_autoptr(GString) folder = g_string_new(parts[0]);
    const char *usual = g_str_equal(parts[0], OV_DEFAULT_PRETRAINED) ? PINNED_COMMIT : "main";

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
        g_autofree char *path = g_build_filename(folder, FILES[i], NULL);

        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            return NULL;
    }
    return g_steal_pointer(&folder);
}

static gboolean make_parent(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);

    return g_mkdir_with_parents(parent, 0777) == 0 || ov_fail_errno(error, parent);
}

static OvHttpReply *get(const Repository *repository, const char *file, FILE *to, GError **error)
{
    const char *endpoint = setting("HF_ENDPOINT") ? setting("HF_ENDPOINT") : "https://huggingface.co";
    g_autofree char *revision =
        g_uri_escape_string(repository->commit ? repository->commit : repository->revision, NULL, FALSE);
    g_autofree char *url = g_build_path("/", endpoint, repository->name, "resolve", revision, file, NULL);
    OvHttpRequest request = {.url = url, .file = to, .what = "MB fetched", .timeout_s = STALL_TIMEOUT_S};
    g_autoptr(OvHttpReply) reply = ov_http_send(&request, error);

    if (reply && reply->status == OV_HTTP_OK)
        return g_steal_pointer(&reply);
    if (reply)
        ov_fail(error, "the hub answered with status %ld", reply->status);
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

/* Ours for the pinned model; otherwise the hub's, which it gives for large files. NULL if there is none. */
static char *expected_sha256(const Repository *repository, int file, const OvHttpReply *reply)
{
    const char *tag = g_hash_table_lookup(reply->headers, "x-linked-etag");

    if (g_str_equal(repository->commit, PINNED_COMMIT))
        return g_strdup(PINNED_SHA256[file]);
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

static gboolean fetch(const Repository *repository, int file, GError **error)
{
    g_autofree char *path =
        g_build_filename(repository->root, "snapshots", repository->commit, FILES[file], NULL);

    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return TRUE;

    g_autoptr(OvOutput) output = make_parent(path, error) ? ov_output_open(path, error) : NULL;

    if (output && g_str_equal(FILES[file], OV_HUB_WEIGHTS))
        ov_note("fetching %s into %s", repository->name, repository->root);

    g_autoptr(OvHttpReply) reply =
        output ? get(repository, FILES[file], ov_output_stream(output), error) : NULL;
    g_autofree char *expected = reply ? expected_sha256(repository, file, reply) : NULL;

    if (expected && !has_sha256(ov_output_stream(output), expected))
        return ov_fail(error, "%s: the %s that was fetched has the wrong checksum", repository->name,
                       FILES[file]);
    return reply && ov_output_commit(output, error);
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
        if (!fetch(repository, i, error))
            return FALSE;
    return TRUE;
}

char *ov_hub_folder(const char *model, GError **error)
{
    g_auto(Repository) repository = {.lock = -1};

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

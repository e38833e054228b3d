#include "stages/step/fingerprint.h"

#include "base/input.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FTS, fts_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XXH3_state_t, XXH3_freeState)

static char *format_digest(XXH128_hash_t digest)
{
    return g_strdup_printf("%016" G_GINT64_MODIFIER "x%016" G_GINT64_MODIFIER "x", digest.high64,
                           digest.low64);
}

char *ov_fingerprint_text(const char *text)
{
    return format_digest(XXH3_128bits(text, strlen(text)));
}

static gboolean add_file(XXH3_state_t *state, const FTSENT *entry, OvFingerprintKind kind, GError **error)
{
    const struct stat *status = entry->fts_statp;
    const int64_t times[] = {status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
    char buffer[1 << 17];

    XXH3_128bits_update(state, &status->st_size, sizeof status->st_size);
    if (kind == OV_BY_STATUS) {
        XXH3_128bits_update(state, times, sizeof times);
        return TRUE;
    }
    g_autoptr(FILE) file = fopen(entry->fts_path, "re");

    for (size_t n; file && (n = fread(buffer, 1, sizeof buffer, file)) > 0;)
        XXH3_128bits_update(state, buffer, n);
    return (file && !ferror(file)) || ov_fail_errno(error, entry->fts_path);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

char *ov_fingerprint(const char *path, OvFingerprintKind kind, GError **error)
{
    struct stat status;

    if (lstat(path, &status) != 0 && errno == ENOENT)
        return g_strdup(OV_ABSENT);

    g_autoptr(XXH3_state_t) state = XXH3_createState();
    g_autoptr(FTS) tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL, by_name);

    XXH3_128bits_reset(state);
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        const char *below = entry->fts_path + strlen(path);

        if (entry->fts_level > 0 && g_str_has_prefix(entry->fts_name, ".ov3d-")) {
            fts_set(tree, entry, FTS_SKIP);
            continue;
        }
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR) {
            ov_fail(error, "%s: %s", entry->fts_path, g_strerror(entry->fts_errno));
            return NULL;
        }
        XXH3_128bits_update(state, below, strlen(below) + 1);
        if (entry->fts_info == FTS_F && !add_file(state, entry, kind, error))
            return NULL;
    }
    return format_digest(XXH3_128bits_digest(state));
}

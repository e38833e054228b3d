/* rosbag2's SQLite files: topics(id, name, type, serialization_format) and messages(id, topic_id, timestamp,
 * data). Nothing is written in or beside them. */
#include "base/input.h"
#include "formats/ros/storage.h"

#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static gboolean fail_as(sqlite3 *db, GError **error)
{
    if (sqlite3_errcode(db) == SQLITE_TOOBIG)
        return ov_fail(error, "expected messages of at most %d MiB, found a larger one", OV_BAG_MAX_MB);
    return ov_fail(error, "expected a ROS 2 bag in SQLite, but SQLite says: %s", sqlite3_errmsg(db));
}

/* A killed recorder may leave its last messages in a write-ahead log. Without locks, and in exclusive mode,
 * SQLite reads that with no file of shared memory. */
static void *open_sqlite(const char *path, GError **error)
{
    g_autofree char *log = g_strconcat(path, "-wal", NULL), *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *escaped = g_uri_escape_string(absolute, "/", FALSE);
    const gboolean has_log = g_file_test(log, G_FILE_TEST_IS_REGULAR);
    g_autofree char *uri = g_strconcat("file://", escaped, has_log ? "?vfs=unix-none" : "?immutable=1", NULL);
    g_autoptr(FILE) readable = ov_input_open(path, error);
    g_autoptr(sqlite3) db = NULL;

    if (!readable || (sqlite3_open_v2(uri, &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL) != SQLITE_OK &&
                      !fail_as(db, error)))
        return NULL;
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1,
                      NULL);                                     /* or a file that is cut short is refused */
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL); /* a view could run for ever */
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, OV_BAG_MAX_MB << 20);
    sqlite3_exec(db, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cell_size_check = ON", NULL, NULL, NULL);
    return g_steal_pointer(&db);
}

static void close_sqlite(void *db)
{
    sqlite3_close(db);
}

static sqlite3_stmt *prepare(sqlite3 *db, const char *query, GError **error)
{
    sqlite3_stmt *statement = NULL;

    if (sqlite3_prepare_v2(db, query, -1, &statement, NULL) != SQLITE_OK)
        fail_as(db, error);
    return statement;
}

static const char *name_in(OvRosName name, sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);

    g_strlcpy(name, text ? text : "", OV_ROS_NAME_BYTES);
    for (char *c = name; *c; c++)
        *c = g_ascii_isprint(*c) ? *c : '?';
    return name;
}

static OvSpan blob_in(sqlite3_stmt *row, int column)
{
    const uint8_t *data = sqlite3_column_blob(row, column);

    return data ? (OvSpan){data, (size_t)sqlite3_column_bytes(row, column)}
                : (OvSpan){(const uint8_t *)"", 0};
}

/* Fills `topics`, from ids to the visitor's numbers, and appends the ids to `query`. */
static gboolean list_topics(GHashTable *topics, GString *query, sqlite3 *db, const OvBagVisitor *visitor,
                            GError **error)
{
    g_autoptr(sqlite3_stmt) row =
        prepare(db, "SELECT id, name, type, serialization_format FROM topics", error);
    int status = SQLITE_ERROR;

    while (row && (status = sqlite3_step(row)) == SQLITE_ROW) {
        OvRosName name, type, serialization;
        const int id = sqlite3_column_int(row, 0);
        const int topic = visitor->topic(visitor->context, name_in(name, row, 1), name_in(type, row, 2),
                                         name_in(serialization, row, 3));

        if (topic >= 0 && g_hash_table_insert(topics, GINT_TO_POINTER(id), GINT_TO_POINTER(topic)))
            g_string_append_printf(query, "%s%d", g_hash_table_size(topics) > 1 ? "," : "", id);
    }
    return row && (status == SQLITE_DONE || fail_as(db, error));
}

static gboolean visit_sqlite(void *db, const OvBagVisitor *visitor, gboolean *cut, GError **error)
{
    g_autoptr(GHashTable) topics = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) query =
        g_string_new("SELECT rowid, topic_id, timestamp, data FROM messages NOT INDEXED WHERE topic_id IN (");
    g_autoptr(sqlite3_stmt) row = NULL;
    int status;

    if (!list_topics(topics, query, db, visitor, error) ||
        !(row = prepare(db, g_string_append_c(query, ')')->str, error)))
        return FALSE;
    while ((status = sqlite3_step(row)) == SQLITE_ROW) {
        const OvSpan bytes = blob_in(row, 3);
        const OvBagPlace place = {(uint64_t)sqlite3_column_int64(row, 0), .size = (uint32_t)bytes.size};
        void *topic;

        if (g_hash_table_lookup_extended(topics, GINT_TO_POINTER(sqlite3_column_int(row, 1)), NULL, &topic) &&
            !visitor->message(visitor->context, GPOINTER_TO_INT(topic), sqlite3_column_int64(row, 2), place,
                              bytes, error))
            return FALSE;
    }
    *cut |= status == SQLITE_CORRUPT;
    return status == SQLITE_DONE || status == SQLITE_CORRUPT || fail_as(db, error);
}

static GBytes *fetch_sqlite(void *db, OvBagPlace place, GError **error)
{
    g_autoptr(sqlite3_stmt) row = prepare(db, "SELECT data FROM messages WHERE rowid = ?", error);

    if (!row)
        return NULL;
    if (sqlite3_bind_int64(row, 1, (sqlite3_int64)place.at) != SQLITE_OK || sqlite3_step(row) != SQLITE_ROW) {
        fail_as(db, error);
        return NULL;
    }

    const OvSpan bytes = blob_in(row, 0);

    return g_bytes_new(bytes.data, bytes.size);
}

const OvBagStorage ov_storage_sqlite = {open_sqlite, visit_sqlite, fetch_sqlite, close_sqlite};

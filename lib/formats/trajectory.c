#include "formats/trajectory.h"

#include "base/text.h"
#include "formats/calibration.h"
#include "formats/files.h"

#include <math.h>
#include <string.h>

enum {
    REDWOOD_COUNTERS = 3,
    MATRIX_ROW = 4,
    QUATERNION_LINE = 7,
    TIMED_LINE = 8,
    LONGEST_LINE = 11,
    HEADING_LINES = 20
};

static const char SEPARATORS[] = "#\"|,; \t";

static const double *numbers_of(const GPtrArray *rows, guint row, guint length)
{
    const GArray *numbers = row < rows->len ? rows->pdata[row] : NULL;

    return numbers && numbers->len == length ? (const double *)numbers->data : NULL;
}

/* Each returns how many rows the pose took, or 0 if they are none. */

static guint take_block(OvRigid *pose, const GPtrArray *rows, guint first, guint height)
{
    double values[16];
    guint counters = numbers_of(rows, first, REDWOOD_COUNTERS) != NULL;

    for (size_t i = 0; i < height; i++) {
        const double *row = numbers_of(rows, first + counters + (guint)i, MATRIX_ROW);

        if (!row)
            return 0;
        memcpy(values + MATRIX_ROW * i, row, MATRIX_ROW * sizeof *row);
    }
    return ov_pose_from_numbers(pose, values, (size_t)MATRIX_ROW * height, NULL) ? counters + height : 0;
}

/* Where a line has its time, its frame's number, tx ty tz and qx qy qz qw; -1 for none. */
enum { TIME, FRAME, TX, QX = TX + 3, N_COLUMNS = QX + 4 };

typedef struct {
    int at[N_COLUMNS];
    gboolean is_named; /* by a heading */
} Columns;

static guint take_line(OvStampedPose *stamped, const GArray *row, const Columns *columns, gboolean axis_angle)
{
    const double *v = (const double *)row->data;
    double values[N_COLUMNS];
    guint n = row->len;

    if (columns) {
        for (int c = 0; c < N_COLUMNS; c++)
            values[c] = columns->at[c] < 0 ? (double)NAN : v[columns->at[c]];
        *stamped = (OvStampedPose){isnan(values[TIME]) ? values[FRAME] : values[TIME],
                                   ov_pose_from_quaternion(values + QX, values + TX),
                                   isnan(values[FRAME]) ? NULL : g_strdup_printf("%.0f", values[FRAME]),
                                   !columns->is_named};
        return 1;
    }
    if (axis_angle || n == 13 || n == 17) {
        stamped->time = *v++;
        n--;
    }
    if (axis_angle && n == 6)
        stamped->pose = ov_pose_from_axis_angle(v, v + 3);
    else if (axis_angle || !ov_pose_from_numbers(&stamped->pose, v, n, NULL))
        return 0;
    return 1;
}

/* Matrices have 4 rows if any fourth row of the file ends as theirs do. */
static guint block_height(const GPtrArray *rows)
{
    for (guint i = 0; i < rows->len; i++) {
        const double *row = numbers_of(rows, i, MATRIX_ROW);

        if (row && row[3] == 1 && ((row[0] == 0 && row[1] == 0 && row[2] == 0) || i == 3))
            return 4;
    }
    return 3;
}

/* Whether the line names all columns of a pose. The words at the bits of `text_columns` head no numbers. */
static gboolean read_heading(Columns *columns, guint n_columns, guint64 text_columns, const char *line)
{
    static const char *const patterns[N_COLUMNS] = {
        "^(t|time.*|.*stamp.*)$",           "^(frame.*|index)$",
        "^(t|p|pos|position)?[_.]?x$",      "^(t|p|pos|position)?[_.]?y$",
        "^(t|p|pos|position)?[_.]?z$",      "^(q|quat|orientation|rot)[_.]?x$",
        "^(q|quat|orientation|rot)[_.]?y$", "^(q|quat|orientation|rot)[_.]?z$",
        "^(q|quat|orientation|rot)[_.]?w$"};
    g_auto(GStrv) words = g_strsplit_set(line, SEPARATORS, -1);
    int n = 0, named = 0;
    gboolean first_is_named = FALSE;

    for (int c = 0; c < N_COLUMNS; c++)
        columns->at[c] = -1;
    for (GStrv word = words; *word; word++) {
        const gboolean heads_numbers = **word && !(text_columns & 1);

        text_columns >>= **word != '\0';
        for (int c = 0; c < N_COLUMNS && heads_numbers; c++) {
            if (columns->at[c] < 0 && g_regex_match_simple(patterns[c], *word, G_REGEX_CASELESS, 0)) {
                columns->at[c] = n;
                named += c >= TX;
                first_is_named |= n == 0;
            }
        }
        n += heads_numbers;
    }
    if (!first_is_named && columns->at[TIME] < 0) /* a time under another name */
        columns->at[TIME] = 0;
    return columns->is_named = named == QUATERNION_LINE && n == (int)n_columns;
}

static guint count_unit_quaternions(const GPtrArray *rows, guint n_columns, guint first)
{
    guint count = 0;

    for (guint i = 0; i < rows->len; i++) {
        const double *q = numbers_of(rows, i, n_columns);

        count +=
            q && fabs(hypot(hypot(q[first], q[first + 1]), hypot(q[first + 2], q[first + 3])) - 1) < 0.01;
    }
    return count;
}

/* Without a heading, the quaternion is the four columns of length 1: by custom, the last. The shift is before
 * it, or else after it, and a time comes before both. */
static gboolean find_quaternion(Columns *columns, const GPtrArray *rows, guint n_columns)
{
    guint first = n_columns - 4;

    for (guint other = first; other-- > 0;)
        if ((other >= 3 || other + QUATERNION_LINE <= n_columns) &&
            count_unit_quaternions(rows, n_columns, other) >
                count_unit_quaternions(rows, n_columns, first) + rows->len / 2)
            first = other;

    const int shift = first >= 3 ? (int)first - 3 : (int)first + 4;

    *columns = (Columns){.at = {MIN((int)first, shift) ? 0 : -1, -1}};
    for (int k = 0; k < QUATERNION_LINE; k++)
        columns->at[TX + k] = k < 3 ? shift + k : (int)first + k - 3;
    return n_columns <= TIMED_LINE || count_unit_quaternions(rows, n_columns, first) > rows->len / 2;
}

/* Blanks the words in a line of a pose, and returns the first, which names its image; or NULL. */
static char *take_name(guint64 *text_columns, char *line)
{
    g_autofree char *blanked = g_strdup(line), *name = NULL;
    guint64 columns = 0;
    guint n_numbers = 0, n = 0;

    for (char *word = blanked; *(word += strspn(word, SEPARATORS + 1)) && *word != '#'; n++) {
        const size_t length = strcspn(word, SEPARATORS);
        char *end;

        g_ascii_strtod(word + strspn(word, "["), &end);
        if (end > word && end + strspn(end, "]") == word + length) {
            n_numbers++;
        } else if (n < 64 && length > strspn(word, "[]")) {
            name = name ? name : g_strndup(word, length);
            columns |= G_GUINT64_CONSTANT(1) << n;
            memset(word, ' ', length);
        }
        word += length;
    }
    if (!name)
        return NULL;

    const gboolean is_name = strpbrk(name, "0123456789") != NULL;
    const gboolean is_remark =
        n_numbers < 64 && !(columns << (64 - MAX(n_numbers, 1))); /* after all numbers */

    if (n_numbers >= QUATERNION_LINE && (is_name || is_remark)) {
        *text_columns = columns;
        memcpy(line, blanked, strlen(line));
    } else if (n_numbers && g_regex_match_simple("\\.(jpe?g|png)$", name, G_REGEX_CASELESS, 0)) {
        memset(strstr(line, name), ' ', strlen(name)); /* so that the error is about what is damaged */
    } else {
        return NULL;
    }
    return is_name ? g_steal_pointer(&name) : NULL;
}

typedef struct {
    GPtrArray *rows, *names; /* names: one for each row, or none */
    Columns columns;
    gboolean has_quaternions;
} Table;

static void clear_table(Table *table)
{
    g_clear_pointer(&table->rows, g_ptr_array_unref);
    g_ptr_array_unref(table->names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, clear_table)

static gboolean read_table(Table *table, const char *path, GError **error)
{
    g_auto(GStrv) lines = ov_text_lines(path, error);
    g_autoptr(GPtrArray) headings = g_ptr_array_new_with_free_func(g_free);
    gboolean is_colmap = FALSE; /* whose images.txt has a line of 2D points after each pose */
    guint64 text_columns = 0;

    for (size_t i = 0; lines && lines[i]; i++) {
        char *name = take_name(&text_columns, lines[i]);

        is_colmap |= lines[i][0] == '#' && strstr(lines[i], "POINTS2D");
        if (name)
            g_ptr_array_add(table->names, name);
        else if (i < HEADING_LINES && strpbrk(lines[i], "wW"))
            g_ptr_array_add(headings, g_strdup(lines[i]));
        if (!name && is_colmap)
            lines[i][0] = '\0';
    }
    if (!lines || !(table->rows = ov_parse_number_rows(lines, path, error)))
        return FALSE;
    if (table->names->len && table->names->len != table->rows->len)
        return ov_fail(error, "%s: expected numbers, or a name in each of its %u lines; found the word %s",
                       path, table->rows->len, (char *)table->names->pdata[0]);

    const guint n_columns = table->rows->len ? ((GArray *)table->rows->pdata[0])->len : 0;

    for (guint i = 0; i < headings->len && !table->has_quaternions; i++)
        table->has_quaternions = read_heading(&table->columns, n_columns, text_columns, headings->pdata[i]);
    if (!table->has_quaternions && n_columns >= QUATERNION_LINE && n_columns <= LONGEST_LINE)
        table->has_quaternions = find_quaternion(&table->columns, table->rows, n_columns);
    return TRUE;
}

static void clear_pose(void *stamped)
{
    g_free(((OvStampedPose *)stamped)->frame);
}

GArray *ov_trajectory_read(const char *path, gboolean axis_angle, GError **error)
{
    g_auto(Table) table = {.names = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GArray) poses = g_array_new(FALSE, FALSE, sizeof(OvStampedPose));

    g_array_set_clear_func(poses, clear_pose);
    if (!read_table(&table, path, error))
        return NULL;

    const GPtrArray *rows = table.rows;
    const Columns *columns = table.has_quaternions && !axis_angle ? &table.columns : NULL;

    for (guint i = 0, height = block_height(rows), taken; i < rows->len; i += taken) {
        const GArray *row = rows->pdata[i];
        OvStampedPose stamped = {.time = NAN};

        if (row->len <= MATRIX_ROW && !axis_angle)
            taken = take_block(&stamped.pose, rows, i, height);
        else
            taken = numbers_of(rows, 0, row->len) ? take_line(&stamped, row, columns, axis_angle) : 0;
        if (!taken) {
            ov_fail(error, "%s: pose %u: expected %s, found a line of %u numbers", path, poses->len + 1,
                    axis_angle ? "a time, a rotation and a shift"
                               : "a whole 4x4 or 3x4 matrix, or [time] tx ty tz qx qy qz qw, like the first",
                    row->len);
            return NULL;
        }
        if (table.names->len) {
            g_free(stamped.frame);
            stamped.frame = g_strdup(table.names->pdata[i]);
        }
        g_array_append_val(poses, stamped);
    }
    if (!poses->len)
        ov_fail(error, "%s: expected poses, found none", path);
    return poses->len ? g_steal_pointer(&poses) : NULL;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void ov_sort_by_time(GArray *items)
{
    g_array_sort(items, compare_times);
}

const void *ov_nearest_in_time(GArray *sorted, double time, double tolerance)
{
    size_t step = g_array_get_element_size(sorted) / sizeof(double), low = 0, high = sorted->len;
    const double *times = (const double *)sorted->data;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        *(times[middle * step] <= time ? &low : &high) = middle;
    }
    if (high < sorted->len && times[high * step] - time < time - times[low * step])
        low = high;
    return sorted->len && fabs(times[low * step] - time) <= tolerance ? times + low * step : NULL;
}

/* "rgb\\000120.jpg" is "120". */
static char *frame_key(const char *name)
{
    g_autofree char *path = g_strdelimit(g_strdup(name), "\\", '/'), *key = g_path_get_basename(path);
    char *dot = strrchr(key, '.');

    if (dot && g_ascii_isalpha(dot[1]))
        *dot = '\0';
    return g_strdup(ov_without_padding(key));
}

gboolean ov_trajectory_match_names(OvScan *scan, const GArray *poses)
{
    const size_t n = scan->shots->len;
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree const OvStampedPose **found = g_new(const OvStampedPose *, n);
    g_autofree gboolean *has_pose = g_new(gboolean, n);
    size_t n_found = 0;

    for (guint i = 0; i < poses->len; i++) {
        OvStampedPose *stamped = &g_array_index(poses, OvStampedPose, i);

        if (stamped->frame)
            g_hash_table_insert(by_key, frame_key(stamped->frame), stamped);
    }
    for (size_t i = 0; i < n; i++) {
        const OvShot *shot = ov_scan_shot(scan, i);
        g_autofree char *key = frame_key(shot->frame.path), *depth_key = frame_key(shot->depth_at.file);

        found[i] = g_hash_table_lookup(by_key, g_hash_table_contains(by_key, key) ? key : depth_key);
        has_pose[i] = found[i] != NULL;
        n_found += found[i] != NULL;
    }
    /* With as many poses as frames, a miss shows that they are counted from another number. */
    if (2 * n_found <= MIN(n, poses->len) || (n == poses->len && n_found < n))
        return FALSE;
    for (size_t i = 0; i < n; i++) {
        if (found[i])
            ov_scan_shot(scan, i)->frame.world_from_cam = found[i]->pose;
        else
            ov_scan_skip(scan, "frames that no pose names", ov_scan_shot(scan, i)->frame.name);
    }
    ov_scan_keep_shots(scan, has_pose);
    return TRUE;
}

gboolean ov_trajectory_match(OvScan *scan, const double *times, GArray *poses, double tolerance,
                             const char *path, GError **error)
{
    size_t n = scan->shots->len;
    g_autofree gboolean *has_pose = g_new(gboolean, n);

    ov_sort_by_time(poses);
    for (size_t i = 0; i < n; i++) {
        const OvStampedPose *nearest = ov_nearest_in_time(poses, times[i], tolerance);

        has_pose[i] = nearest != NULL;
        if (nearest)
            ov_scan_shot(scan, i)->frame.world_from_cam = nearest->pose;
        else
            ov_scan_skip(scan, "frames with no pose at their time", ov_scan_shot(scan, i)->frame.name);
    }
    ov_scan_keep_shots(scan, has_pose);
    return scan->shots->len ||
           ov_fail(error, "%s: none of its %u poses has a time within %g s of one of the %zu frames", path,
                   poses->len, tolerance, n);
}

#include "formats/trajectory.h"

#include "base/text.h"
#include "formats/calibration.h"
#include "formats/files.h"

#include <math.h>
#include <string.h>

enum { REDWOOD_COUNTERS = 3, MATRIX_ROW = 4, QUATERNION_LINE = 7, TIMED_LINE = 8, HEADING_LINES = 20 };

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

static guint take_line(OvStampedPose *stamped, const GArray *row, gboolean axis_angle)
{
    const double *v = (const double *)row->data;
    guint n = row->len;

    if (axis_angle || n == TIMED_LINE || n == 13 || n == 17) {
        stamped->time = *v++;
        n--;
    }
    if (axis_angle && n == 6)
        stamped->pose = ov_pose_from_axis_angle(v, v + 3);
    else if (!axis_angle && n == QUATERNION_LINE)
        stamped->pose = ov_pose_from_quaternion(v + 3, v);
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

/* Whether the line names all columns of a pose. A time that it does not name is at -1. */
static gboolean find_columns(int column[TIMED_LINE], guint n_columns, const char *line)
{
    static const char *const patterns[TIMED_LINE] = {"^(t|time.*|.*stamp|frame.*|id|index)$",
                                                     "^(t|p|pos)?_?x$",
                                                     "^(t|p|pos)?_?y$",
                                                     "^(t|p|pos)?_?z$",
                                                     "^q(uat)?_?x$",
                                                     "^q(uat)?_?y$",
                                                     "^q(uat)?_?z$",
                                                     "^q(uat)?_?w$"};
    g_auto(GStrv) words = g_strsplit_set(line, "#\"|,; \t", -1);
    int n = 0, named = 0;

    for (int c = 0; c < TIMED_LINE; c++)
        column[c] = -1;
    for (GStrv word = words; *word; n += **word++ != '\0')
        for (int c = 0; c < TIMED_LINE && **word; c++)
            if (column[c] < 0 && g_regex_match_simple(patterns[c], *word, G_REGEX_CASELESS, 0)) {
                column[c] = n;
                named += c > 0;
            }
    return named == QUATERNION_LINE && n == (int)n_columns;
}

static gboolean is_named(const int column[TIMED_LINE], int position)
{
    for (int c = 0; c < TIMED_LINE; c++)
        if (column[c] == position)
            return TRUE;
    return FALSE;
}

/* Under a heading such as `qw,qx,qy,qz,x,y,z`, puts the rows' numbers in the usual order. */
static gboolean follow_heading(GPtrArray *rows, const char *path, GError **error)
{
    const guint n_columns = rows->len ? ((GArray *)rows->pdata[0])->len : 0;
    g_auto(GStrv) lines = ov_text_lines(path, error);
    gboolean found = FALSE;
    int column[TIMED_LINE];

    for (int i = 0; lines && lines[i] && i < HEADING_LINES && !found; i++)
        found = strpbrk(lines[i], "qQ") && find_columns(column, n_columns, lines[i]);
    for (guint i = 0; found && i < rows->len; i++) {
        const double *given = numbers_of(rows, i, n_columns);
        double ordered[TIMED_LINE];
        guint n = 0;

        if (!given)
            return ov_fail(error, "%s: pose %u: expected %u numbers, as in the heading", path, i + 1,
                           n_columns);
        for (int c = 0; c < TIMED_LINE; c++)
            if (column[c] >= 0)
                ordered[n++] = given[column[c]];
            else if (n_columns == TIMED_LINE && !is_named(column, 0)) /* a time under another name */
                ordered[n++] = given[0];
        g_array_append_vals(g_array_set_size(rows->pdata[i], 0), ordered, n);
    }
    return lines != NULL;
}

GArray *ov_trajectory_read(const char *path, gboolean axis_angle, GError **error)
{
    g_autoptr(GPtrArray) rows = ov_read_number_rows(path, error);
    g_autoptr(GArray) poses = g_array_new(FALSE, FALSE, sizeof(OvStampedPose));

    if (!rows || (!axis_angle && !follow_heading(rows, path, error)))
        return NULL;
    for (guint i = 0, height = block_height(rows), taken; i < rows->len; i += taken) {
        const GArray *row = rows->pdata[i];
        OvStampedPose stamped = {.time = NAN};

        if (row->len <= MATRIX_ROW && !axis_angle)
            taken = take_block(&stamped.pose, rows, i, height);
        else
            taken = numbers_of(rows, 0, row->len) ? take_line(&stamped, row, axis_angle) : 0;
        if (!taken) {
            ov_fail(error, "%s: pose %u: expected %s, found a line of %u numbers", path, poses->len + 1,
                    axis_angle ? "a time, a rotation and a shift"
                               : "a whole 4x4 or 3x4 matrix, or [time] tx ty tz qx qy qz qw, like the first",
                    row->len);
            return NULL;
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

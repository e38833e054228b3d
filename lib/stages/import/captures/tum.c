/* TUM RGB-D: rgb.txt and depth.txt list `time file`, and no two streams share their times. */
#include "base/text.h"
#include "formats/files.h"
#include "formats/trajectory.h"
#include "stages/import/captures/plain.h"

#include <math.h>
#include <string.h>

static gboolean tum_matches(const char *folder)
{
    return ov_is_file(folder, "depth.txt") && ov_is_file(folder, "rgb.txt");
}

static GArray *read_stamped_files(OvScan *scan, const char *path, GError **error)
{
    static const char SEPARATORS[] = " \t,;\"";
    g_auto(GStrv) lines = ov_text_lines(path, error);
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(OvStampedFile));

    for (size_t i = 0; lines && lines[i]; i++) {
        char *start = lines[i] + strspn(lines[i], SEPARATORS), *rest;
        OvStampedFile entry = {.time = g_ascii_strtod(start, &rest)};

        if (!*start || *start == '#' || (rest == start && !files->len))
            continue;
        rest += strspn(rest, SEPARATORS);
        rest[strcspn(rest, "\t,;\"")] = '\0';
        if (rest == start || !*rest || !isfinite(entry.time)) {
            ov_fail(error, "%s: line %zu: expected a time and a file", path, i + 1);
            return NULL;
        }
        entry.file = ov_scan_text(scan, "%s", g_strdelimit(rest, "\\", '/'));
        g_array_append_val(files, entry);
    }
    if (lines && !files->len)
        ov_fail(error, "%s: expected lines of a time and a file, found none", path);
    ov_sort_by_time(files);
    return files->len ? g_steal_pointer(&files) : NULL;
}

static gboolean tum_read(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    g_autoptr(GArray) colors = read_stamped_files(scan, ov_scan_text(scan, "%s/rgb.txt", folder), error);
    g_autoptr(GArray) depths =
        colors ? read_stamped_files(scan, ov_scan_text(scan, "%s/depth.txt", folder), error) : NULL;

    if (!depths)
        return FALSE;

    g_autofree double *times = g_new(double, colors->len);

    for (guint i = 0; i < colors->len; i++) {
        const OvStampedFile *color = &g_array_index(colors, OvStampedFile, i);
        const OvStampedFile *depth = ov_nearest_in_time(depths, color->time, OV_SAME_MOMENT_S);

        if (!depth) {
            ov_scan_skip(scan, "frames with no depth image at their time", color->file);
            continue;
        }
        times[scan->shots->len] = depth->time;
        ov_capture_add_shot(scan, folder, color->file, depth->file);
    }
    if (!scan->shots->len)
        return ov_fail(error, "%s: no time in rgb.txt is within %g s of one in depth.txt", folder,
                       OV_SAME_MOMENT_S);

    g_autofree char *path = capture->posed ? ov_find_poses(capture) : NULL;
    g_autoptr(GArray) poses = path ? ov_read_pose_list(capture, path, error) : NULL;

    return path ? poses && ov_trajectory_match(scan, times, poses, OV_SAME_MOMENT_S, path, error)
                : ov_check_passed_over(scan, capture, TRUE, error);
}

static gboolean tum_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    ov_inputs_take(files, g_build_filename(folder, "rgb.txt", NULL));
    ov_inputs_take(files, g_build_filename(folder, "depth.txt", NULL));
    return ov_layout_plain.inputs(files, capture, error);
}

const OvCaptureLayout ov_layout_tum = {.name = "TUM",
                                       tum_matches,
                                       ov_has_pose_file,
                                       tum_read,
                                       tum_inputs,
                                       .usual = {5000, OV_CAMERA_TO_WORLD, OV_AXES_OPENCV},
                                       .topics = OV_ABOUT_POSE_FILE};

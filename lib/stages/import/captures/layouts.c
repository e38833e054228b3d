/* A plain folder (which covers Redwood), TUM's lists, and the numbered files of 7-Scenes and 3DMatch. */
#include "stages/import/captures/layouts.h"

#include "base/text.h"
#include "formats/calibration.h"
#include "formats/files.h"
#include "formats/trajectory.h"
#include "stages/import/captures/keyed.h"

#include <math.h>
#include <string.h>

static const char *const COLOR_FOLDERS[] = {"images", "image", "color", "colour", "rgb", NULL};
static const char *const DEPTH_FOLDERS[] = {"depth", "depths", NULL};
static const char *const POSE_PLACES[] = {
    "poses.txt",       "pose.txt",       "poses.csv", "trajectory.txt", "traj.txt",
    "groundtruth.txt", "trajectory.log", "poses",     "pose",           NULL};
static const char *const COLOR[] = {".jpg", ".jpeg", ".png", NULL};
static const char *const TEXT[] = {".txt", NULL};

static const double SAME_MOMENT_S = 0.02;

OvShot *ov_capture_add_shot(OvScan *scan, const char *folder, const char *color, const char *depth)
{
    OvShot *shot = ov_scan_add_shot(scan);
    g_autofree char *stem = ov_path_stem(color ? color : depth);

    shot->frame.name = ov_scan_text(scan, "%s", stem);
    shot->frame.path = ov_scan_text(scan, "%s", color ? color : depth);
    shot->color_at.file = color ? ov_scan_text(scan, "%s/%s", folder, color) : NULL;
    shot->depth_at.file = ov_scan_text(scan, "%s/%s", folder, depth);
    return shot;
}

/* ---- A plain folder ---- */

/* A file or a folder; failing those, a trajectory .log under another name. */
static char *find_poses(const char *folder)
{
    char *path = ov_find_path(folder, POSE_PLACES);
    g_auto(GStrv) logs = path ? NULL : ov_list_folder(folder, (const char *const[]){".log", NULL}, NULL);

    return logs && logs[0] ? g_build_filename(folder, logs[0], NULL) : path;
}

static gboolean plain_has_poses(const OvCaptureFiles *capture)
{
    g_autofree char *path = find_poses(capture->path);

    return path != NULL;
}

static gboolean plain_matches(const char *folder)
{
    g_autofree char *depth = ov_find_path(folder, DEPTH_FOLDERS);

    return depth && g_file_test(depth, G_FILE_TEST_IS_DIR);
}

/* The files of the first of these subfolders that is there, as paths below `folder`. None is no error only if
 * there is no such subfolder. */
static GStrv list_images(const char *folder, const char *const *subfolders, const char *const *endings,
                         GError **error)
{
    g_autofree char *path = ov_find_path(folder, subfolders),
                    *subfolder = path ? g_path_get_basename(path) : NULL;
    g_auto(GStrv) names = path ? ov_list_folder(path, endings, error) : g_new0(char *, 1);

    if (path && names && !names[0]) {
        g_autofree char *kinds = g_strjoinv(" or ", (char **)endings);

        ov_fail(error, "%s: expected %s images, found none", path, kinds);
        return NULL;
    }
    for (size_t i = 0; names && names[i]; i++) {
        g_autofree char *name = names[i];

        names[i] = g_build_filename(subfolder, name, NULL);
    }
    return g_steal_pointer(&names);
}

/* Files are paired in sorted order. Where the two kinds mostly share their names, they must all do. */
static gboolean check_pairing(const OvScan *scan, char **others, const char *kind, const char *place,
                              GError **error)
{
    g_autoptr(OvNames) stems = ov_names_new();
    size_t n = scan->shots->len, shared = 0;
    const char *unpaired = NULL;

    for (size_t i = 0; others[i]; i++) {
        g_autofree char *stem = ov_path_stem(others[i]);

        ov_names_add(stems, stem);
    }
    for (size_t i = 0; i < n; i++) {
        const OvShot *shot = ov_scan_shot(scan, i);

        if (ov_names_find(stems, shot->frame.name) >= 0)
            shared++;
        else if (!unpaired)
            unpaired = shot->frame.name;
    }
    if (unpaired && 2 * shared >= n)
        return ov_fail(error, "%s: frame %s has no %s", place, unpaired, kind);
    return g_strv_length(others) == n ||
           ov_fail(error, "%s: expected one %s for each of the %zu frames, found %u", place, kind, n,
                   g_strv_length(others));
}

static gboolean read_pose_folder(OvScan *scan, const char *folder, GError **error)
{
    g_auto(GStrv) names = ov_list_folder(folder, TEXT, error);

    if (!names || !check_pairing(scan, names, "pose file", folder, error))
        return FALSE;
    for (size_t i = 0; names[i]; i++)
        if (!ov_pose_read(&ov_scan_shot(scan, i)->frame.world_from_cam,
                          ov_scan_text(scan, "%s/%s", folder, names[i]), error))
            return FALSE;
    return TRUE;
}

/* By order; or, where the counts differ, by the times or numbers that the poses and the frames' names give.
 */
static gboolean read_pose_file(OvScan *scan, const char *path, GError **error)
{
    g_autoptr(GArray) poses = ov_trajectory_read(path, FALSE, error);
    size_t n = scan->shots->len;
    g_autofree double *times = g_new(double, n);

    if (!poses)
        return FALSE;
    for (size_t i = 0; i < n; i++) {
        OvFrame *frame = &ov_scan_shot(scan, i)->frame;

        if (poses->len == n)
            frame->world_from_cam = g_array_index(poses, OvStampedPose, i).pose;
        else if (isnan(g_array_index(poses, OvStampedPose, 0).time) ||
                 !ov_text_number(&times[i], frame->name))
            return ov_fail(error, "%s: expected one pose for each of the %zu frames, found %u", path, n,
                           poses->len);
    }
    return poses->len == n || ov_trajectory_match(scan, times, poses, SAME_MOMENT_S, path, error);
}

static gboolean plain_read(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    g_autofree char *depth = ov_find_path(folder, DEPTH_FOLDERS);
    g_auto(GStrv) depths = list_images(folder, DEPTH_FOLDERS, ov_depth_endings(depth), error);
    g_auto(GStrv) colors = depths ? list_images(folder, COLOR_FOLDERS, COLOR, error) : NULL;
    g_autofree char *poses = capture->posed ? find_poses(folder) : NULL;

    if (!colors)
        return FALSE;

    char **frames = colors[0] ? colors : depths;

    for (size_t i = 0, n_depths = g_strv_length(depths); frames[i]; i++)
        ov_capture_add_shot(scan, folder, colors[0] ? colors[i] : NULL, i < n_depths ? depths[i] : "");
    if (!check_pairing(scan, depths, "depth image", folder, error))
        return FALSE;
    return !poses ||
           (g_file_test(poses, G_FILE_TEST_IS_DIR) ? read_pose_folder : read_pose_file)(scan, poses, error);
}

static gboolean plain_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    g_autofree char *color = ov_find_path(folder, COLOR_FOLDERS),
                    *depth = ov_find_path(folder, DEPTH_FOLDERS), *poses = find_poses(folder);

    ov_inputs_take(files, g_strdup(poses));
    return (!color || ov_inputs_add_folder(files, color, COLOR, error)) &&
           (!depth || ov_inputs_add_folder(files, depth, ov_depth_endings(depth), error)) &&
           (!poses || ov_inputs_add_folder(files, poses, TEXT, error));
}

const OvCaptureLayout ov_layout_plain = {
    .name = "plain folder", plain_matches, plain_has_poses, plain_read, plain_inputs};

/* ---- TUM: rgb.txt and depth.txt list `time file`, and no two streams share their times ---- */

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
        const OvStampedFile *depth = ov_nearest_in_time(depths, color->time, SAME_MOMENT_S);

        if (!depth) {
            ov_scan_skip(scan, "frames with no depth image at their time", color->file);
            continue;
        }
        times[scan->shots->len] = depth->time;
        ov_capture_add_shot(scan, folder, color->file, depth->file);
    }
    if (!scan->shots->len)
        return ov_fail(error, "%s: no time in rgb.txt is within %g s of one in depth.txt", folder,
                       SAME_MOMENT_S);

    g_autofree char *path = capture->posed ? find_poses(folder) : NULL;
    g_autoptr(GArray) poses = path ? ov_trajectory_read(path, FALSE, error) : NULL;

    return !path || (poses && ov_trajectory_match(scan, times, poses, SAME_MOMENT_S, path, error));
}

static gboolean tum_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    ov_inputs_take(files, g_build_filename(folder, "rgb.txt", NULL));
    ov_inputs_take(files, g_build_filename(folder, "depth.txt", NULL));
    return plain_inputs(files, capture, error);
}

const OvCaptureLayout ov_layout_tum = {.name = "TUM",
                                       tum_matches,
                                       plain_has_poses,
                                       tum_read,
                                       tum_inputs,
                                       .usual = {5000, OV_CAMERA_TO_WORLD, OV_AXES_OPENCV}};

/* ---- 7-Scenes and 3DMatch: frame-NNNNNN.color.png, .depth.png and .pose.txt ---- */

static const char NUMBERED_DEPTH[] = ".depth.png", NUMBERED_POSE[] = ".pose.txt";

static gboolean has_file_ending(const char *folder, const char *ending)
{
    g_auto(GStrv) names = ov_list_folder(folder, (const char *const[]){ending, NULL}, NULL);

    return names && names[0];
}

static gboolean numbered_matches(const char *folder)
{
    return has_file_ending(folder, NUMBERED_DEPTH);
}

static gboolean numbered_has_poses(const OvCaptureFiles *capture)
{
    return has_file_ending(capture->path, NUMBERED_POSE);
}

static gboolean numbered_read(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    g_auto(GStrv) depths = ov_list_folder(folder, (const char *const[]){NUMBERED_DEPTH, NULL}, error);
    const char *color_kind = has_file_ending(folder, ".color.jpg")   ? "jpg"
                             : has_file_ending(folder, ".color.png") ? "png"
                                                                     : NULL;

    for (size_t i = 0; depths && depths[i]; i++) {
        const char *name =
            ov_scan_text(scan, "%.*s", (int)(strlen(depths[i]) - strlen(NUMBERED_DEPTH)), depths[i]);
        OvShot *shot = ov_capture_add_shot(
            scan, folder, color_kind ? ov_scan_text(scan, "%s.color.%s", name, color_kind) : NULL, depths[i]);

        shot->frame.name = name;
        if (capture->posed &&
            !ov_pose_read(&shot->frame.world_from_cam,
                          ov_scan_text(scan, "%s/%s%s", folder, name, NUMBERED_POSE), error))
            return FALSE;
    }
    return depths != NULL;
}

static gboolean numbered_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    return ov_inputs_add_folder(
        files, folder, (const char *const[]){".color.jpg", ".color.png", NUMBERED_DEPTH, NUMBERED_POSE, NULL},
        error);
}

const OvCaptureLayout ov_layout_numbered = {.name = "7-Scenes or 3DMatch",
                                            numbered_matches,
                                            numbered_has_poses,
                                            numbered_read,
                                            numbered_inputs,
                                            .usual = {1000, OV_CAMERA_TO_WORLD, OV_AXES_OPENCV}};

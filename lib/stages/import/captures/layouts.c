/* A plain folder (which covers Redwood), TUM's lists, and the numbered files of 7-Scenes and 3DMatch. */
#include "stages/import/captures/layouts.h"

#include "base/path.h"
#include "base/text.h"
#include "formats/calibration.h"
#include "formats/files.h"
#include "formats/trajectory.h"
#include "stages/import/captures/keyed.h"

#include <math.h>
#include <string.h>

static const char *const COLOR_FOLDERS[] = {"images", "image", "color",      "colour",       "rgb",
                                            "colors", "rgbs",  "rgb_images", "color_images", NULL};
static const char *const DEPTH_FOLDERS[] = {"depth",      "depths",    "depth_images",
                                            "depth_maps", "depthmaps", NULL};
static const char *const POSE_PLACES[] = {
    "poses.txt",       "pose.txt",       "poses.csv", "trajectory.txt", "traj.txt",
    "groundtruth.txt", "trajectory.log", "poses",     "pose",           NULL};
static const char *const COLOR[] = {".jpg", ".jpeg", ".png", NULL};
static const char *const TEXT[] = {".txt", NULL};

static const double SAME_MOMENT_S = 0.02;

char *ov_capture_path(const char *folder, const char *given)
{
    return g_build_filename(g_path_is_absolute(given) ? "" : folder, given, NULL);
}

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

static char *find_images(const char *folder, const char *given, const char *const *usual)
{
    if (given && g_str_equal(given, "none"))
        return NULL;
    return given ? g_build_filename(folder, given, NULL) : ov_find_path_in_any_case(folder, usual);
}

static gboolean sounds_like_poses(const char *name)
{
    return g_regex_match_simple("pose|traj|odom|extrinsic|ground_?truth|^(sparse|colmap)$", name,
                                G_REGEX_CASELESS, 0) &&
           !g_regex_match_simple("\\.(png|jpg|pdf|svg|ply|py|md|h5)$", name, G_REGEX_CASELESS, 0);
}

/* How many poses a file holds, or a folder with one in each file. */
static size_t count_poses(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_auto(GStrv) files = ov_list_folder(path, TEXT, NULL);

    if (files && files[0]) {
        g_autofree char *first = g_build_filename(path, files[0], NULL);
        OvRigid pose;

        return ov_pose_read(&pose, first, NULL) && ov_rigid_is_valid(&pose) ? g_strv_length(files) : 0;
    }

    const gboolean is_text =
        g_regex_match_simple("\\.(txt|[ct]sv|log|tum|traj|kitti|dat)$", name, G_REGEX_CASELESS, 0);
    g_autoptr(GArray) poses = is_text ? ov_trajectory_read(path, FALSE, NULL) : NULL;
    size_t n = 0;

    for (guint i = 0; poses && i < poses->len; i++)
        n += ov_rigid_is_valid(&g_array_index(poses, OvStampedPose, i).pose);
    return n;
}

/* A file or a folder: the one that is given, one of a usual name, or the only one that both sounds like
 * poses, or is a .log, and holds them. */
static char *find_poses(const OvCaptureFiles *capture)
{
    const char *folder = capture->path, *given = capture->settings->pose_file, *found = NULL;
    char *path = given ? ov_capture_path(folder, given) : ov_find_path_in_any_case(folder, POSE_PLACES);
    g_auto(GStrv) names = path ? NULL : ov_list_folder(folder, NULL, NULL);
    size_t n_found = 0;

    for (GStrv name = names; name && *name; name++) {
        if ((sounds_like_poses(*name) || ov_path_has_ending(*name, ".log")) && count_poses(folder, *name)) {
            found = *name;
            n_found++;
        }
    }
    return n_found == 1 ? g_build_filename(folder, found, NULL) : path;
}

static gboolean plain_has_poses(const OvCaptureFiles *capture)
{
    g_autofree char *path = find_poses(capture);

    return path != NULL;
}

static gboolean plain_matches(const char *folder)
{
    g_autofree char *depth = find_images(folder, NULL, DEPTH_FOLDERS);

    return depth && g_file_test(depth, G_FILE_TEST_IS_DIR);
}

/* Before frames are taken to have no poses, or no colour, anything that may hold them is named. */
static gboolean check_passed_over(const OvScan *scan, const OvCaptureFiles *capture, gboolean has_color,
                                  GError **error)
{
    const OvCaptureSettings *settings = capture->settings;
    const gboolean lacks_poses = !capture->posed && settings->convention.direction != OV_POSES_NONE;
    const gboolean lacks_color = !settings->color_folder && scan->shots->len && !has_color;
    g_auto(GStrv) names = lacks_poses || lacks_color ? ov_list_folder(capture->path, NULL, NULL) : NULL;

    for (GStrv name = names; name && *name; name++) {
        g_autofree char *path = g_build_filename(capture->path, *name, NULL);
        g_auto(GStrv) images = lacks_color && !g_regex_match_simple("depth|conf|mask|label|seg|normal", *name,
                                                                    G_REGEX_CASELESS, 0)
                                   ? ov_list_folder(path, COLOR, NULL)
                                   : NULL;

        if (lacks_poses && (sounds_like_poses(*name) || count_poses(capture->path, *name) > 1))
            return ov_fail(error,
                           "%s: may hold the poses, but was not read as them; in capture.yaml give "
                           "pose_file: %s, or poses: none to make each frame a scene",
                           path, *name);
        if (images && g_strv_length(images) == scan->shots->len &&
            !g_str_has_prefix(ov_scan_shot(scan, 0)->depth_at.file, path))
            return ov_fail(error,
                           "%s: may hold the colour images; in capture.yaml give color_folder: %s, or "
                           "color_folder: none",
                           path, *name);
    }
    return TRUE;
}

/* The files of a subfolder, as paths below `folder`. None is no error only if `path` is NULL. */
static GStrv list_images(const char *folder, const char *path, const char *const *endings, GError **error)
{
    const char *subfolder = path ? path + strlen(folder) + strspn(path + strlen(folder), "/") : NULL;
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

static GArray *read_trajectory(OvCaptureFiles *capture, const char *path, GError **error)
{
    GArray *poses = ov_trajectory_read(path, FALSE, error);

    capture->bare_quaternions = poses && g_array_index(poses, OvStampedPose, 0).is_bare_quaternion;
    return poses;
}

static gboolean have_same_times(const double *times, size_t n, const GArray *poses)
{
    g_autoptr(GArray) sorted = g_array_sized_new(FALSE, FALSE, sizeof(double), poses->len);

    for (guint i = 0; i < poses->len; i++)
        g_array_append_val(sorted, g_array_index(poses, OvStampedPose, i).time);
    ov_sort_by_time(sorted);
    for (size_t i = 0; i < n; i++)
        if (g_array_index(sorted, double, i) != times[i])
            return FALSE;
    return TRUE;
}

/* By the names that the poses give; by the times or numbers that they and the frames' names give, where those
 * are the same or the counts differ; otherwise by order. */
static gboolean read_pose_file(OvScan *scan, OvCaptureFiles *capture, const char *path, GError **error)
{
    g_autoptr(GArray) poses = read_trajectory(capture, path, error);
    const size_t n = scan->shots->len;
    g_autofree double *times = g_new(double, n);

    if (!poses || ov_trajectory_match_names(scan, poses))
        return poses != NULL;

    gboolean timed = !isnan(g_array_index(poses, OvStampedPose, 0).time);

    for (size_t i = 0; i < n && timed; i++)
        timed = ov_text_number(&times[i], ov_scan_shot(scan, i)->frame.name);
    if (timed && (poses->len != n || have_same_times(times, n, poses)))
        return ov_trajectory_match(scan, times, poses, SAME_MOMENT_S, path, error);
    if (poses->len != n)
        return ov_fail(error, "%s: expected one pose for each of the %zu frames, found %u", path, n,
                       poses->len);
    for (size_t i = 0; i < n; i++)
        ov_scan_shot(scan, i)->frame.world_from_cam = g_array_index(poses, OvStampedPose, i).pose;
    return TRUE;
}

/* Some recorders save colour for only every nth frame, under its depth's name. Adds nothing otherwise. */
static gboolean add_shots_with_some_color(OvScan *scan, const char *folder, char **colors, char **depths)
{
    g_autoptr(OvNames) stems = ov_names_new();
    const size_t n_colors = g_strv_length(colors), n_depths = g_strv_length(depths);
    g_autofree const char **color_of = g_new0(const char *, n_depths);
    size_t last = 0;

    for (size_t i = 0; i < n_depths + n_colors; i++) {
        g_autofree char *stem = ov_path_stem(i < n_depths ? depths[i] : colors[i - n_depths]);

        last = (size_t)ov_names_add(stems, stem);
        if (i < n_depths ? last != i : last >= n_depths)
            return FALSE;
        color_of[last] = i < n_depths ? NULL : colors[i - n_depths];
    }
    if (n_colors && (2 * n_colors > n_depths + 1 || last < n_colors))
        return FALSE;
    for (size_t i = 0; i < n_depths; i++)
        ov_capture_add_shot(scan, folder, color_of[i], depths[i]);
    return TRUE;
}

static gboolean plain_read(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    g_autofree char *depth = find_images(folder, capture->settings->depth_folder, DEPTH_FOLDERS),
                    *color = find_images(folder, capture->settings->color_folder, COLOR_FOLDERS);
    g_auto(GStrv) depths = list_images(folder, depth, ov_depth_endings(depth), error);
    g_auto(GStrv) colors = depths ? list_images(folder, color, COLOR, error) : NULL;
    g_autofree char *poses = capture->posed ? find_poses(capture) : NULL;

    if (!colors)
        return FALSE;
    if (!depth)
        return ov_fail(error, "%s: expected a folder of depth images, found none", folder);
    if (!add_shots_with_some_color(scan, folder, colors, depths)) {
        for (size_t i = 0, n_depths = g_strv_length(depths); colors[i]; i++)
            ov_capture_add_shot(scan, folder, colors[i], i < n_depths ? depths[i] : "");
        if (!check_pairing(scan, depths, "depth image", folder, error))
            return FALSE;
    }
    if (!(color && poses) && !check_passed_over(scan, capture, color != NULL, error))
        return FALSE;
    return !poses || (g_file_test(poses, G_FILE_TEST_IS_DIR) ? read_pose_folder(scan, poses, error)
                                                             : read_pose_file(scan, capture, poses, error));
}

static gboolean plain_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    g_autofree char *color = find_images(folder, capture->settings->color_folder, COLOR_FOLDERS),
                    *depth = find_images(folder, capture->settings->depth_folder, DEPTH_FOLDERS),
                    *poses = find_poses(capture);

    ov_inputs_take(files, g_strdup(poses));
    return (!color || ov_inputs_add_folder(files, color, COLOR, error)) &&
           (!depth || ov_inputs_add_folder(files, depth, ov_depth_endings(depth), error)) &&
           (!poses || ov_inputs_add_folder(files, poses, TEXT, error));
}

const OvCaptureLayout ov_layout_plain = {.name = "plain folder",
                                         plain_matches,
                                         plain_has_poses,
                                         plain_read,
                                         plain_inputs,
                                         .topics = OV_ABOUT_FOLDERS | OV_ABOUT_POSE_FILE};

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

    g_autofree char *path = capture->posed ? find_poses(capture) : NULL;
    g_autoptr(GArray) poses = path ? read_trajectory(capture, path, error) : NULL;

    return path ? poses && ov_trajectory_match(scan, times, poses, SAME_MOMENT_S, path, error)
                : check_passed_over(scan, capture, TRUE, error);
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
                                       .usual = {5000, OV_CAMERA_TO_WORLD, OV_AXES_OPENCV},
                                       .topics = OV_ABOUT_POSE_FILE};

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

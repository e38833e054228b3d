/* Finds the poses in a folder, and pairs them with its frames. */
#include "base/path.h"
#include "base/text.h"
#include "formats/calibration.h"
#include "formats/files.h"
#include "formats/trajectory.h"
#include "stages/import/captures/plain.h"

#include <math.h>

static const char *const POSE_PLACES[] = {
    "poses.txt",       "pose.txt",       "poses.csv", "trajectory.txt", "traj.txt",
    "groundtruth.txt", "trajectory.log", "poses",     "pose",           NULL};
const char *const ov_pose_endings[] = {".txt", NULL};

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
    g_auto(GStrv) files = ov_list_folder(path, ov_pose_endings, NULL);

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

char *ov_find_poses(const OvCaptureFiles *capture)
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

gboolean ov_has_pose_file(const OvCaptureFiles *capture)
{
    g_autofree char *path = ov_find_poses(capture);

    return path != NULL;
}

gboolean ov_check_pairing(const OvScan *scan, char **others, const char *kind, const char *place,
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
    g_auto(GStrv) names = ov_list_folder(folder, ov_pose_endings, error);

    if (!names || !ov_check_pairing(scan, names, "pose file", folder, error))
        return FALSE;
    for (size_t i = 0; names[i]; i++)
        if (!ov_pose_read(&ov_scan_shot(scan, i)->frame.world_from_cam,
                          ov_scan_text(scan, "%s/%s", folder, names[i]), error))
            return FALSE;
    return TRUE;
}

GArray *ov_read_pose_list(OvCaptureFiles *capture, const char *path, GError **error)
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
    g_autoptr(GArray) poses = ov_read_pose_list(capture, path, error);
    const size_t n = scan->shots->len;
    g_autofree double *times = g_new(double, n);

    if (!poses || ov_trajectory_match_names(scan, poses))
        return poses != NULL;

    gboolean timed = !isnan(g_array_index(poses, OvStampedPose, 0).time);

    for (size_t i = 0; i < n && timed; i++)
        timed = ov_text_number(&times[i], ov_scan_shot(scan, i)->frame.name);
    if (timed && (poses->len != n || have_same_times(times, n, poses)))
        return ov_trajectory_match(scan, times, poses, OV_SAME_MOMENT_S, path, error);
    if (poses->len != n)
        return ov_fail(error, "%s: expected one pose for each of the %zu frames, found %u", path, n,
                       poses->len);
    for (size_t i = 0; i < n; i++)
        ov_scan_shot(scan, i)->frame.world_from_cam = g_array_index(poses, OvStampedPose, i).pose;
    return TRUE;
}

gboolean ov_read_poses(OvScan *scan, OvCaptureFiles *capture, const char *path, GError **error)
{
    return g_file_test(path, G_FILE_TEST_IS_DIR) ? read_pose_folder(scan, path, error)
                                                 : read_pose_file(scan, capture, path, error);
}

gboolean ov_may_hold_poses(const char *folder, const char *name)
{
    return sounds_like_poses(name) || count_poses(folder, name) > 1;
}

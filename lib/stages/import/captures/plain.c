/* A plain folder, which covers Redwood. */
#include "stages/import/captures/plain.h"

#include "formats/files.h"
#include "stages/import/captures/keyed.h"

#include <string.h>

static const char *const COLOR_FOLDERS[] = {"images", "image", "color",      "colour",       "rgb",
                                            "colors", "rgbs",  "rgb_images", "color_images", NULL};
static const char *const DEPTH_FOLDERS[] = {"depth",      "depths",    "depth_images",
                                            "depth_maps", "depthmaps", NULL};
static const char *const COLOR[] = {".jpg", ".jpeg", ".png", NULL};

static char *find_images(const char *folder, const char *given, const char *const *usual)
{
    if (given && g_str_equal(given, "none"))
        return NULL;
    return given ? g_build_filename(folder, given, NULL) : ov_find_path_in_any_case(folder, usual);
}

static gboolean plain_matches(const char *folder)
{
    g_autofree char *depth = find_images(folder, NULL, DEPTH_FOLDERS);

    return depth && g_file_test(depth, G_FILE_TEST_IS_DIR);
}

gboolean ov_check_passed_over(const OvScan *scan, const OvCaptureFiles *capture, gboolean has_color,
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

        if (lacks_poses && ov_may_hold_poses(capture->path, *name))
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
    g_autofree char *poses = capture->posed ? ov_find_poses(capture) : NULL;

    if (!colors)
        return FALSE;
    if (!depth)
        return ov_fail(error, "%s: expected a folder of depth images, found none", folder);
    if (!add_shots_with_some_color(scan, folder, colors, depths)) {
        for (size_t i = 0, n_depths = g_strv_length(depths); colors[i]; i++)
            ov_capture_add_shot(scan, folder, colors[i], i < n_depths ? depths[i] : "");
        if (!ov_check_pairing(scan, depths, "depth image", folder, error))
            return FALSE;
    }
    if (!(color && poses) && !ov_check_passed_over(scan, capture, color != NULL, error))
        return FALSE;
    return !poses || ov_read_poses(scan, capture, poses, error);
}

static gboolean plain_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    g_autofree char *color = find_images(folder, capture->settings->color_folder, COLOR_FOLDERS),
                    *depth = find_images(folder, capture->settings->depth_folder, DEPTH_FOLDERS),
                    *poses = ov_find_poses(capture);

    ov_inputs_take(files, g_strdup(poses));
    return (!color || ov_inputs_add_folder(files, color, COLOR, error)) &&
           (!depth || ov_inputs_add_folder(files, depth, ov_depth_endings(depth), error)) &&
           (!poses || ov_inputs_add_folder(files, poses, ov_pose_endings, error));
}

const OvCaptureLayout ov_layout_plain = {.name = "plain folder",
                                         plain_matches,
                                         ov_has_pose_file,
                                         plain_read,
                                         plain_inputs,
                                         .topics = OV_ABOUT_FOLDERS | OV_ABOUT_POSE_FILE};

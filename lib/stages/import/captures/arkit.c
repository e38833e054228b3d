/* ARKitScenes: a video's files are named VIDEO_TIME, in its folder or in VIDEO_frames/ below it. */
#include "base/tree.h"
#include "formats/calibration.h"
#include "formats/files.h"
#include "formats/trajectory.h"
#include "geom/place.h"
#include "stages/import/captures/keyed.h"

#include <string.h>

static const char DEPTH[] = "lowres_depth", COLOR[] = "lowres_wide", CAMERAS[] = "lowres_wide_intrinsics",
                  POSES[] = "lowres_wide.traj", CONFIDENCE[] = "confidence";
static const char *const PNG[] = {".png", NULL};
static const char *const PINCAM[] = {".pincam", NULL};

static const double SAME_MOMENT_S = 0.005;

/* The video's id, and the folder below its own that has the frames. */
static char *video_id(const char *folder)
{
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);

    return g_path_get_basename(absolute);
}

static char *frames_below(const char *folder)
{
    g_autofree char *id = video_id(folder);
    g_autofree char *below = g_strconcat(id, "_frames/", NULL);

    return g_strdup(!ov_is_folder(folder, DEPTH) && ov_is_folder(folder, below) ? below : "");
}

static char *part_path(const char *folder, const char *part)
{
    g_autofree char *below = frames_below(folder);

    return g_build_filename(folder, below, part, NULL);
}

static char *annotation_path(const char *folder)
{
    g_autofree char *id = video_id(folder);

    if (g_str_has_suffix(id, "_frames"))
        return g_strdup_printf("%s/../%.*s_3dod_annotation.json", folder, (int)(strrchr(id, '_') - id), id);
    return g_strdup_printf("%s/%s_3dod_annotation.json", folder, id);
}

static gboolean has_part(const char *folder, const char *part)
{
    g_autofree char *path = part_path(folder, part);

    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static gboolean matches(const char *folder)
{
    return has_part(folder, DEPTH) || has_part(folder, COLOR) || has_part(folder, POSES);
}

static gboolean has_poses(const OvCaptureFiles *capture G_GNUC_UNUSED)
{
    return TRUE;
}

static double time_in_name(const char *name)
{
    const char *underscore = strrchr(name, '_');

    return g_ascii_strtod(underscore ? underscore + 1 : name, NULL);
}

/* A .pincam's time may be a millisecond off its image's. */
static gboolean read_cameras(OvScan *scan, const char *folder, GError **error)
{
    g_auto(GStrv) names = ov_list_folder(folder, PINCAM, error);
    g_autoptr(GArray) cameras = g_array_new(FALSE, FALSE, sizeof(OvStampedFile));
    g_autofree gboolean *has_camera = g_new(gboolean, scan->shots->len);

    if (!names || !names[0]) /* capture.yaml may have the intrinsics */
        return names != NULL;
    for (size_t i = 0; names[i]; i++)
        g_array_append_vals(cameras, &(OvStampedFile){time_in_name(names[i]), names[i]}, 1);
    ov_sort_by_time(cameras);
    for (size_t i = 0; i < scan->shots->len; i++) {
        OvFrame *frame = &ov_scan_shot(scan, i)->frame;
        const OvStampedFile *nearest = ov_nearest_in_time(cameras, time_in_name(frame->name), SAME_MOMENT_S);

        has_camera[i] = nearest != NULL;
        if (!nearest)
            ov_scan_skip(scan, "frames without a .pincam", frame->name);
        else if (!ov_intrinsics_read(&frame->color, ov_scan_text(scan, "%s/%s", folder, nearest->file),
                                     error))
            return FALSE;
    }
    ov_scan_keep_shots(scan, has_camera);
    return TRUE;
}

/* Only the raw download has confidence maps, and not for every frame. */
static gboolean add_confidence(OvScan *scan, const OvCaptureFiles *capture, GError **error)
{
    g_autofree char *maps = part_path(capture->path, CONFIDENCE);
    int least = 0;

    if (!ov_min_confidence(&least, capture, 2, error))
        return FALSE;
    for (size_t i = 0; i < scan->shots->len && least; i++) {
        OvShot *shot = ov_scan_shot(scan, i);
        const char *name = strrchr(shot->depth_at.file, '/') + 1;

        shot->confidence_at.file = ov_is_file(maps, name) ? ov_scan_text(scan, "%s/%s", maps, name) : NULL;
        shot->min_confidence = least;
    }
    return TRUE;
}

/* The download has no trajectory for some videos, and goes on when a file fails, so a video may get no shot.
 */
static gboolean read_video(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    g_autofree char *below = frames_below(folder), *depth = part_path(folder, DEPTH),
                    *color = part_path(folder, COLOR), *cameras = part_path(folder, CAMERAS),
                    *path = part_path(folder, POSES);
    g_auto(GStrv) names = ov_list_folder(depth, PNG, error);
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(double));

    if (!names)
        return FALSE;
    if (capture->posed && !has_part(folder, POSES)) {
        ov_scan_skip(scan, "videos without lowres_wide.traj", NULL);
        return TRUE;
    }
    for (size_t i = 0; names[i]; i++) {
        if (!ov_is_file(color, names[i])) {
            ov_scan_skip(scan, "frames without a colour image", names[i]);
            continue;
        }
        ov_capture_add_shot(scan, folder, ov_scan_text(scan, "%s%s/%s", below, COLOR, names[i]),
                            ov_scan_text(scan, "%s%s/%s", below, DEPTH, names[i]));
        g_array_append_vals(times, &(double){time_in_name(names[i])}, 1);
    }
    if (!scan->shots->len) {
        ov_scan_skip(scan, "videos without images of the same names in lowres_wide and lowres_depth", NULL);
        return TRUE;
    }

    g_autoptr(GArray) poses = capture->posed ? ov_trajectory_read(path, TRUE, error) : NULL;

    return (!capture->posed ||
            (poses && ov_trajectory_match(scan, (double *)times->data, poses, SAME_MOMENT_S, path, error))) &&
           read_cameras(scan, cameras, error) && add_confidence(scan, capture, error);
}

static gboolean read_box(OvBox *box, const json_t *given, const OvRigid *world_from_source)
{
    double centre[3], size[3], axes[9];
    OvRigid source_from_box;

    if (!ov_tree_numbers(centre, 3, json_object_get(given, "centroid")) ||
        !ov_tree_numbers(size, 3, json_object_get(given, "axesLengths")) ||
        !ov_tree_numbers(axes, 9, json_object_get(given, "normalizedAxes")))
        return FALSE;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 4; j++)
            source_from_box.m[i][j] = j < 3 ? axes[3 * j + i] : centre[i]; /* an axis a row */

    OvRigid world_from_box = ov_rigid_compose(world_from_source, &source_from_box);

    *box = ov_box_upright((float[]){(float)size[0], (float)size[1], (float)size[2]}, &world_from_box);
    return TRUE;
}

static gboolean annotate(OvScan *scan, const char *folder, GError **error)
{
    g_autofree char *path = annotation_path(folder);

    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return TRUE;

    g_autoptr(json_t) tree = ov_json_read(path, error);
    const json_t *objects = json_object_get(tree, "data");

    if (!tree)
        return FALSE;
    if (json_is_true(json_object_get(tree, "skipped"))) /* by the annotators */
        return TRUE;
    if (!json_is_array(objects))
        return ov_fail(error, "%s: expected a list named data", path);
    ov_scan_annotate(scan);
    for (size_t i = 0; i < json_array_size(objects); i++) {
        const json_t *object = json_array_get(objects, i);
        OvBox box;

        if (!read_box(&box, json_object_get(json_object_get(object, "segments"), "obbAligned"),
                      &scan->world_from_source))
            return ov_fail(
                error, "%s: object %zu: expected obbAligned with centroid, axesLengths and normalizedAxes",
                path, i + 1);
        ov_scan_add_box(scan, box, json_string_value(json_object_get(object, "label")));
    }
    return TRUE;
}

static gboolean list_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    const char *folder = capture->path;
    g_autofree char *depth = part_path(folder, DEPTH), *color = part_path(folder, COLOR),
                    *cameras = part_path(folder, CAMERAS), *confidence = part_path(folder, CONFIDENCE);

    ov_inputs_take(files, part_path(folder, POSES));
    ov_inputs_take(files, annotation_path(folder));
    return ov_inputs_add_folder(files, depth, PNG, error) && ov_inputs_add_folder(files, color, PNG, error) &&
           ov_inputs_add_folder(files, cameras, PINCAM, error) &&
           ov_inputs_add_folder(files, confidence, PNG, error);
}

/* A video without a trajectory is skipped, not cut into thousands of single-frame scenes. */
const OvCaptureLayout ov_layout_arkit = {.name = "ARKitScenes",
                                         matches,
                                         has_poses,
                                         read_video,
                                         list_inputs,
                                         annotate,
                                         {1000, OV_WORLD_TO_CAMERA, OV_AXES_OPENCV},
                                         {0, 0, 1},
                                         .own_settings = ov_confidence_settings};

/* A ScanNet scan as images: from either of its exporters, or in scannet_frames_25k. */
#include "formats/calibration.h"
#include "formats/files.h"
#include "formats/scannet/parts.h"

#include <string.h>

/* A frame's file is FOLDER/BEFORE NUMBER AFTER. */
typedef struct {
    const char *before, *after;
} Pattern;

typedef struct {
    Pattern color, depth, pose;
} Export;

static const Export IN_FOLDERS = {{"color/", ".jpg"}, {"depth/", ".png"}, {"pose/", ".txt"}};
static const Export FLAT = {{"frame-", ".color.jpg"}, {"frame-", ".depth.pgm"}, {"frame-", ".pose.txt"}};
static const Pattern LABELS = {"label/", ".png"}, FILTERED_LABELS = {"label-filt/", ".png"};

static const char *fill(OvScan *scan, const char *folder, Pattern pattern, const char *number)
{
    return ov_scan_text(scan, "%s/%s%s%s", folder, pattern.before, number, pattern.after);
}

static gboolean read_info(OvFrame *frame, const char *path, GError **error)
{
    g_autoptr(GHashTable) info = ov_read_key_values(path, error);
    double color[16], depth[16], units_per_m;

    if (!info || !ov_key_numbers(color, 16, info, "m_calibrationColorIntrinsic", path, error) ||
        !ov_key_numbers(depth, 16, info, "m_calibrationDepthIntrinsic", path, error) ||
        !ov_key_numbers(&units_per_m, 1, info, "m_depthShift", path, error))
        return FALSE;
    if (!(units_per_m >= 1 && units_per_m <= 1e6))
        return ov_fail(error, "%s: m_depthShift: expected units per metre, found %g", path, units_per_m);
    frame->units_per_m = (float)units_per_m;
    return (ov_intrinsics_from_numbers(&frame->color, color, 16, error) &&
            ov_intrinsics_from_numbers(&frame->depth, depth, 16, error)) ||
           ov_fail_in(error, "%s", path);
}

static gboolean read_intrinsics(OvCamera *camera, OvScan *scan, const char *folder, const char *sensor,
                                GError **error)
{
    const char *path = ov_scan_text(scan, "%s/intrinsics_%s.txt", folder, sensor);

    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        path = ov_scan_text(scan, "%s/intrinsic/intrinsic_%s.txt", folder, sensor);
    return ov_intrinsics_read(camera, path, error);
}

/* The exporter can resize images, but always writes the intrinsics of the sensor's own size. */
static gboolean fit_to_image(OvCamera *camera, const char *image, GError **error)
{
    int sizes[][2] = {{0, 0}, {1296, 968}, {640, 480}};

    if (!ov_image_file_size(sizes[0], image, error))
        return FALSE;
    if (!ov_camera_find_size(camera, (const int(*)[2])sizes, G_N_ELEMENTS(sizes), error))
        return ov_fail_in(error, "%s", image);
    *camera = ov_camera_resized(camera, sizes[0][0], sizes[0][1]);
    return TRUE;
}

static gboolean calibrate(OvScan *scan, const char *folder, const Export *export, GError **error)
{
    OvShot first = *ov_scan_shot(scan, 0);
    OvFrame *shared = &first.frame;
    gboolean read = export == &FLAT ? read_info(shared, ov_scan_text(scan, "%s/_info.txt", folder), error)
                                    : read_intrinsics(&shared->color, scan, folder, "color", error) &&
                                          read_intrinsics(&shared->depth, scan, folder, "depth", error);

    if (!read ||
        !fit_to_image(&shared->color, first.color_at.file ? first.color_at.file : first.depth_at.file,
                      error) ||
        !fit_to_image(&shared->depth, first.depth_at.file, error))
        return FALSE;
    for (size_t i = 0; i < scan->shots->len; i++) {
        OvFrame *frame = &ov_scan_shot(scan, i)->frame;

        frame->color = shared->color;
        frame->depth = shared->depth;
        frame->units_per_m = shared->units_per_m;
    }
    return TRUE;
}

gboolean ov_scannet_calibrate(OvScan *scan, const char *folder, GError **error)
{
    return calibrate(scan, folder, &IN_FOLDERS, error);
}

/* The numbers of the frames that have a file of this pattern, as the files spell them. */
static OvNames *list_numbers(const char *folder, Pattern pattern, GError **error)
{
    const char *slash = strchr(pattern.before, '/'), *start = slash ? slash + 1 : pattern.before;
    g_autofree char *inside = g_build_filename(folder, slash ? pattern.before : "", NULL);
    g_auto(GStrv) names = ov_list_folder(inside, (const char *const[]){pattern.after, NULL}, error);
    OvNames *numbers = names ? ov_names_new() : NULL;

    for (size_t i = 0; names && names[i]; i++) {
        names[i][strlen(names[i]) - strlen(pattern.after)] = '\0';
        if (g_str_has_prefix(names[i], start))
            ov_names_add(numbers, names[i] + strlen(start));
    }
    return numbers;
}

gboolean ov_scannet_read_exported(OvScan *scan, const char *folder, const char *prefix, GError **error)
{
    const Export *export =
        ov_is_folder(folder, "color") || ov_is_folder(folder, "depth") ? &IN_FOLDERS : &FLAT;
    g_autoptr(OvNames) colors = list_numbers(folder, export->color, error);
    g_autoptr(OvNames) depths = colors ? list_numbers(folder, export->depth, error) : NULL;
    const Pattern *labels = ov_is_folder(folder, "label")        ? &LABELS
                            : ov_is_folder(folder, "label-filt") ? &FILTERED_LABELS
                                                                 : NULL;

    if (!depths)
        return FALSE;
    if (depths->n && !colors->n)
        return ov_fail(error, "%s: found %zu depth images and no colour image; is it unpacked in full?",
                       folder, depths->n);
    for (size_t i = 0; i < depths->n; i++)
        if (ov_names_find(colors, depths->name[i]) < 0)
            ov_scan_skip(scan, "frames without a colour image", depths->name[i]);
    for (size_t i = 0; i < colors->n; i++) {
        const char *number = colors->name[i];
        OvShot *shot = ov_scan_add_shot(scan);

        shot->frame.name = ov_scan_text(scan, "%s", ov_without_padding(number));
        shot->frame.path = fill(scan, prefix, export->color, number);
        shot->color_at.file = fill(scan, folder, export->color, number);
        shot->depth_at.file = fill(scan, folder, export->depth, number);
        shot->label_file = labels ? fill(scan, folder, *labels, number) : NULL;
        if (ov_names_find(depths, number) < 0)
            return ov_fail(error, "%s: is missing, though its colour image is there", shot->depth_at.file);
        if (!ov_pose_read(&shot->frame.world_from_cam, fill(scan, folder, export->pose, number), error))
            return FALSE;
    }
    return !colors->n || calibrate(scan, folder, export, error);
}

/* SUN RGB-D: a folder for each frame, with the annotations and the split in MAT files beside them. */
#include "formats/calibration.h"
#include "formats/files.h"
#include "formats/sunrgbd/meta.h"
#include "stages/import/source.h"

enum { MAX_NESTING = 6, FARTHEST_M = 8 };
enum { V1, V2, JSON };

static const char *const ANNOTATIONS[] = {"v1", "v2", "json", NULL};
static const char *const META_FILES[][5] = {
    [V1] = {"SUNRGBDtoolbox/Metadata/SUNRGBDMeta.mat", "SUNRGBDMeta.mat", "SUNRGBD/SUNRGBDMeta.mat"},
    [V2] = {"SUNRGBDMeta3DBB_v2.mat", "SUNRGBDtoolbox/Metadata/SUNRGBDMeta3DBB_v2.mat",
            "SUNRGBDtoolbox/SUNRGBDMeta3DBB_v2.mat", "SUNRGBD/SUNRGBDMeta3DBB_v2.mat"}};
static const char *const SPLIT_FILES[] = {"SUNRGBDtoolbox/traintestSUNRGBD/allsplit.mat", "allsplit.mat",
                                          NULL};
static const char *const COLOR[] = {".jpg", ".jpeg", ".png", NULL};
static const char *const DEPTH[] = {".png", NULL};
static const char *const TEXT[] = {".txt", NULL};
static const char JSON_FILE[] = "annotation3Dfinal/index.json";

typedef struct {
    char *download;     /* holds SUNRGBD/ and the MAT files */
    char *frames;       /* scans are named by their path below it */
    const char *prefix; /* of a frame's path, as an index gives it */
    char *meta_path;    /* NULL where the folders' JSON serves */
    OvSunMeta *meta;
} Sun;

static void free_sun(void *state)
{
    Sun *sun = state;

    g_free(sun->download);
    g_free(sun->frames);
    g_free(sun->meta_path);
    ov_sun_meta_free(sun->meta);
    g_free(sun);
}

static GStrv list_split(OvSource *source, const char *split, GError **error)
{
    const Sun *sun = source->state;
    const char *path = source->split_file = ov_find_path(sun->download, SPLIT_FILES);

    if (path)
        return ov_sun_split_read(path, g_str_equal(split, "train") ? "alltrain" : "alltest", error);
    ov_fail(error, "%s: the split %s needs %s; unpack SUNRGBDtoolbox.zip there, or take the split all",
            sun->download, split, SPLIT_FILES[0]);
    return NULL;
}

static gboolean prepare(OvSource *source, GError **error)
{
    Sun *sun = source->state;
    g_autoptr(OvNames) wanted = ov_names_new();

    for (size_t i = 0; i < source->n_chosen; i++)
        ov_names_add(wanted, source->scans->name[source->chosen[i]]);
    return !sun->meta_path || (sun->meta = ov_sun_meta_read(sun->meta_path, wanted, error));
}

/* The file of that name in the frame's subfolder if it is there, and otherwise the last, as in the toolbox.
 */
static const char *pick_file(OvScan *scan, const char *folder, const char *subfolder,
                             const char *const *endings, const char *name, GError **error)
{
    const char *inside = ov_scan_text(scan, "%s/%s", folder, subfolder);

    if (name && ov_is_file(inside, name))
        return ov_scan_text(scan, "%s/%s", inside, name);

    g_auto(GStrv) names = ov_list_folder(inside, endings, error);

    if (names && !names[0])
        ov_fail(error, "%s: expected a %s file, found none; is the download unpacked in full?", inside,
                endings[0]);
    return names && names[0] ? ov_scan_text(scan, "%s/%s", inside, names[g_strv_length(names) - 1]) : NULL;
}

/* The level world has x right, y forward and z up, so it takes the camera's (x, y, z) to (x, z, -y). The
 * extrinsics act before that, and a record's Rtilt after it. */
static gboolean calibrate_from_folder(OvFrame *frame, OvScan *scan, const char *folder, GError **error)
{
    static const OvRigid world_from_level = {{{1, 0, 0, 0}, {0, 0, 1, 0}, {0, -1, 0, 0}}};
    const char *path = pick_file(scan, folder, "extrinsics", TEXT, NULL, error);
    OvRigid level_from_cam;

    if (!path || !ov_pose_read(&level_from_cam, path, error))
        return FALSE;
    for (int i = 0; i < 3; i++)
        level_from_cam.m[i][3] = 0;
    frame->world_from_cam = ov_rigid_compose(&world_from_level, &level_from_cam);
    return ov_intrinsics_read(&frame->depth, ov_scan_text(scan, "%s/intrinsics.txt", folder), error);
}

static gboolean calibrate_from_record(OvFrame *frame, const OvSunRecord *record, GError **error)
{
    for (size_t i = 0; i < 3; i++) {
        const double *tilt = record->tilt + 3 * i;

        frame->world_from_cam.m[i][0] = tilt[0];
        frame->world_from_cam.m[i][1] = -tilt[2];
        frame->world_from_cam.m[i][2] = tilt[1];
    }
    return ov_intrinsics_from_numbers(&frame->depth, record->intrinsics, 9, error);
}

static void annotate(OvScan *scan, const Sun *sun, const OvSunRecord *record, const char *folder)
{
    if (record) {
        ov_scan_annotate(scan);
        for (guint i = 0; i < record->objects->len; i++) {
            const OvSunObject *object = &g_array_index(record->objects, OvSunObject, i);

            ov_scan_add_box(scan, object->box, object->label);
        }
    } else if (!sun->meta && ov_is_file(folder, JSON_FILE) &&
               !ov_sun_json_read(scan, ov_scan_text(scan, "%s/%s", folder, JSON_FILE), NULL)) {
        ov_scan_skip(scan, "malformed index.json files", NULL); /* the release has some */
    }
}

static char *frame_folder(const OvSource *source, size_t index)
{
    return g_build_filename(((const Sun *)source->state)->frames, source->scans->name[index], NULL);
}

static gboolean read_frame(OvScan *scan, const OvSource *source, size_t index, GError **error)
{
    const Sun *sun = source->state;
    const OvSunRecord *record = sun->meta ? ov_sun_meta_find(sun->meta, scan->name) : NULL;
    g_autofree char *folder = frame_folder(source, index);
    OvShot *shot = ov_scan_add_shot(scan);
    OvFrame *frame = &shot->frame;

    scan->is_frame = TRUE;
    if (!(shot->color_at.file =
              pick_file(scan, folder, "image", COLOR, record ? record->color_name : NULL, error)) ||
        !(shot->depth_at.file =
              pick_file(scan, folder, "depth", DEPTH, record ? record->depth_name : NULL, error)))
        return FALSE;
    if (!record && !calibrate_from_folder(frame, scan, folder, error))
        return FALSE;
    if (record && !calibrate_from_record(frame, record, error))
        return ov_fail_in(error, "%s: %s", sun->meta_path, scan->name);

    g_autofree char *image = g_path_get_basename(shot->color_at.file), *stem = ov_path_stem(image);

    frame->name = ov_scan_text(scan, "%s", stem);
    frame->path = ov_scan_text(scan, "%s%s/image/%s", sun->prefix, scan->name, image);
    frame->depth.cx -= 1; /* the toolbox counts pixels from 1 */
    frame->depth.cy -= 1;
    frame->color = frame->depth;
    frame->depth_codec = OV_DEPTH_PNG_SUN;
    frame->max_depth_m = FARTHEST_M;
    annotate(scan, sun, record, folder);
    return TRUE;
}

static gboolean list_shared_inputs(OvInputs *files, const OvSource *source, GError **error G_GNUC_UNUSED)
{
    ov_inputs_take(files, g_strdup(((const Sun *)source->state)->meta_path));
    return TRUE;
}

static gboolean list_inputs(OvInputs *files, const OvSource *source, size_t index, GError **error)
{
    const Sun *sun = source->state;
    g_autofree char *folder = frame_folder(source, index), *color = g_build_filename(folder, "image", NULL),
                    *depth = g_build_filename(folder, "depth", NULL),
                    *extrinsics = g_build_filename(folder, "extrinsics", NULL);

    if (!sun->meta_path)
        ov_inputs_take(files, g_build_filename(folder, JSON_FILE, NULL));
    ov_inputs_take(files, g_build_filename(folder, "intrinsics.txt", NULL));
    return ov_inputs_add_folder(files, color, COLOR, error) &&
           ov_inputs_add_folder(files, depth, DEPTH, error) &&
           ov_inputs_add_folder(files, extrinsics, TEXT, error);
}

static const OvDatasetLayout LAYOUT = {list_split,  prepare,  read_frame, list_shared_inputs,
                                       list_inputs, free_sun, FALSE};

gboolean ov_is_sunrgbd_frame(const char *folder)
{
    return ov_is_folder(folder, "extrinsics") && ov_is_folder(folder, "image") &&
           ov_is_file(folder, "intrinsics.txt");
}

/* Inside the download, a half-unpacked frame counts too, so that it is reported. */
static gboolean is_frame_folder(const char *folder, gboolean in_download)
{
    if (!in_download)
        return ov_is_sunrgbd_frame(folder);
    return ov_is_folder(folder, "depth") || ov_is_folder(folder, "image") ||
           ov_is_folder(folder, "extrinsics") || ov_is_file(folder, "intrinsics.txt");
}

static gboolean find_frames(OvNames *scans, const Sun *sun, const char *below, int nesting, GError **error)
{
    g_autofree char *folder = g_build_filename(sun->frames, below, NULL);

    if (*below && is_frame_folder(folder, *sun->prefix)) {
        ov_names_add(scans, below);
        return TRUE;
    }
    if (nesting == MAX_NESTING)
        return TRUE;

    g_auto(GStrv) names = ov_list_folder(folder, NULL, error);

    for (size_t i = 0; names && names[i]; i++) {
        g_autofree char *next = g_build_filename(below, names[i], NULL);

        if (!find_frames(scans, sun, next, nesting + 1, error))
            return FALSE;
    }
    return names != NULL;
}

static gboolean choose_annotation(OvSource *source, Sun *sun, GError **error)
{
    const char *wanted = source->options.annotation;
    int version = V1;

    if (wanted && !ov_option_choice(&version, "--annotation", wanted, ANNOTATIONS, error))
        return FALSE;
    for (; version != JSON && !(sun->meta_path = ov_find_path(sun->download, META_FILES[version])); version++)
        if (wanted)
            return ov_fail(error, "%s: the annotation %s needs %s", sun->download, wanted,
                           META_FILES[version][0]);
    if (sun->meta_path || *sun->prefix)
        g_strlcpy(source->protocol.annotation, ANNOTATIONS[version], OV_PROTOCOL_WORD);
    return TRUE;
}

gboolean ov_sunrgbd_find(OvSource *source, GError **error)
{
    const char *root = source->root;
    g_autofree char *absolute = g_canonicalize_filename(root, NULL), *name = g_path_get_basename(absolute);
    gboolean above = ov_is_folder(root, "SUNRGBD"), inside = !above && g_str_equal(name, "SUNRGBD");
    gboolean alone = ov_is_sunrgbd_frame(root);
    Sun *sun = g_new0(Sun, 1);

    sun->download = g_build_filename(root, inside ? ".." : "", NULL);
    sun->frames = alone ? g_path_get_dirname(absolute) : g_build_filename(root, above ? "SUNRGBD" : "", NULL);
    sun->prefix = above || inside ? "SUNRGBD/" : "";

    gboolean listed = find_frames(source->scans, sun, alone ? name : "", 0, error);

    if (!listed || !source->scans->n) {
        free_sun(sun);
        return listed;
    }
    source->layout = &LAYOUT;
    source->state = sun;
    g_strlcpy(source->protocol.dataset, "sunrgbd", OV_PROTOCOL_WORD);
    g_strlcpy(source->protocol.unit, "frame", OV_PROTOCOL_WORD);
    return choose_annotation(source, sun, error);
}

/* A ROS 2 bag as a capture: a frame for each depth image, with the colour image nearest in time. */
#include "base/log.h"
#include "formats/trajectory.h"
#include "stages/import/captures/bag/route.h"
#include "stages/import/captures/keyed.h"

#include <math.h>

#define MAX_COLOR_LAG_S 0.1
#define SAME_TIME_S 0.001

enum { MILLIMETRES = 1000, MAX_FRAMES = 1000000 };

/* A stream's images, for OvStored. */
typedef struct {
    OvBag *bag;
    const OvBagTopic *topic;
    double gain; /* from floats to stored depth */
} Loader;

static GBytes *load_image(const OvStored *at, GError **error)
{
    const Loader *loader = at->context;
    const OvBagTopic *topic = loader->topic;
    g_autoptr(GBytes) message =
        ov_bag_fetch(loader->bag, g_array_index(topic->entries, OvBagImage, at->offset).place, error);
    OvRosImage image;
    GBytes *pixels = message && ov_ros_image(&image, topic->type, ov_span_of(message), error)
                         ? ov_ros_pixels(&image, &topic->pixels, loader->gain, error)
                         : NULL;

    if (!pixels)
        ov_fail_in(error, "%s: topic %s, image %" G_GUINT64_FORMAT, at->file, topic->name, at->offset);
    return pixels;
}

typedef struct {
    OvBagStream stream;
    const char *key;
    OvStored stored;
    guint calibration; /* the position of the last one used */
} Camera;

typedef struct {
    OvScan *scan;
    const OvCaptureFiles *capture;
    const OvBagOptions *options;
    OvBagIndex *index;
    Camera color, depth;
    OvBagRoute route;
    GArray *color_to_depth;  /* a path; NULL without colour, or if capture.yaml gives the transform */
    gboolean has_extrinsics; /* some frame's colour is not taken from where its depth is */
} Reader;

static void clear_reader(Reader *reader)
{
    ov_bag_route_clear(&reader->route);
    g_clear_pointer(&reader->color_to_depth, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, clear_reader)

static void prepare_camera(Camera *camera, const Reader *reader, const char *key, double gain)
{
    const OvBagTopic *topic = camera->stream.images;
    Loader *loader = ov_scan_own(reader->scan, g_new(Loader, 1), g_free);

    *loader = (Loader){reader->index->bag, topic, gain};
    camera->key = key;
    camera->stored = (OvStored){ov_scan_text(reader->scan, "%s", reader->capture->path),
                                .raw = !topic->pixels.is_file, .load = load_image, .context = loader};
    for (const OvBagTopic *const *used = (const OvBagTopic *const[]){topic, camera->stream.info, NULL}; *used;
         used++)
        if ((*used)->n_bad)
            ov_note("%s: skipped %zu messages of %s; the first: %s", reader->capture->path, (*used)->n_bad,
                    (*used)->name, (*used)->fault->message);
}

/* Without a CameraInfo it has only its size, and the capture's settings must give the rest. Times must rise.
 */
static gboolean calibrate(OvCamera *intrinsics, OvDistortion *lens, Camera *camera, double time,
                          GError **error)
{
    const OvPixels *pixels = &camera->stream.images->pixels;
    const OvBagTopic *info = camera->stream.info;

    *intrinsics = (OvCamera){.width = pixels->width, pixels->height};
    if (!info)
        return TRUE;

    const OvBagCalibration *entries = (const OvBagCalibration *)info->entries->data;

    while (camera->calibration + 1 < info->entries->len &&
           entries[camera->calibration + 1].time <= time + SAME_TIME_S)
        camera->calibration++;
    return ov_ros_camera(intrinsics, lens, &entries[camera->calibration].calibration,
                         camera->stream.rectified, pixels->width, pixels->height, error) ||
           ov_fail_in(error, "%s, as the %s_info_topic", info->name, camera->key);
}

static gboolean is_registered(const Reader *reader)
{
    const OvBagTopic *color = reader->color.stream.images;

    return !color || g_str_equal(color->frame, reader->depth.stream.images->frame);
}

/* capture.yaml's intrinsics replace a CameraInfo, and are the depth's too where that is registered. */
static gboolean settle_intrinsics(Reader *reader, GError **error)
{
    const OvCaptureSettings *settings = reader->capture->settings;
    const gboolean color_given = settings->intrinsics.fx != 0 || settings->intrinsics_file;
    const gboolean depth_given = settings->depth_intrinsics.fx != 0 || (color_given && is_registered(reader));
    Camera *cameras[] = {&reader->color, &reader->depth};

    for (size_t i = 0; i < 2; i++) {
        OvBagStream *stream = &cameras[i]->stream;
        const OvBagStreamOptions *options = i ? &reader->options->depth : &reader->options->color;
        const char *key = i && !is_registered(reader) ? "depth_intrinsics" : "intrinsics";

        if (i ? depth_given : color_given) {
            if (options->info_topic || options->rectified >= 0)
                return ov_fail(error, "%s_info_topic and %s_rectified have no use beside %s", options->key,
                               options->key, key);
            stream->info = NULL;
        } else if (stream->images && !stream->info) {
            return ov_fail(error,
                           "found no calibrated CameraInfo for %s; give %s_info_topic or %s in capture.yaml",
                           stream->images->name, options->key, key);
        }
    }
    /* capture.yaml's distortion reaches the depth if that has no camera of its own. */
    if (settings->has_lens && is_registered(reader) && reader->color.stream.info)
        reader->depth.stream.info = NULL;
    return TRUE;
}

/* The colour image that is nearest to this depth image, if that is in turn the nearest to it. */
static const OvBagImage *partner_of(const Reader *reader, const OvBagImage *depth)
{
    const OvBagTopic *colors = reader->color.stream.images;
    const OvBagImage *color =
        colors ? ov_nearest_in_time(colors->entries, depth->time, MAX_COLOR_LAG_S) : NULL;

    return color && ov_nearest_in_time(reader->depth.stream.images->entries, color->time, MAX_COLOR_LAG_S) ==
                        depth
               ? color
               : NULL;
}

/* The depth camera's pose at a time, under the user's convention. */
static gboolean camera_at(OvRigid *pose, const Reader *reader, double time)
{
    const gboolean known = ov_bag_pose_at(pose, reader->route.path, reader->options, time);

    *pose = ov_convention_pose(&reader->capture->settings->convention, pose);
    return known;
}

/* color_from_depth = color_from_rig * rig_from_world(colour's time) * world_from_rig(depth's time), where the
 * rig is the depth camera. */
static gboolean place_color(OvFrame *frame, Reader *reader, double color_time, double depth_time)
{
    OvRigid then, now;

    if (!reader->color_to_depth)
        return TRUE;
    if (!ov_bag_pose_at(&then, reader->color_to_depth, reader->options, color_time))
        return FALSE;
    frame->color_from_depth = ov_rigid_inverse(&then);
    reader->has_extrinsics |= reader->color_to_depth->len > 0;
    if (!reader->route.path || fabs(color_time - depth_time) <= SAME_TIME_S)
        return TRUE;
    if (!camera_at(&then, reader, color_time) || !camera_at(&now, reader, depth_time))
        return FALSE;

    const OvRigid back = ov_rigid_inverse(&then), motion = ov_rigid_compose(&back, &now);

    frame->color_from_depth = ov_rigid_compose(&frame->color_from_depth, &motion);
    return reader->has_extrinsics = TRUE;
}

static gboolean add_frame(Reader *reader, guint position, GError **error)
{
    const OvBagImage *depth = &g_array_index(reader->depth.stream.images->entries, OvBagImage, position);
    const OvBagImage *color = partner_of(reader, depth);
    const char *name = ov_scan_text(reader->scan, "%u", position);
    OvRigid pose = OV_RIGID_IDENTITY;

    if (reader->route.path && !ov_bag_pose_at(&pose, reader->route.path, reader->options, depth->time)) {
        ov_scan_skip(reader->scan, "frames with no pose at their time", name);
        return TRUE;
    }

    OvShot *shot = ov_scan_add_shot(reader->scan);
    OvFrame *frame = &shot->frame;

    frame->name = name;
    frame->path = ov_scan_text(reader->scan, "images/%u.jpg", position);
    frame->world_from_cam = pose;
    shot->depth_at = reader->depth.stored;
    shot->depth_at.offset = position;
    if (reader->depth.stream.images->pixels.kind == OV_PIXELS_METRES)
        shot->depth_gain = (float)((const Loader *)shot->depth_at.context)->gain;
    if (color && place_color(frame, reader, color->time, depth->time)) {
        shot->color_at = reader->color.stored;
        shot->color_at.offset =
            (uint64_t)(color - (const OvBagImage *)reader->color.stream.images->entries->data);
    } else {
        frame->color_from_depth = OV_RIGID_IDENTITY;
    }
    return calibrate(&frame->depth, &shot->depth_lens, &reader->depth, depth->time, error) &&
           calibrate(&frame->color, &shot->color_lens,
                     reader->color.stream.images ? &reader->color : &reader->depth,
                     color ? color->time : depth->time, error);
}

static gboolean find_paths(Reader *reader, GError **error)
{
    const OvBagTopic *color = reader->color.stream.images, *depth = reader->depth.stream.images;
    const OvCaptureSettings *settings = reader->capture->settings;

    if (reader->capture->posed && !ov_bag_route_find(&reader->route, reader->index, depth, error))
        return FALSE;
    if (!color || settings->has_color_from_depth)
        return TRUE;
    return ov_bag_path(&reader->color_to_depth, reader->index, color->frame, depth->frame, error) &&
           (reader->color_to_depth ||
            ov_fail(error, "no transforms join the frames '%s' and '%s'; give depth_to_color in capture.yaml",
                    color->frame, depth->frame));
}

static gboolean check_paired(const Reader *reader, GError **error)
{
    const OvBagTopic *color = reader->color.stream.images, *depth = reader->depth.stream.images;

    for (guint i = 0; color && i < reader->scan->shots->len; i++)
        if (ov_scan_shot(reader->scan, i)->color_at.file)
            return TRUE;
    return !color ||
           ov_fail(
               error,
               "no image of %s, which starts at %.3f s, is within %g s of a posed one of %s, which starts "
               "at %.3f s; see stamps: log and color_topic: none in capture.yaml",
               color->name, g_array_index(color->entries, OvBagImage, 0).time, MAX_COLOR_LAG_S, depth->name,
               g_array_index(depth->entries, OvBagImage, 0).time);
}

static gboolean add_frames(Reader *reader, GError **error)
{
    const double scale = reader->capture->settings->convention.units_per_m;

    if (!ov_bag_choose_streams(&reader->color.stream, &reader->depth.stream, reader->index, error) ||
        !settle_intrinsics(reader, error) || !find_paths(reader, error))
        return FALSE;

    const guint n = reader->depth.stream.images->entries->len;

    if (n > MAX_FRAMES)
        return ov_fail(error, "expected at most %d depth images, found %u", MAX_FRAMES, n);
    prepare_camera(&reader->depth, reader, "depth", MILLIMETRES / (scale ? scale : 1));
    if (reader->color.stream.images)
        prepare_camera(&reader->color, reader, "color", 1);
    for (guint i = 0; i < n; i++)
        if (!add_frame(reader, i, error))
            return FALSE;
    return check_paired(reader, error);
}

/* Simulators stamp their images with a frame whose x is forward, so the axes are left open where the frame's
 * name does not say "optical" and nothing here has relied on them. */
static void fix_convention(OvCaptureFiles *capture, const Reader *reader)
{
    const OvBagTopic *depth = reader->depth.stream.images;

    if (reader->has_extrinsics || (!reader->options->body_frame && strstr(depth->frame, "optical")))
        capture->fixed.axes = OV_AXES_OPENCV;
    if (depth->pixels.kind == OV_PIXELS_METRES)
        capture->fixed.units_per_m = MILLIMETRES;
}

static void report(const Reader *reader)
{
    const OvBagTopic *color = reader->color.stream.images;
    const OvBagRoute *route = &reader->route;

    ov_note("%s: depth_topic: %s, color_topic: %s%s%s%s%s", reader->capture->path,
            reader->depth.stream.images->name, color ? color->name : "none",
            route->odometry ? ", odometry_topic: " : "", route->odometry ? route->odometry : "",
            route->path ? ", world_frame: " : "", route->path ? route->world : "");
}

static gboolean read_bag(OvScan *scan, OvCaptureFiles *capture, GError **error)
{
    OvBagOptions *options = ov_scan_own(scan, g_new(OvBagOptions, 1), g_free);
    g_auto(Reader) reader = {scan, capture, .options = options};

    if (!ov_bag_options_read(options, capture->settings, capture->posed, error))
        return ov_fail_in(error, "%s: capture.yaml", capture->path);
    if (!(reader.index = ov_bag_index_new(capture->path, options, error)))
        return FALSE;
    ov_scan_own(scan, reader.index, (GDestroyNotify)ov_bag_index_free);
    if (!add_frames(&reader, error))
        return ov_fail_in(error, "%s", capture->path);
    fix_convention(capture, &reader);
    report(&reader);
    return TRUE;
}

static gboolean list_inputs(OvInputs *files, const OvCaptureFiles *capture, GError **error)
{
    g_auto(GStrv) paths = ov_bag_files(capture->path, error);

    for (GStrv path = paths; path && *path; path++) {
        ov_inputs_take(files, g_strdup(*path));
        ov_inputs_take(files, g_strconcat(*path, "-wal", NULL));
    }
    return paths != NULL;
}

const OvCaptureLayout ov_layout_bag = {.name = "ROS 2 bag",
                                       ov_is_bag,
                                       ov_always_posed,
                                       read_bag,
                                       list_inputs,
                                       .usual = {MILLIMETRES, OV_CAMERA_TO_WORLD, OV_AXES_OPENCV},
                                       .usual_up = {0, 0, 1},
                                       .fixed = {.direction = OV_CAMERA_TO_WORLD},
                                       .matches_files = TRUE,
                                       .own_settings = ov_bag_settings};

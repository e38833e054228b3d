/* ROS 2 bags. The first byte chooses between a bag's file, read as a capture, and one message. */
#include "base/log.h"
#include "formats/ros/pixels.h"
#include "fuzz.h"
#include "stages/import/captures/layouts.h"

#include <glib/gstdio.h>
#include <stdlib.h>

enum { N_FILES = 3, N_READERS = N_FILES + OV_ROS_ODOMETRY, MAX_PIXELS = 1 << 16, MAX_LOADED = 4 };

static char *folder;

static void remove_folder(void)
{
    g_rmdir(folder);
}

static void load(const OvStored *at, const OvCamera *camera)
{
    if (at->file && camera->width * camera->height <= MAX_PIXELS)
        g_bytes_unref(at->load(at, NULL));
}

static void read_file(const char *name, const uint8_t *data, size_t size)
{
    if (!folder) {
        folder = g_dir_make_tmp("ov3d-fuzz-XXXXXX", NULL);
        atexit(remove_folder);
    }

    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_auto(OvCaptureSettings) settings = {0};
    g_autoptr(OvScan) scan = ov_scan_new("bag");
    g_autoptr(GError) error = NULL;
    OvCaptureFiles files = {path, &settings, .posed = TRUE};

    g_assert(g_file_set_contents_full(path, (const char *)data, (gssize)size, 0, 0600, NULL));
    g_assert(ov_capture_settings_read(&settings, NULL, NULL, NULL));
    g_assert(ov_layout_bag.read(scan, &files, &error) == !error);
    for (size_t i = 0; !error && i < MIN(scan->shots->len, MAX_LOADED); i++) {
        const OvShot *shot = ov_scan_shot(scan, i);

        g_assert(ov_rigid_is_valid(&shot->frame.world_from_cam));
        load(&shot->depth_at, &shot->frame.depth);
        load(&shot->color_at, &shot->frame.color);
    }
    g_unlink(path);
}

static void read_message(OvRosType type, OvSpan message)
{
    g_autoptr(GArray) transforms = g_array_new(FALSE, FALSE, sizeof(OvRosTransform));
    OvRosCalibration calibration;
    OvRosImage image;
    OvPixels pixels;
    OvCamera camera;

    if (type >= OV_ROS_TF)
        (void)!ov_ros_transforms(transforms, type, message, NULL);
    else if (type == OV_ROS_CAMERA_INFO)
        (void)!(ov_ros_camera_info(&image.header, &calibration, message, NULL) &&
                ov_ros_camera(&camera, &(OvDistortion){0}, &calibration, FALSE, 8, 6, NULL));
    else if (ov_ros_image(&image, type, message, NULL) && ov_ros_describe(&pixels, &image, NULL) &&
             pixels.width * pixels.height <= MAX_PIXELS)
        g_bytes_unref(ov_ros_pixels(&image, &pixels, 1000, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const NAMES[N_FILES] = {"a.mcap", "a.db3", "a.mcap.zstd"};

    if (!size)
        return 0;
    ov_log_set_quiet(TRUE);
    if (data[0] % N_READERS < N_FILES)
        read_file(NAMES[data[0] % N_READERS], data + 1, size - 1);
    else
        read_message(OV_ROS_IMAGE + data[0] % N_READERS - N_FILES, (OvSpan){data + 1, size - 1});
    return 0;
}

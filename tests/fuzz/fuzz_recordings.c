/* EXR, NPY, PCD, and the descriptions that apps export. The first byte chooses the reader, and the rest is
 * the file. */
#include "base/folder.h"
#include "formats/exr.h"
#include "formats/npy.h"
#include "formats/pcd.h"
#include "fuzz.h"
#include "stages/import/captures/layouts.h"

enum { EXR, NPY_DEPTH, NPY_CLOUD, PCD, N_DECODERS };

static const char POSE[] = "1.5 0 0 0 0 0 0 1 1";
static const char CALIBRATION[] = "camera_matrix: {data: [9, 0, 4, 0, 9, 4, 0, 0, 1]}";

/* Layouts do not open images, so those are empty. */
static const struct {
    const OvCaptureLayout *layout;
    const char *fuzzed, *image, *other, *other_text;
} EXPORTS[] = {
    {&ov_layout_scanner_app, "frame_0.json", "depth_0.png", "info.json", ""},
    {&ov_layout_polycam, "cameras/0.json", "depth/0.png", "images/0.jpg", ""},
    {&ov_layout_record3d, "metadata.json", "depth/0.exr", "rgb/0.jpg", ""},
    {&ov_layout_nerfstudio, "transforms.json", "depth/0.png", "a/0.jpg", ""},
    {&ov_layout_rtabmap, "m_calib/1.5.yaml", "m_depth/1.5.png", "m_poses.txt", POSE},
    {&ov_layout_rtabmap, "m_camera_poses.txt", "m_depth/1.png", "m_calib/1.yaml", CALIBRATION},
    {&ov_layout_replica, "cam_params.json", "results/depth0.png", "traj.txt", "0 0 0 0 0 0 1"},
};

static void put(const char *folder, const char *name, const char *data, gssize size)
{
    g_autofree char *path = g_build_filename(folder, name, NULL), *parent = g_path_get_dirname(path);

    g_assert(g_mkdir_with_parents(parent, 0700) == 0 &&
             g_file_set_contents_full(path, data, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void read_export(size_t kind, const char *data, size_t size)
{
    static const OvCaptureSettings NONE;
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autoptr(OvScan) scan = ov_scan_new("scan");

    put(folder, EXPORTS[kind].fuzzed, data, (gssize)size);
    put(folder, EXPORTS[kind].image, "", 0);
    put(folder, EXPORTS[kind].other, EXPORTS[kind].other_text, -1);
    if (EXPORTS[kind].layout->matches(folder))
        EXPORTS[kind].layout->read(scan, &(OvCaptureFiles){.path = folder, .settings = &NONE, .posed = TRUE},
                                   NULL);
    ov_folder_remove(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    const size_t reader = data[0] % (N_DECODERS + G_N_ELEMENTS(EXPORTS));
    g_autofree char *file = memcpy(g_malloc0(size), data + 1, size - 1); /* with a NUL after it */
    g_autoptr(GBytes) bytes = g_bytes_new_static(file, size - 1);
    g_autoptr(OvRaster) raster = NULL;
    g_autoptr(OvCloud) cloud = NULL;

    if (reader <= NPY_DEPTH)
        raster = (reader == EXR ? ov_exr_decode : ov_npy_decode_raster)(bytes, NULL);
    else if (reader <= PCD)
        cloud = (reader == PCD ? ov_pcd_decode : ov_npy_decode_cloud)(bytes, NULL);
    else
        read_export(reader - N_DECODERS, file, size - 1);
    return 0;
}

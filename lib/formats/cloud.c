#include "formats/cloud.h"

#include "base/input.h"
#include "base/path.h"
#include "formats/npy.h"
#include "formats/pcd.h"
#include "formats/ply.h"

const char *const ov_cloud_endings[] = {".ply", ".pcd", ".npy", NULL};

gboolean ov_cloud_check_count(size_t n, GError **error)
{
    return (n >= 1 && n <= OV_CLOUD_MAX_POINTS) ||
           ov_fail(error, "expected 1 to %d points, found %zu", OV_CLOUD_MAX_POINTS, n);
}

OvCloud *ov_cloud_new(size_t n, gboolean with_color)
{
    OvCloud *cloud = g_new0(OvCloud, 1);

    cloud->n = n;
    cloud->xyz = g_malloc_n(n + 1, sizeof *cloud->xyz);
    cloud->rgb = with_color ? g_malloc_n(n + 1, sizeof *cloud->rgb) : NULL;
    return cloud;
}

void ov_cloud_free(OvCloud *cloud)
{
    g_free(cloud->xyz);
    g_free(cloud->rgb);
    g_free(cloud);
}

OvCloud *ov_cloud_read(const char *path, GError **error)
{
    const gboolean is_pcd = ov_path_has_ending(path, ".pcd");

    if (ov_path_has_ending(path, ".bag")) { /* any file that is no capture ends up here */
        ov_fail(error, "%s: ROS 1 bags are not read; rosbags-convert makes a ROS 2 bag of one", path);
        return NULL;
    }
    if (!is_pcd && !ov_path_has_ending(path, ".npy"))
        return ov_ply_read_cloud(path, error);

    g_autoptr(GBytes) bytes = ov_input_bytes(path, OV_CLOUD_MAX_MB, error);
    OvCloud *cloud = bytes ? (is_pcd ? ov_pcd_decode : ov_npy_decode_cloud)(bytes, error) : NULL;

    if (bytes && !cloud)
        ov_fail_in(error, "%s", path);
    return cloud;
}

#include "formats/cloud.h"

#include "formats/ply.h"

const char *const ov_cloud_endings[] = {".ply", NULL};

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
    return ov_ply_read_cloud(path, error);
}

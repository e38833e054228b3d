#include "formats/raster.h"

#include "base/image.h"
#include "formats/exr.h"
#include "formats/npy.h"

OvRaster *ov_raster_new(gint64 width, gint64 height, GError **error)
{
    if (!ov_image_check_size(width, height, error))
        return NULL;

    OvRaster raster = {(int)width, (int)height, g_new0(float, (size_t)(width * height))};

    return g_memdup2(&raster, sizeof raster);
}

void ov_raster_free(OvRaster *raster)
{
    g_free(raster->values);
    g_free(raster);
}

gboolean ov_is_raster(GBytes *bytes)
{
    return ov_is_exr(bytes) || ov_is_npy(bytes);
}

OvRaster *ov_raster_decode(GBytes *bytes, GError **error)
{
    return (ov_is_exr(bytes) ? ov_exr_decode : ov_npy_decode_raster)(bytes, error);
}

/* Image headers, and depth in every encoding. */
#include "base/image.h"

enum { MAX_PIXELS = 1 << 18, BARE_SIDE = 9 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    OvImageInfo info;

    if (!ov_image_info(&info, bytes, NULL))
        info = (OvImageInfo){.width = BARE_SIDE, .height = BARE_SIDE};
    if (info.width * info.height > MAX_PIXELS)
        return 0;

    g_autofree uint16_t *units = g_new(uint16_t, (size_t)info.width * (size_t)info.height);
    g_autoptr(OvImage) image = ov_image_decode_reduced(bytes, 4, 4, NULL);

    if (ov_depth_decode(units, info.width, info.height, OV_DEPTH_PNG_SUN, bytes, NULL) ||
        ov_depth_decode(units, info.width, info.height, OV_DEPTH_ZLIB, bytes, NULL) ||
        ov_depth_decode_pgm(units, info.width, info.height, bytes, NULL))
        g_bytes_unref(ov_depth_encode(units, info.width, info.height, OV_DEPTH_PNG));
    return 0;
}

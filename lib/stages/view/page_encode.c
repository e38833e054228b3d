/* Numbers, images and points as the page's script reads them. */
#include "stages/view/page.h"

#include <string.h>

#define SPAN_PER_EXTENT 3

enum { JPEG_QUALITY = 74 };

json_t *ov_floats_json(const float *values, size_t n)
{
    json_t *list = json_array();

    for (size_t i = 0; i < n; i++)
        json_array_append_new(list, json_real(isfinite(values[i]) ? values[i] : 0));
    return list;
}

json_t *ov_box_json(const OvBox *box)
{
    return ov_floats_json((const float *)box, OV_BOX_VALUES);
}

json_t *ov_base64_json(const void *bytes, size_t size)
{
    g_autofree char *text = g_base64_encode(bytes, size);

    return json_string_nocheck(text);
}

/* The mean of the pixels x0 to x1 - 1 of the rows y0 to y1 - 1. */
static void average(uint8_t rgb[3], const OvImage *image, int x0, int y0, int x1, int y1)
{
    size_t sum[3] = {0};

    for (int y = y0; y < y1; y++)
        for (int x = x0; x < x1; x++)
            for (int c = 0; c < 3; c++)
                sum[c] += image->rgb[3 * ((ptrdiff_t)y * image->width + x) + c];
    for (int c = 0; c < 3; c++)
        rgb[c] = (uint8_t)(sum[c] / (size_t)MAX((x1 - x0) * (y1 - y0), 1));
}

json_t *ov_jpeg_json(const OvImage *image, const int part[4], int width, int height)
{
    const int across = part[2] - part[0], down = part[3] - part[1];
    g_autoptr(OvImage) small = ov_image_new(width, height);

    for (int v = 0; v < height; v++)
        for (int u = 0; u < width; u++)
            average(small->rgb + 3 * ((ptrdiff_t)v * width + u), image, part[0] + u * across / width,
                    part[1] + v * down / height, part[0] + (u + 1) * across / width,
                    part[1] + (v + 1) * down / height);
    g_autoptr(GBytes) jpeg = ov_image_encode_jpeg(small, JPEG_QUALITY);

    return ov_base64_json(g_bytes_get_data(jpeg, NULL), g_bytes_get_size(jpeg));
}

static gboolean to_steps(uint16_t steps[3], const OvGrid *grid, const float point[3])
{
    for (int k = 0; k < 3; k++) {
        const float count = (point[k] - grid->origin[k]) / grid->step;

        if (!(count >= 0 && count <= G_MAXUINT16))
            return FALSE;
        steps[k] = GUINT16_TO_LE((uint16_t)lrintf(count));
    }
    return TRUE;
}

OvGrid ov_grid_around(OvPoints *points, const OvOverview *overview)
{
    float span = 1;
    size_t kept = 0;
    uint16_t steps[3];

    for (int k = 0; k < 3; k++)
        span = MAX(span, SPAN_PER_EXTENT * (overview->high[k] - overview->low[k]));
    OvGrid grid = {.step = span / G_MAXUINT16};

    for (int k = 0; k < 3; k++)
        grid.origin[k] = (overview->low[k] + overview->high[k] - span) / 2;
    for (size_t i = 0; i < points->n; i++) {
        if (!to_steps(steps, &grid, points->xyz[i]))
            continue;
        memmove(points->xyz[kept], points->xyz[i], sizeof *points->xyz);
        memmove(points->rgb[kept++], points->rgb[i], sizeof *points->rgb);
    }
    points->n = kept;
    return grid;
}

json_t *ov_grid_json(const OvGrid *grid, const float *xyz, size_t count, size_t most)
{
    const size_t wanted = MIN(count, most);
    g_autofree uint16_t(*steps)[3] = g_malloc_n(wanted + 1, sizeof *steps);
    size_t kept = 0;

    for (size_t i = 0; i < wanted; i++)
        kept += to_steps(steps[kept], grid, xyz + 3 * (i * count / wanted)) != 0;
    return ov_base64_json(steps, kept * sizeof *steps);
}

#include "stages/export/masks.h"

#include "store/mask.h"

enum { NO_READING = -2, WIDEST_GAP = 3, MIN_PIXELS = 32 }; /* in pixels of the depth */

/* A sensor's error grows with the square of the depth, and from here on passes an object's reach. */
static const float EXACT_WITHIN_M = 2.5F, ERROR_PER_M2 = 0.005F, MAX_ERROR_M = 0.1F;

/* One object's runs so far, over the colour image by columns. */
typedef struct {
    GArray *runs; /* of uint32_t; NULL until it shows */
    size_t end, area;
    int x0, y0, x1, y1;
} Mask;

/* Labels the pixels that have no object yet, with each reading moved by `errors` times its likely error. */
static void label_pixels(int32_t *pixels, const OvInstances *instances, const OvFrame *registered,
                         const float *depth_m, float errors)
{
    const size_t n = (size_t)registered->depth.width * (size_t)registered->depth.height;
    g_autofree float *moved = g_new0(float, n);

    for (size_t i = 0; i < n; i++)
        if (depth_m[i] > (errors == 0 ? 0 : EXACT_WITHIN_M) && pixels[i] < 0)
            moved[i] = depth_m[i] + errors * MIN(ERROR_PER_M2 * depth_m[i] * depth_m[i], MAX_ERROR_M);

    g_autoptr(OvPoints) points = ov_frame_points(registered, moved, NULL, 1);
    g_autofree int32_t *labels = ov_instances_label(instances, (const float(*)[3])points->xyz, points->n);

    for (size_t i = 0, point = 0; i < n; i++)
        if (moved[i] > 0)
            pixels[i] = labels[point++];
}

static int32_t *label_frame(const OvInstances *instances, const OvFrame *frame, const OvCamera *view,
                            const float *depth_m)
{
    static const float tries[] = {0, -1, 1};
    const OvRigid color_from_world = ov_frame_color_from_world(frame);
    const OvFrame registered = {.world_from_cam = ov_rigid_inverse(&color_from_world), .depth = *view};
    const size_t n = (size_t)view->width * (size_t)view->height;
    int32_t *pixels = g_new0(int32_t, n);

    for (size_t i = 0; i < n; i++)
        pixels[i] = NO_READING;
    for (size_t t = 0; t < G_N_ELEMENTS(tries); t++)
        label_pixels(pixels, instances, &registered, depth_m, tries[t]);
    return pixels;
}

/* Along one row or column, a short run without readings takes the label that lies on both of its sides. */
static void close_gaps(int32_t *line, size_t length, size_t step)
{
    for (size_t i = 1, last = 0; i < length; i++) {
        if (line[i * step] == NO_READING)
            continue;
        if (line[i * step] == line[last * step] && i - last <= WIDEST_GAP + 1)
            while (++last < i)
                line[last * step] = line[i * step];
        last = i;
    }
}

static void add_run(Mask *mask, int x, int y0, int y1, int height)
{
    const size_t start = (size_t)x * (size_t)height + (size_t)y0;
    const uint32_t runs[2] = {(uint32_t)(start - mask->end), (uint32_t)(y1 - y0)};

    if (!mask->runs)
        *mask = (Mask){g_array_new(FALSE, FALSE, sizeof(uint32_t)), .x0 = x, .y0 = y0};
    if (runs[0] == 0 && mask->runs->len > 0)
        g_array_index(mask->runs, uint32_t, mask->runs->len - 1) += runs[1];
    else
        g_array_append_vals(mask->runs, runs, 2);
    mask->end = start + runs[1];
    mask->area += runs[1];
    mask->y0 = MIN(mask->y0, y0);
    mask->x1 = x + 1;
    mask->y1 = MAX(mask->y1, y1);
}

/* Each colour pixel takes the label at its centre. */
static void trace_masks(Mask *masks, const int32_t *pixels, const OvCamera *view, const OvCamera *color)
{
    g_autofree size_t *row_start = g_new(size_t, (size_t)color->height);

    for (int y = 0; y < color->height; y++)
        row_start[y] = (size_t)((2 * y + 1) * view->height / (2 * color->height)) * (size_t)view->width;
    for (int x = 0; x < color->width; x++) {
        const int32_t *column = pixels + (2 * x + 1) * view->width / (2 * color->width);

        for (int y0 = 0, y1 = 0; y0 < color->height; y0 = y1) {
            const int32_t label = column[row_start[y0]];

            while (y1 < color->height && column[row_start[y1]] == label)
                y1++;
            if (label >= 0)
                add_run(&masks[label], x, y0, y1, color->height);
        }
    }
}

static json_t *annotation_of(const Mask *mask, const OvCamera *color, const OvBoxes *objects, size_t scene,
                             size_t row)
{
    const uint32_t rest = (uint32_t)((size_t)color->width * (size_t)color->height - mask->end);
    g_autoptr(GString) counts = g_string_new(NULL);

    g_array_append_vals(mask->runs, &rest, rest > 0);
    ov_mask_encode(&(OvMask){.n_runs = mask->runs->len, .runs = (uint32_t *)mask->runs->data}, counts);
    return json_pack("{si si sf s[iiii] sI si s{s[ii] ss}}", "category_id", objects->label[row] + 1,
                     "object_id", ov_boxes_id(objects, scene, row), "score", (double)objects->score[row],
                     "bbox", mask->x0, mask->y0, mask->x1 - mask->x0, mask->y1 - mask->y0, "area",
                     (json_int_t)mask->area, "iscrowd", 0, "segmentation", "size", color->height,
                     color->width, "counts", counts->str);
}

json_t *ov_frame_annotations(const OvBoxes *objects, size_t scene, const OvInstances *instances,
                             const OvFrame *frame, const OvCamera *view, const float *depth_m)
{
    const size_t first = objects->offsets[scene], n = objects->offsets[scene + 1] - first;
    const size_t width = (size_t)view->width, height = (size_t)view->height;
    const double min_area =
        (double)MIN_PIXELS * frame->color.width * frame->color.height / (double)(width * height);
    g_autofree int32_t *pixels = label_frame(instances, frame, view, depth_m);
    g_autofree Mask *masks = g_new0(Mask, n + 1);
    json_t *annotations = json_array();

    for (size_t v = 0; v < height; v++)
        close_gaps(pixels + v * width, width, 1);
    for (size_t u = 0; u < width; u++)
        close_gaps(pixels + u, height, width);
    trace_masks(masks, pixels, view, &frame->color);
    for (size_t i = 0; i < n; i++) {
        g_autoptr(GArray) runs = masks[i].runs;

        if (runs && (double)masks[i].area >= min_area)
            json_array_append_new(annotations,
                                  annotation_of(&masks[i], &frame->color, objects, scene, first + i));
    }
    return annotations;
}

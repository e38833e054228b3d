/* One scene as a PNG: boxes drawn over its frames, beside an overview of its points if it is a room. */
#include "base/output.h"
#include "geom/outline.h"
#include "stages/view/show.h"

#include <cairo.h>

#define FOCAL_PER_HEIGHT 1.35F
#define NEAREST_M 0.25F
#define FONT_SIZE 12.0
#define LINE_WIDTH 2.0
#define GROUND_RGB 0x20242cU

/* A room is cut this far above its floor on the near side, and slopes up to the far height across the middle.
 */
#define CUT_NEAR_M 1.0F
#define CUT_FAR_M 2.2F

enum { OVERVIEW_WIDTH = 900, OVERVIEW_HEIGHT = 720, FRAMES_BESIDE_OVERVIEW = 3, FRAME_WIDTH = 800 };
enum { MOST_POINTS = 800000, MOST_BOXES = 200, DEPTH_STRIDE = 4, LEAST_POINTS_SEEN = 8 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cairo_t, cairo_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cairo_region_t, cairo_region_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cairo_surface_t, cairo_surface_destroy)

/* Part of the picture, and the camera whose image fills it. */
typedef struct {
    cairo_t *cairo; /* clipped to it, with its corner as the origin */
    OvCamera camera;
    OvRigid cam_from_world;
    double scale;           /* from the camera's pixels to the picture's */
    const OvPoints *seen;   /* a box with none of these is occluded, and hidden; NULL to draw all */
    cairo_region_t *tagged; /* what tags already cover */
} Tile;

static uint32_t packed(const uint8_t rgb[3])
{
    return (uint32_t)rgb[0] << 16 | (uint32_t)rgb[1] << 8 | rgb[2];
}

static void set_colour(cairo_t *cairo, OvColour colour)
{
    cairo_set_source_rgb(cairo, colour.rgb[0] / 255.0, colour.rgb[1] / 255.0, colour.rgb[2] / 255.0);
}

static void paint(const Tile *tile, uint32_t *pixels, int width, int height)
{
    g_autoptr(cairo_surface_t) source = cairo_image_surface_create_for_data(
        (unsigned char *)pixels, CAIRO_FORMAT_RGB24, width, height, 4 * width);

    cairo_save(tile->cairo);
    cairo_scale(tile->cairo, tile->scale * tile->camera.width / width,
                tile->scale * tile->camera.height / height);
    cairo_set_source_surface(tile->cairo, source, 0, 0);
    cairo_pattern_set_extend(cairo_get_source(tile->cairo), CAIRO_EXTEND_PAD);
    cairo_paint(tile->cairo);
    cairo_restore(tile->cairo);
    cairo_surface_finish(source);
}

/* A tag that would cover an earlier one is left out. */
static void draw_tag(const Tile *tile, const char *name, float score, OvColour colour, double x, double y)
{
    g_autofree char *text =
        isnan(score) ? g_strdup(name) : g_strdup_printf("%s%s%.2f", name, *name ? " " : "", score);
    const double height = FONT_SIZE + 4, padding = 3;
    cairo_text_extents_t extents;

    cairo_text_extents(tile->cairo, text, &extents);
    const double width = extents.x_advance + 2 * padding;

    x = round(MAX(0, MIN(x, tile->scale * tile->camera.width - width)));
    y = round(MAX(0, y - height));
    const cairo_rectangle_int_t place = {(int)x, (int)y, (int)width, (int)height};

    if (cairo_region_contains_rectangle(tile->tagged, &place) != CAIRO_REGION_OVERLAP_OUT)
        return;
    cairo_region_union_rectangle(tile->tagged, &place);
    set_colour(tile->cairo, colour);
    cairo_rectangle(tile->cairo, x, y, width, height);
    cairo_fill(tile->cairo);
    cairo_set_source_rgb(tile->cairo, 0, 0, 0);
    cairo_move_to(tile->cairo, x + padding, y + FONT_SIZE);
    cairo_show_text(tile->cairo, text);
    cairo_new_path(tile->cairo);
}

static void draw_box(const Tile *tile, const OvBox *box, OvColour colour, double line_width)
{
    float edges[OV_BOX_EDGES][2][2];
    const size_t count = ov_box_outline(edges, box, &tile->cam_from_world, &tile->camera);

    for (size_t edge = 0; edge < count; edge++) {
        cairo_new_sub_path(tile->cairo);
        for (int end = 0; end < 2; end++)
            cairo_line_to(tile->cairo, tile->scale * (edges[edge][end][0] + 0.5),
                          tile->scale * (edges[edge][end][1] + 0.5));
    }
    set_colour(tile->cairo, colour);
    cairo_set_line_width(tile->cairo, line_width);
    cairo_stroke(tile->cairo);
}

static gboolean is_seen(const Tile *tile, const OvBox *box)
{
    const float margin_m = 0.03F;

    return !tile->seen ||
           ov_box_count_points(box, tile->seen->xyz[0], tile->seen->n, margin_m) >= LEAST_POINTS_SEEN;
}

/* The best boxes are drawn last, and tagged first. Tags are for the last layer only, and lie over all its
 * lines. */
static void draw_layer(const Tile *tile, const OvShow *show, const OvLayer *layer, const char *scene)
{
    g_autoptr(GArray) rows =
        ov_layer_rows(layer, scene, layer->min_score, layer == show->objects ? G_MAXSIZE : MOST_BOXES);
    const gboolean last = layer == show->layers + show->n_layers - 1;

    for (int tags = 0; tags <= last; tags++)
        for (guint i = 0; i < rows->len; i++) {
            const size_t row = g_array_index(rows, size_t, tags ? i : rows->len - 1 - i);
            const OvBox *box = &layer->boxes->box[row];
            const int class_id = layer->classes[layer->boxes->label[row] + 1];
            float bounds[4];

            if (!ov_box_image_bounds(bounds, box, &tile->cam_from_world, &tile->camera) ||
                !is_seen(tile, box))
                continue;
            if (tags)
                draw_tag(tile, class_id < 0 ? "" : show->classes->name[class_id],
                         layer->stage ? layer->boxes->score[row] : NAN, ov_layer_colour(layer, row),
                         tile->scale * (3 * bounds[0] + bounds[2]) / 4, tile->scale * bounds[1]);
            else
                draw_box(tile, box, ov_layer_colour(layer, row), last ? LINE_WIDTH : LINE_WIDTH / 2);
        }
}

static void draw_layers(const Tile *tile, const OvShow *show, const char *scene)
{
    for (size_t i = 0; i < show->n_layers; i++)
        draw_layer(tile, show, &show->layers[i], scene);
}

/* Dashed, and tagged only if there are no 3D results to tag. */
static void draw_detections(const Tile *tile, const OvShow *show, const OvFrameDetections *frame)
{
    const double dash = 4;

    cairo_set_dash(tile->cairo, &dash, 1, 0);
    cairo_set_line_width(tile->cairo, LINE_WIDTH / 2);
    for (const OvDetection *found = frame->detections; found < frame->detections + frame->n; found++) {
        const int class_id = show->detection_classes[found->label + 1];
        const double x = tile->scale * found->box[0], y = tile->scale * found->box[1];

        if (found->score < show->min_detection_score)
            continue;
        set_colour(tile->cairo, ov_class_colour(class_id));
        cairo_rectangle(tile->cairo, x, y, tile->scale * found->box[2] - x, tile->scale * found->box[3] - y);
        cairo_stroke(tile->cairo);
        if (show->stages->len == 0)
            draw_tag(tile, class_id < 0 ? "" : show->classes->name[class_id], found->score,
                     ov_class_colour(class_id), x, y);
    }
    cairo_set_dash(tile->cairo, NULL, 0, 0);
}

static cairo_t *open_tile(cairo_surface_t *picture, double x, double y, double width, double height)
{
    cairo_t *cairo = cairo_create(picture);

    cairo_translate(cairo, x, y);
    cairo_rectangle(cairo, 0, 0, width, height);
    cairo_clip(cairo);
    cairo_select_font_face(cairo, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(cairo, FONT_SIZE);
    cairo_set_line_cap(cairo, CAIRO_LINE_CAP_ROUND);
    return cairo;
}

static gboolean draw_frame(cairo_t *cairo, int width, int height, const OvShow *show, const OvScene *scene,
                           size_t index, const OvSceneDetections *detections, GError **error)
{
    const OvFrame *frame = &scene->frames[index];
    g_autoptr(OvImage) image = ov_scene_image(scene, index, error);
    g_autofree float *depth = image ? ov_scene_depth(scene, index, error) : NULL;

    if (!depth)
        return FALSE;
    const OvFrameDetections *found = ov_detections_of_frame(detections, frame);
    const size_t n_pixels = (size_t)image->width * (size_t)image->height;
    g_autofree uint32_t *pixels = g_new(uint32_t, n_pixels);
    g_autoptr(OvPoints) seen = scene->n_frames > 1 ? ov_frame_points(frame, depth, NULL, DEPTH_STRIDE) : NULL;
    const double scale = MIN((double)width / frame->color.width, (double)height / frame->color.height);
    g_autoptr(cairo_region_t) tagged = cairo_region_create();
    const Tile tile = {cairo, frame->color, ov_frame_color_from_world(frame), scale, seen, tagged};

    for (size_t i = 0; i < n_pixels; i++)
        pixels[i] = packed(image->rgb + 3 * i);
    paint(&tile, pixels, image->width, image->height);
    if (found)
        draw_detections(&tile, show, found);
    draw_layers(&tile, show, scene->name);
    return TRUE;
}

static OvRigid look_at(const OvOverview *overview)
{
    const float *eye = overview->eye, *target = overview->target;
    const double dx = target[0] - eye[0], dy = target[1] - eye[1];
    const OvRigid world_from_cam =
        ov_rigid_looking(eye, atan2(dy, dx), atan2(target[2] - eye[2], hypot(dx, dy)));

    return ov_rigid_inverse(&world_from_cam);
}

static gboolean is_cut_away(const OvOverview *overview, const float point[3])
{
    const float dx = overview->target[0] - overview->eye[0], dy = overview->target[1] - overview->eye[1];
    const float beyond =
        ((point[0] - overview->target[0]) * dx + (point[1] - overview->target[1]) * dy) / hypotf(dx, dy);

    return overview->is_room &&
           point[2] - overview->low[2] > CLAMP(CUT_FAR_M + beyond, CUT_NEAR_M, CUT_FAR_M);
}

/* Splats each point as a square with a z-buffer, at twice the tile's resolution. */
static void paint_points(const Tile *tile, const OvOverview *overview, const OvPoints *points)
{
    const int width = tile->camera.width, height = tile->camera.height;
    g_autofree uint32_t *pixels = g_new(uint32_t, (size_t)(width * height));
    g_autofree float *nearness = g_new0(float, (size_t)(width * height));

    for (int i = 0; i < width * height; i++)
        pixels[i] = GROUND_RGB;
    for (size_t i = 0; i < points->n; i++) {
        float at[3], uv[2];

        ov_rigid_apply(at, &tile->cam_from_world, points->xyz[i]);
        if (at[2] < NEAREST_M || is_cut_away(overview, points->xyz[i]))
            continue;
        ov_camera_project(uv, &tile->camera, at);
        const float reach = MAX(overview->point_size * tile->camera.fx / at[2] / 2, 1), near = 1 / at[2];
        const uint32_t colour = packed(points->rgb[i]);

        for (int v = (int)CLAMP(uv[1] - reach, 0, (float)height);
             v < (int)CLAMP(uv[1] + reach, 0, (float)height); v++)
            for (int u = (int)CLAMP(uv[0] - reach, 0, (float)width);
                 u < (int)CLAMP(uv[0] + reach, 0, (float)width); u++)
                if (near > nearness[v * width + u]) {
                    nearness[v * width + u] = near;
                    pixels[v * width + u] = colour;
                }
    }
    paint(tile, pixels, width, height);
}

static gboolean draw_overview(cairo_surface_t *picture, const OvShow *show, const OvScene *scene,
                              GError **error)
{
    g_autoptr(OvPoints) points = ov_shown_points(scene, MOST_POINTS, error);

    if (!points)
        return FALSE;
    g_autoptr(cairo_t) cairo = open_tile(picture, 0, 0, OVERVIEW_WIDTH, OVERVIEW_HEIGHT);
    const OvOverview overview = ov_overview(scene, points);
    const float focal = 2 * FOCAL_PER_HEIGHT * OVERVIEW_HEIGHT;
    const OvCamera camera = {2 * OVERVIEW_WIDTH, 2 * OVERVIEW_HEIGHT, focal, focal,
                             OVERVIEW_WIDTH,     OVERVIEW_HEIGHT};
    g_autoptr(cairo_region_t) tagged = cairo_region_create();
    const Tile tile = {cairo, camera, look_at(&overview), 0.5, NULL, tagged};

    paint_points(&tile, &overview, points);
    draw_layers(&tile, show, scene->name);
    return TRUE;
}

static OvImage *image_of(cairo_surface_t *picture, GError **error)
{
    if (cairo_surface_status(picture) != CAIRO_STATUS_SUCCESS) {
        ov_fail(error, "cannot draw: %s", cairo_status_to_string(cairo_surface_status(picture)));
        return NULL;
    }
    g_autoptr(OvImage) image =
        ov_image_new(cairo_image_surface_get_width(picture), cairo_image_surface_get_height(picture));

    cairo_surface_flush(picture);
    const uint32_t *pixels = (const uint32_t *)cairo_image_surface_get_data(picture);

    for (size_t i = 0; i < (size_t)image->width * (size_t)image->height; i++)
        for (size_t c = 0; c < 3; c++)
            image->rgb[3 * i + c] = (uint8_t)(pixels[i] >> (16 - 8 * c));
    return g_steal_pointer(&image);
}

OvImage *ov_frame_picture(const OvShow *show, const OvScene *scene, size_t frame,
                          const OvSceneDetections *detections, int width, int height, GError **error)
{
    g_autoptr(cairo_surface_t) picture = cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
    g_autoptr(cairo_t) cairo = open_tile(picture, 0, 0, width, height);

    return draw_frame(cairo, width, height, show, scene, frame, detections, error) ? image_of(picture, error)
                                                                                   : NULL;
}

static gboolean save(cairo_surface_t *picture, const char *path, GError **error)
{
    g_autoptr(OvImage) image = image_of(picture, error);

    if (!image)
        return ov_fail_in(error, "%s", path);
    g_autoptr(GBytes) png = ov_image_encode_png(image);

    return ov_output_bytes(path, g_bytes_get_data(png, NULL), g_bytes_get_size(png), error);
}

gboolean ov_write_picture(const OvShow *show, const char *path, GError **error)
{
    g_autoptr(OvScene) scene = ov_scenes_get(show->scenes, g_array_index(show->chosen, size_t, 0), error);
    g_autoptr(GArray) frames =
        scene ? ov_show_frames(show, scene, FRAMES_BESIDE_OVERVIEW, FALSE, error) : NULL;
    g_autoptr(OvSceneDetections) detections = NULL;

    if (!frames ||
        (show->detections && !(detections = ov_detections_get(show->detections, scene->name, error))))
        return FALSE;
    /* Frames fill columns: beside the overview, or alone in a square grid. */
    const gboolean overview = frames->len == 0 || (scene->n_frames > 1 && !show->options->frame_names);
    const int count = (int)frames->len, rows = overview ? FRAMES_BESIDE_OVERVIEW : (int)sqrt(count);
    const OvCamera *first = count ? &scene->frames[g_array_index(frames, size_t, 0)].color : NULL;
    const double aspect = first ? CLAMP((double)first->width / first->height, 0.25, 4) : 1;
    const int height = overview ? OVERVIEW_HEIGHT / rows : (int)lrint(FRAME_WIDTH / MAX(aspect, 1));
    const int width = (int)lrint(height * aspect), left = overview ? OVERVIEW_WIDTH : 0;
    g_autoptr(cairo_surface_t) picture = cairo_image_surface_create(
        CAIRO_FORMAT_RGB24, left + (count + rows - 1) / rows * width, rows * height);

    if (overview && !draw_overview(picture, show, scene, error))
        return FALSE;
    for (int i = 0; i < count; i++) {
        const int column = i / rows, row = i % rows;
        g_autoptr(cairo_t) cairo = open_tile(picture, left + column * width, row * height, width, height);

        if (!draw_frame(cairo, width, height, show, scene, g_array_index(frames, size_t, i), detections,
                        error))
            return FALSE;
    }
    return save(picture, path, error);
}

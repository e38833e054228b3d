/* The page's inventory. */
#include "stages/view/page.h"

#define PHOTO_MARGIN 1.2F

/* Every object is listed. Their points share a total, and many objects get smaller photos. */
enum { TOTAL_POINTS = 500000, MOST_POINTS = 2048 };
enum { PHOTO_SIDE = 144, SMALL_PHOTO_SIDE = 56, MOST_LARGE_PHOTOS = 1500, LEAST_CROP = 32 };

typedef struct {
    int frame;
    size_t position; /* among the scene's objects */
    const float *box2d;
} Photo;

static size_t count_objects(const OvShow *show)
{
    const OvNames *names = ov_scenes_names(show->scenes);
    size_t count = 0, first, end;

    for (guint i = 0; i < show->chosen->len; i++) {
        ov_boxes_find_scene(&first, &end, show->objects->boxes,
                            names->name[g_array_index(show->chosen, size_t, i)]);
        count += end - first;
    }
    return count;
}

static json_t *other_names_json(const OvLayer *layer, size_t row)
{
    const size_t classes = layer->boxes->classes->n;
    const float *scores = ov_boxes_column(layer->boxes, OV_CLASS_SCORES, classes);
    json_t *list = json_array();

    for (size_t c = 0; scores && c < classes; c++)
        if (scores[row * classes + c] > 0 && (int32_t)c != layer->boxes->label[row])
            json_array_append_new(list, json_pack("{s:i, s:f}", "class", layer->classes[c + 1], "score",
                                                  scores[row * classes + c]));
    return list;
}

/* Appends the best of the views to `photos`. */
static json_t *views_json(GArray *photos, const OvScene *scene, const OvBoxes *boxes, size_t row,
                          size_t position)
{
    const float *frames = ov_boxes_column(boxes, OV_VIEW_FRAMES, OV_BEST_VIEWS);
    const float *boxes2d = ov_boxes_column(boxes, OV_VIEW_BOXES, OV_VIEW_BOXES_WIDTH);
    json_t *list = json_array();

    for (size_t view = row * OV_BEST_VIEWS; frames && boxes2d && view < (row + 1) * OV_BEST_VIEWS; view++) {
        const Photo photo = {ov_colour_frame(scene, frames[view]), position, boxes2d + 4 * view};

        if (photo.frame < 0)
            continue;
        if (json_array_size(list) == 0)
            g_array_append_val(photos, photo);
        json_array_append_new(
            list, json_pack("{s:i, s:o}", "frame", photo.frame, "box", ov_floats_json(photo.box2d, 4)));
    }
    return list;
}

/* A square around the object, as far as the image has room for one. */
static json_t *photo_json(const OvImage *image, const float box2d[4], int most)
{
    const float wanted = PHOTO_MARGIN * MAX(box2d[2] - box2d[0], box2d[3] - box2d[1]);
    const int side = (int)MIN(MAX(wanted, LEAST_CROP), (float)MIN(image->width, image->height));
    const int x = (int)CLAMP((box2d[0] + box2d[2] - (float)side) / 2, 0, (float)(image->width - side));
    const int y = (int)CLAMP((box2d[1] + box2d[3] - (float)side) / 2, 0, (float)(image->height - side));

    return ov_jpeg_json(image, (const int[]){x, y, x + side, y + side}, MIN(side, most), MIN(side, most));
}

static int by_frame(const void *a, const void *b)
{
    return ((const Photo *)a)->frame - ((const Photo *)b)->frame;
}

/* Each frame is decoded once. */
static gboolean add_photos(json_t *objects, GArray *photos, const OvScene *scene, int side, GError **error)
{
    g_autoptr(OvImage) image = NULL;

    g_array_sort(photos, by_frame);
    for (guint i = 0; i < photos->len; i++) {
        const Photo *photo = &g_array_index(photos, Photo, i);

        if (i == 0 || photo->frame != photo[-1].frame) {
            g_clear_pointer(&image, ov_image_free);
            if (!(image = ov_scene_image(scene, (size_t)photo->frame, error)))
                return FALSE;
        }
        json_object_set_new(json_array_get(objects, photo->position), "photo",
                            photo_json(image, photo->box2d, side));
    }
    return TRUE;
}

json_t *ov_objects_json(const OvShow *show, const OvScene *scene, const OvGrid *grid, GError **error)
{
    const OvLayer *layer = show->objects;
    g_autoptr(json_t) objects = json_array();
    g_autoptr(GArray) photos = g_array_new(FALSE, FALSE, sizeof(Photo));
    size_t first, end;

    if (!layer || !ov_boxes_find_scene(&first, &end, layer->boxes, scene->name))
        return g_steal_pointer(&objects);
    const OvBoxes *boxes = layer->boxes;
    const size_t total = count_objects(show);
    const float *ids = ov_boxes_column(boxes, OV_OBJECT_ID, 1), *views = ov_boxes_column(boxes, OV_VIEWS, 1);
    const float *confirmed = ov_boxes_column(boxes, OV_CONFIRMED, 1);

    for (size_t row = first; row < end; row++) {
        size_t count;
        const float *xyz = ov_boxes_points(&count, boxes, row);

        json_array_append_new(
            objects,
            json_pack("{s:f, s:o, s:i, s:f, s:b, s:o, s:f, s:o, s:o}", "id", ids[row], "box",
                      ov_box_json(&boxes->box[row]), "class", layer->classes[boxes->label[row] + 1], "score",
                      boxes->score[row], "confirmed", confirmed && confirmed[row] > 0, "otherNames",
                      other_names_json(layer, row), "viewCount", views ? views[row] : 0, "views",
                      views_json(photos, scene, boxes, row, row - first), "points",
                      ov_grid_json(grid, xyz, count, MIN(TOTAL_POINTS / MAX(total, 1), MOST_POINTS))));
    }
    return add_photos(objects, photos, scene, total > MOST_LARGE_PHOTOS ? SMALL_PHOTO_SIDE : PHOTO_SIDE,
                      error)
               ? g_steal_pointer(&objects)
               : NULL;
}

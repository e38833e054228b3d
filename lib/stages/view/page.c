/* The data of the scenes page: a "show" tree, and a tree for each scene that is parsed only when it is
 * opened. */
#include "stages/view/page.h"
#include "base/output.h"
#include "base/parallel.h"
#include "geom/nms.h"
#include "stages/view/html.h"

/* The page's size is bounded: its scenes share the totals. */
enum { TOTAL_POINTS = 1500000, MOST_POINTS = 400000 };
enum { TOTAL_FRAMES = 240, MOST_FRAMES = 100, FRAME_SIDE = 720 };
enum { TOTAL_BOXES = 12000, MOST_BOXES = 1000, MOST_DETECTIONS = 50 };

typedef struct {
    const OvShow *show;
    FILE *stream;
    json_t **edits; /* of each chosen scene */
} Page;

static size_t share_of(const OvShow *show, size_t total, size_t most)
{
    return CLAMP(total / show->chosen->len, 1, most);
}

static json_t *points_json(const OvPoints *points, const OvGrid *grid)
{
    return json_pack("{s:o, s:f, s:o, s:o}", "origin", ov_floats_json(grid->origin, 3), "step", grid->step,
                     "xyz", ov_grid_json(grid, *points->xyz, points->n, points->n), "rgb",
                     ov_base64_json(points->rgb, points->n * sizeof *points->rgb));
}

static json_t *overview_json(const OvOverview *overview)
{
    return json_pack("{s:o, s:o, s:f, s:f, s:b}", "eye", ov_floats_json(overview->eye, 3), "target",
                     ov_floats_json(overview->target, 3), "floor", overview->low[2], "pointSize",
                     overview->point_size, "isRoom", overview->is_room);
}

static json_t *jpeg_json(const OvScene *scene, size_t frame, GError **error)
{
    const OvCamera *camera = &scene->frames[frame].color;
    const int wanted = (MAX(camera->width, camera->height) + FRAME_SIDE - 1) / FRAME_SIDE;
    g_autoptr(GBytes) bytes = ov_scene_color_bytes(scene, frame, error);

    if (!bytes)
        return NULL;
    g_autoptr(OvImage) image =
        ov_image_decode_reduced(bytes, camera->width / wanted, camera->height / wanted, error);

    if (!image) {
        ov_scene_fail_in(error, scene, frame);
        return NULL;
    }
    const int factor = (MAX(image->width, image->height) + FRAME_SIDE - 1) / FRAME_SIDE;

    return ov_jpeg_json(image, (const int[]){0, 0, image->width, image->height},
                        MAX(1, image->width / factor), MAX(1, image->height / factor));
}

static json_t *detections_json(const OvShow *show, const OvFrameDetections *frame)
{
    g_autofree float *scores = g_new(float, frame->n + 1);
    g_autofree int32_t *order = g_new(int32_t, frame->n + 1);
    json_t *list = json_array();

    for (size_t i = 0; i < frame->n; i++)
        scores[i] = frame->detections[i].score;
    ov_rank_scores(scores, frame->n, order);
    for (size_t rank = 0; rank < MIN(frame->n, MOST_DETECTIONS); rank++) {
        const OvDetection *found = &frame->detections[order[rank]];

        json_array_append_new(list,
                              json_pack("{s:o, s:i, s:f}", "box", ov_floats_json(found->box, 4), "class",
                                        show->detection_classes[found->label + 1], "score", found->score));
    }
    return list;
}

static json_t *frame_json(const OvScene *scene, size_t index, json_t *jpeg, json_t *detections)
{
    const OvFrame *frame = &scene->frames[index];
    const OvCamera *camera = &frame->color;
    const OvRigid cam_from_world = ov_frame_color_from_world(frame);
    float rows[16] = {[15] = 1};

    for (int i = 0; i < 12; i++)
        rows[i] = (float)cam_from_world.m[i / 4][i % 4];
    return json_pack("{s:I, s:s, s:i, s:i, s:f, s:f, s:f, s:f, s:o, s:o, s:o?}", "index", (json_int_t)index,
                     "name", frame->name, "width", camera->width, "height", camera->height, "fx", camera->fx,
                     "fy", camera->fy, "cx", camera->cx, "cy", camera->cy, "camFromWorld",
                     ov_floats_json(rows, 16), "jpeg", jpeg, "detections", detections);
}

static json_t *frames_json(const OvShow *show, const OvScene *scene, GError **error)
{
    g_autoptr(GArray) frames =
        ov_show_frames(show, scene, share_of(show, TOTAL_FRAMES, MOST_FRAMES), TRUE, error);
    g_autoptr(OvSceneDetections) detections = NULL;
    g_autoptr(json_t) list = json_array();

    if (!frames ||
        (show->detections && !(detections = ov_detections_get(show->detections, scene->name, error))))
        return NULL;
    for (guint i = 0; i < frames->len; i++) {
        const size_t index = g_array_index(frames, size_t, i);
        const OvFrameDetections *seen = ov_detections_of_frame(detections, &scene->frames[index]);
        json_t *jpeg = jpeg_json(scene, index, error);

        if (!jpeg)
            return NULL;
        json_array_append_new(list,
                              frame_json(scene, index, jpeg, seen ? detections_json(show, seen) : NULL));
    }
    return g_steal_pointer(&list);
}

static json_t *box_json(const OvLayer *layer, size_t row, gboolean annotated)
{
    const OvBoxes *boxes = layer->boxes;
    const OvMistakes *mistakes = layer->stage && annotated ? layer->stage->mistakes : NULL;
    json_t *columns = json_object();
    json_t *box = json_pack("{s:I, s:o, s:i, s:f, s:o}", "row", (json_int_t)row, "box",
                            ov_box_json(&boxes->box[row]), "class", layer->classes[boxes->label[row] + 1],
                            "score", boxes->score[row], "columns", columns);

    for (const OvColumn *column = boxes->columns; column < boxes->columns + boxes->n_columns; column++)
        if (column->width <= OV_BOX_VALUES && !g_str_equal(column->name, OV_CLASS_SCORES))
            json_object_set_new(columns, column->name,
                                ov_floats_json(column->values + row * column->width, column->width));
    if (mistakes && mistakes->matching->predicted_class[row] != OV_NOT_SCORED) {
        json_object_set_new(box, "mistake", json_integer(mistakes->predictions[row]));
        if (mistakes->predictions[row] == OV_NO_MISTAKE)
            json_object_set_new(box, "takes", json_integer(mistakes->matching->matched_truth[row]));
    }
    return box;
}

/* For each layer, its boxes in this scene; null where it does not list the scene. */
static json_t *layers_json(const OvShow *show, const char *scene)
{
    const gboolean annotated = show->truth && ov_names_find(show->truth->boxes->scenes, scene) >= 0;
    json_t *layers = json_array();

    for (const OvLayer *layer = show->layers; layer < show->layers + show->n_layers; layer++) {
        g_autoptr(GArray) rows =
            ov_layer_rows(layer, scene, -INFINITY, share_of(show, TOTAL_BOXES, MOST_BOXES));
        size_t first, end;
        const gboolean listed = ov_boxes_find_scene(&first, &end, layer->boxes, scene);
        json_t *boxes = json_array();

        for (guint i = 0; i < rows->len; i++)
            json_array_append_new(boxes, box_json(layer, g_array_index(rows, size_t, i), annotated));
        json_array_append_new(layers, json_pack("{s:b, s:I, s:o}", "listed", listed, "total",
                                                (json_int_t)(end - first), "boxes", boxes));
    }
    return layers;
}

static void *scene_json(size_t item, void *context, GError **error)
{
    const Page *page = context;
    const OvShow *show = page->show;
    g_autoptr(OvScene) scene = ov_scenes_get(show->scenes, g_array_index(show->chosen, size_t, item), error);
    g_autoptr(OvPoints) points =
        scene ? ov_shown_points(scene, share_of(show, TOTAL_POINTS, MOST_POINTS), error) : NULL;
    g_autoptr(json_t) frames = points ? frames_json(show, scene, error) : NULL;

    if (!frames)
        return NULL;
    const OvOverview overview = ov_overview(scene, points);
    const OvGrid grid = ov_grid_around(points, &overview);
    json_t *objects = ov_objects_json(show, scene, &grid, error);

    if (!objects)
        return NULL;
    page->edits[item] = ov_scene_edits_json(show, scene, points);
    json_t *tree =
        json_pack("{s:o, s:o, s:O, s:I, s:o, s:o}", "points", points_json(points, &grid), "overview",
                  overview_json(&overview), "frames", frames, "totalFrames", (json_int_t)scene->n_frames,
                  "layers", layers_json(show, scene->name), "objects", objects);

    if (!tree)
        ov_fail(error, "%s: scene %s: its points are too far apart to draw", ov_scenes_path(show->scenes),
                scene->name);
    return tree;
}

static gboolean put_scene(size_t item, void *tree, void *context, G_GNUC_UNUSED GError **error)
{
    g_autofree char *id = g_strdup_printf("scene-%zu", item);

    ov_html_put_data(((const Page *)context)->stream, id, tree);
    return TRUE;
}

static json_t *classes_json(const OvShow *show)
{
    const OvVocab *vocab = show->truth ? show->truth->vocab : NULL;
    json_t *classes = json_array();

    for (int class_id = -1; class_id < (int)show->classes->n; class_id++) {
        const uint8_t *rgb = ov_class_colour(class_id).rgb;
        const int known = vocab && class_id >= 0 ? ov_vocab_find(vocab, show->classes->name[class_id]) : -1;

        json_array_append_new(classes,
                              json_pack("{s:s, s:o, s:b}", "name",
                                        class_id < 0 ? "(no class)" : show->classes->name[class_id], "colour",
                                        json_sprintf("#%02x%02x%02x", rgb[0], rgb[1], rgb[2]), "base",
                                        known >= 0 && vocab->classes[known].base));
    }
    return classes;
}

/* Discovery outputs no base classes in annotated scenes, so those objects are not its false negatives. */
static gboolean skips_base(const OvStage *stage)
{
    const OvMatching *matching = stage->matching;

    if (!matching || !stage->truth.vocab || stage->truth.options.agnostic)
        return FALSE;
    for (size_t row = 0; row < stage->boxes->n; row++)
        if (matching->predicted_class[row] != OV_NOT_SCORED &&
            stage->truth.vocab->classes[matching->predicted_class[row]].base)
            return FALSE;
    return TRUE;
}

static json_t *show_json(const OvShow *show)
{
    const OvNames *names = ov_scenes_names(show->scenes);
    g_autofree char *protocol = ov_protocol_describe(ov_scenes_protocol(show->scenes));
    json_t *scenes = json_array(), *layers = json_array(), *mistakes = json_array();

    for (guint i = 0; i < show->chosen->len; i++)
        json_array_append_new(scenes, json_string(names->name[g_array_index(show->chosen, size_t, i)]));
    for (const OvLayer *layer = show->layers; layer < show->layers + show->n_layers; layer++)
        json_array_append_new(layers, json_pack("{s:s, s:b, s:f, s:b, s:b}", "name", layer->name, "isTruth",
                                                !layer->stage, "minScore", layer->min_score, "evaluated",
                                                layer->stage && layer->stage->mistakes, "skipsBase",
                                                layer->stage && skips_base(layer->stage)));
    for (OvMistake mistake = OV_NO_MISTAKE; !ov_mistake_is_miss(mistake); mistake++)
        json_array_append_new(mistakes, json_sprintf("%s: %s", ov_mistake_words[mistake].name,
                                                     ov_mistake_words[mistake].meaning));
    return json_pack("{s:o, s:I, s:s?, s:f, s:o, s:o, s:o, s:o?, s:b}", "scenes", scenes, "totalScenes",
                     (json_int_t)names->n, "protocol", protocol, "iou", show->options->iou, "layers", layers,
                     "classes", classes_json(show), "mistakes", mistakes, "minDetectionScore",
                     show->detections ? json_real(show->min_detection_score) : NULL, "hasObjects",
                     show->objects != NULL);
}

gboolean ov_write_page(const OvShow *show, const char *path, GError **error)
{
    g_autoptr(OvOutput) output = ov_output_open(path, error);

    if (!output)
        return FALSE;
    g_autoptr(GPtrArray) edits = g_ptr_array_new_with_free_func(ov_json_free);

    g_ptr_array_set_size(edits, (int)show->chosen->len);
    Page page = {show, ov_output_stream(output), (json_t **)edits->pdata};
    const OvJob job = {"scenes", scene_json, put_scene, ov_json_free, &page};
    g_autoptr(json_t) tree = show_json(show);

    ov_html_begin(page.stream, OV_PAGE_SCENES);
    ov_html_put_data(page.stream, "show", tree);
    if (!ov_parallel(&job, 0, show->chosen->len, error))
        return FALSE;
    g_autoptr(json_t) all_edits = ov_all_edits_json(show, edits);

    ov_html_put_data(page.stream, "edits", all_edits);
    ov_html_end(page.stream, OV_PAGE_SCENES);
    return ov_output_commit(output, error);
}

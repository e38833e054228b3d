#include "stages/view/show.h"

#include "geom/nms.h"

/* With no --min-score, a file's threshold is this share of the mean of its scenes' highest scores. */
#define SHOWN_SHARE_OF_BEST 0.3F
#define SHOWN_DETECTION_SCORE 0.1F
#define GOLDEN_TURN 0.381966

static int32_t *join_classes(OvShow *show, const OvNames *names, const OvVocab *vocab)
{
    int32_t *classes = g_new(int32_t, names->n + 1);

    classes[0] = -1;
    for (size_t label = 0; label < names->n; label++) {
        const int known = vocab ? ov_vocab_find(vocab, names->name[label]) : -1;

        classes[label + 1] =
            ov_names_add(show->classes, known < 0 ? names->name[label] : vocab->classes[known].name);
    }
    return classes;
}

/* The scale of the scores differs between stages and detectors, so no fixed threshold suits them all. */
static float usual_threshold(const OvBoxes *boxes)
{
    double sum = 0, scenes = 0;

    for (size_t s = 0; s < boxes->scenes->n; s++) {
        float best = -INFINITY;

        for (size_t row = boxes->offsets[s]; row < boxes->offsets[s + 1]; row++)
            best = MAX(best, boxes->score[row]);
        sum += isfinite(best) ? best : 0;
        scenes += isfinite(best) != 0;
    }
    return sum > 0 ? floorf(100 * SHOWN_SHARE_OF_BEST * (float)(sum / scenes)) / 100 : -G_MAXFLOAT;
}

static gboolean add_layer(OvShow *show, const char *path, const OvBoxes *boxes, const OvStage *stage,
                          const OvVocab *vocab, GError **error)
{
    const gboolean objects = stage && ov_boxes_are_objects(boxes);
    float min_score = stage && !objects ? usual_threshold(boxes) : -G_MAXFLOAT;

    if (stage && !isnan(show->options->min_score))
        min_score = (float)show->options->min_score;
    if (objects)
        show->objects = &show->layers[show->n_layers];
    show->layers[show->n_layers++] = (OvLayer){stage ? stage->name : "ground truth", boxes, stage,
                                               join_classes(show, boxes->classes, vocab), min_score};
    return ov_check_same_scenes(show->scenes, path, &boxes->protocol, boxes->scenes, error);
}

/* Classes that are numbered in a row differ most in colour, so those that objects have come first. */
static void number_found_classes(OvShow *show)
{
    for (guint i = 0; i < show->stages->len; i++) {
        const OvBoxes *boxes = ((const OvStage *)show->stages->pdata[i])->boxes;

        for (size_t row = 0; row < boxes->n && ov_boxes_are_objects(boxes); row++)
            if (boxes->label[row] >= 0)
                ov_names_add(show->classes, boxes->classes->name[boxes->label[row]]);
    }
}

static gboolean is_named_truth(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);

    return g_str_has_prefix(name, "truth.");
}

static gboolean read_layers(OvShow *show, char *const *box_paths, const OvVocab *vocab, GError **error)
{
    const OvEvalOptions scoring = {.iou = show->options->iou, .vocab_path = show->options->vocab_path};
    const char *truth_path = show->options->truth_path;
    g_autoptr(GPtrArray) stage_paths = g_ptr_array_new();

    for (size_t i = 0; box_paths[i]; i++)
        if (!truth_path && is_named_truth(box_paths[i]))
            truth_path = box_paths[i];
        else
            g_ptr_array_add(stage_paths, box_paths[i]);
    g_ptr_array_add(stage_paths, NULL);
    show->stages = ov_stages_read((char *const *)stage_paths->pdata, error);
    if (!show->stages)
        return FALSE;
    number_found_classes(show);
    show->layers = g_new(OvLayer, show->stages->len + 1);
    if (truth_path && !(show->truth = ov_truth_read(truth_path, &scoring, error)))
        return FALSE;
    if (show->truth && show->truth->boxes->scenes->n == 0) /* as import writes for scans without boxes */
        g_clear_pointer(&show->truth, ov_truth_free);
    if (show->truth && !add_layer(show, truth_path, show->truth->boxes, NULL, vocab, error))
        return FALSE;
    for (guint i = 0; i < show->stages->len; i++) {
        const OvStage *stage = show->stages->pdata[i];

        if (!add_layer(show, stage->path, stage->boxes, stage, vocab, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean has_boxes_in(const OvLayer *layer, const char *scene)
{
    size_t first, end;

    return ov_boxes_find_scene(&first, &end, layer->boxes, scene) && end > first;
}

/* Appends `wanted` of the candidates, evenly spread, or all if they are fewer. */
static void append_spread(GArray *chosen, const GArray *candidates, size_t wanted)
{
    const size_t count = MIN(wanted, candidates->len);

    for (size_t i = 0; i < count; i++)
        g_array_append_val(chosen, g_array_index(candidates, size_t, i * candidates->len / count));
}

static int rising(const void *a, const void *b)
{
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

/* The scenes that have boxes in the most files come first. */
static void choose_scenes(OvShow *show, size_t most)
{
    const OvNames *names = ov_scenes_names(show->scenes);
    g_autofree size_t *files = g_new0(size_t, names->n + 1);

    for (size_t s = 0; s < names->n; s++)
        for (size_t i = 0; i < show->n_layers; i++)
            files[s] += has_boxes_in(&show->layers[i], names->name[s]) != 0;
    for (size_t level = show->n_layers + 1; level-- > 0;) {
        g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(size_t));

        for (size_t s = 0; s < names->n; s++)
            if (files[s] == level)
                g_array_append_val(candidates, s);
        append_spread(show->chosen, candidates, most - show->chosen->len);
    }
}

static gboolean find_scenes(OvShow *show, size_t most, GError **error)
{
    const OvNames *names = ov_scenes_names(show->scenes);
    char *const *wanted = show->options->scene_names;
    g_autoptr(OvNames) named = ov_names_new();

    if (names->n == 0)
        return ov_fail(error, "%s: expected scenes, found none", ov_scenes_path(show->scenes));
    if (!wanted)
        choose_scenes(show, most);
    for (size_t i = 0; wanted && wanted[i]; i++) {
        const int position = ov_names_find(names, wanted[i]);

        if (position < 0)
            return ov_fail(error, "%s: no scene is called '%s'; the first is '%s'",
                           ov_scenes_path(show->scenes), wanted[i], names->name[0]);
        if ((guint)ov_names_add(named, wanted[i]) == show->chosen->len)
            g_array_append_vals(show->chosen, &(size_t){(size_t)position}, 1);
    }
    return TRUE;
}

static gboolean read_edits(OvShow *show, const char *path, GError **error)
{
    if (!show->objects)
        return ov_misuse(error, "--edits: expected a file of objects, such as objects.h5, among the boxes");
    show->edits = ov_edits_read(path, error);
    return show->edits && ov_check_scenes_shared(show->edits->scenes, path, ov_scenes_names(show->scenes),
                                                 ov_scenes_path(show->scenes), error);
}

OvShow *ov_show_open(const char *scenes_path, char *const *box_paths, const OvViewOptions *options,
                     size_t most_scenes, GError **error)
{
    g_autoptr(OvShow) show = g_new0(OvShow, 1);
    g_autoptr(OvVocab) vocab = NULL;

    show->options = options;
    show->classes = ov_names_new();
    show->chosen = g_array_new(FALSE, FALSE, sizeof(size_t));
    if (options->vocab_path && !(vocab = ov_vocab_read(options->vocab_path, error)))
        return NULL;
    show->scenes = ov_scenes_open(scenes_path, error);
    if (!show->scenes || !read_layers(show, box_paths, vocab, error) ||
        !find_scenes(show, most_scenes, error) ||
        (options->edits_path && !read_edits(show, options->edits_path, error)))
        return NULL;
    if (options->detections_path) {
        show->detections = ov_detections_open_for(options->detections_path, show->scenes, error);
        if (!show->detections)
            return NULL;
        show->min_detection_score =
            isnan(options->min_score) ? SHOWN_DETECTION_SCORE : (float)options->min_score;
        show->detection_classes = join_classes(show, ov_detections_info(show->detections)->classes, vocab);
    }
    return g_steal_pointer(&show);
}

void ov_show_free(OvShow *show)
{
    for (size_t i = 0; i < show->n_layers; i++)
        g_free(show->layers[i].classes);
    g_free(show->layers);
    g_free(show->detection_classes);
    g_clear_pointer(&show->stages, g_ptr_array_unref);
    g_clear_pointer(&show->detections, ov_detections_free);
    g_clear_pointer(&show->truth, ov_truth_free);
    g_clear_pointer(&show->edits, ov_edits_free);
    g_clear_pointer(&show->scenes, ov_scenes_free);
    g_array_unref(show->chosen);
    ov_names_free(show->classes);
    g_free(show);
}

GArray *ov_layer_rows(const OvLayer *layer, const char *scene, float min_score, size_t most)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(size_t));
    size_t first, end;

    if (!ov_boxes_find_scene(&first, &end, layer->boxes, scene) || first == end)
        return rows;
    g_autofree int32_t *order = g_new(int32_t, end - first);

    ov_rank_scores(layer->boxes->score + first, end - first, order);
    for (size_t rank = 0; rank < MIN(end - first, most); rank++) {
        const size_t row = first + (size_t)order[rank];

        if (layer->boxes->score[row] >= min_score)
            g_array_append_val(rows, row);
    }
    return rows;
}

int ov_colour_frame(const OvScene *scene, float value)
{
    return value >= 0 && value < (float)scene->n_frames && ov_scene_has_color(scene, (size_t)value)
               ? (int)value
               : -1;
}

static GArray *named_frames(const OvShow *show, const OvScene *scene, GError **error)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(size_t));

    for (char *const *name = show->options->frame_names; *name; name++) {
        const int position = ov_scene_find_frame(scene, *name);

        if (position < 0 || !ov_scene_has_color(scene, (size_t)position)) {
            ov_fail(error, "%s: scene %s has no colour frame called '%s'", ov_scenes_path(show->scenes),
                    scene->name, *name);
            return NULL;
        }
        g_array_append_vals(frames, &(size_t){(size_t)position}, 1);
    }
    return g_steal_pointer(&frames);
}

/* Appends the frames that the first value of this column names, from the best box down. */
static void append_sources(GArray *frames, gboolean *taken, size_t most, const OvScene *scene,
                           const OvLayer *layer, const char *column, size_t width)
{
    const float *source = ov_boxes_column(layer->boxes, column, width);
    g_autoptr(GArray) rows = ov_layer_rows(layer, scene->name, layer->min_score, G_MAXSIZE);

    for (guint k = 0; source && k < rows->len && frames->len < most; k++) {
        const int frame = ov_colour_frame(scene, source[width * g_array_index(rows, size_t, k)]);

        if (frame >= 0 && !taken[frame]) {
            g_array_append_vals(frames, &(size_t){(size_t)frame}, 1);
            taken[frame] = TRUE;
        }
    }
}

GArray *ov_show_frames(const OvShow *show, const OvScene *scene, size_t most, gboolean sources_first,
                       GError **error)
{
    if (show->options->frame_names)
        return named_frames(show, scene, error);
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(size_t));
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(size_t));
    g_autofree gboolean *taken = g_new0(gboolean, scene->n_frames + 1);

    if (sources_first && show->objects)
        append_sources(frames, taken, most, scene, show->objects, OV_VIEW_FRAMES, OV_BEST_VIEWS);
    for (size_t i = sources_first ? show->n_layers : 0; i-- > 0;)
        append_sources(frames, taken, most, scene, &show->layers[i], "frame", 1);
    for (size_t frame = 0; frame < scene->n_frames; frame++)
        if (!taken[frame] && ov_scene_has_color(scene, frame))
            g_array_append_val(others, frame);
    append_spread(frames, others, most - frames->len);
    g_array_sort(frames, rising);
    return frames;
}

const OvFrameDetections *ov_detections_of_frame(const OvSceneDetections *detections, const OvFrame *frame)
{
    for (size_t i = 0; detections && i < detections->n_frames; i++)
        if (g_str_equal(detections->frames[i].frame, frame->name))
            return &detections->frames[i];
    return NULL;
}

/* Hues are a golden angle apart, so that neighbours in any list differ most. */
OvColour ov_class_colour(int class_id)
{
    const double hue = fmod(0.58 + GOLDEN_TURN * class_id, 1),
                 blueness = MAX(0, cos(2 * G_PI * (hue - 0.72)));
    /* Blues are paler, so that black text can be read on them. */
    const double darkest = (class_id % 2 ? 0.36 : 0.14) + 0.24 * blueness;
    OvColour colour = {{190, 196, 206}};

    for (int c = 0; c < 3 && class_id >= 0; c++) {
        const double level = fabs(6 * fmod(hue + (3 - c) / 3.0, 1) - 3) - 1;

        colour.rgb[c] = (uint8_t)(255 * (darkest + (1 - darkest) * CLAMP(level, 0, 1)));
    }
    return colour;
}

OvColour ov_layer_colour(const OvLayer *layer, size_t row)
{
    return layer->stage ? ov_class_colour(layer->classes[layer->boxes->label[row] + 1])
                        : (OvColour){{255, 255, 255}};
}

#include "stages/detect2d/embed.h"

#include "base/log.h"
#include "stages/detect2d/crop_encoder.h"
#include "stages/detect2d/sightings.h"
#include "stages/detect2d/walk.h"

#include <math.h>
#include <string.h>

/* A crop's side is this many times the geometric mean of that side of its box and the longer side, so a thin
 * thing is stretched less and keeps more of its surroundings. */
#define CROP_SCALE 1.3F
/* By default, where scores are the objectness of masks, a view that is worth less is left out. A first view
 * needs less, since it is what refutes a false name. */
#define LEAST_FIRST_WORTH 0.05F
#define LEAST_NEXT_WORTH 0.15F
/* A proposal's next view is worth this much of the one before. */
#define NEXT_VIEW_WORTH 0.5F

/* The default budget. A lone frame shows about as many objects as five frames of a scan add. */
enum { CROPS_A_FRAME = 6, FEWEST_CROPS_A_SCENE = 30 };

typedef struct {
    OvSighting sighting;
    int frame; /* -1 if there is no view, or it was not chosen */
} View;

typedef struct {
    OvBoxes *boxes;
    View (*views)[OV_BEST_VIEWS]; /* (boxes->n), best first */
    gboolean *projected;          /* (boxes->n): it came without views */
    OvCropEncoder *encoder;
    size_t width;
} Embedding;

/* ---- Finding views ---- */

static gboolean is_view_of(const OvScene *scene, int frame, const float box[4])
{
    if (frame >= (int)scene->n_frames || !ov_scene_has_color(scene, (size_t)frame))
        return FALSE;

    const OvCamera *camera = &scene->frames[frame].color;

    return MAX(box[0], 0) < MIN(box[2], (float)camera->width) &&
           MAX(box[1], 0) < MIN(box[3], (float)camera->height);
}

/* Takes the views that a row brings in its columns. */
static gboolean take_views(Embedding *embedding, size_t row, const OvScene *scene, GError **error)
{
    const float *frames = ov_boxes_column(embedding->boxes, OV_VIEW_FRAMES, OV_BEST_VIEWS);
    const float *boxes = ov_boxes_column(embedding->boxes, OV_VIEW_BOXES, (size_t)4 * OV_BEST_VIEWS);

    embedding->projected[row] = TRUE;
    for (size_t k = 0, at = row * OV_BEST_VIEWS; k < OV_BEST_VIEWS; k++, at++) {
        View *view = &embedding->views[row][k];

        *view = (View){{.row = row}, frames && boxes ? (int)CLAMP(frames[at], -1, 1e9F) : -1};
        if (view->frame < 0)
            continue;
        if (!is_view_of(scene, view->frame, boxes + 4 * at))
            return ov_fail(error,
                           "scene %s: a proposal's view lies in none of its %zu frames; make the "
                           "proposals from these scenes",
                           scene->name, scene->n_frames);
        memcpy(view->sighting.bounds, boxes + 4 * at, sizeof view->sighting.bounds);
        embedding->projected[row] = FALSE;
    }
    return TRUE;
}

static void *project(const OvScene *scene, size_t frame, void *context, GError **error)
{
    const Embedding *embedding = context;
    size_t first, end;

    ov_boxes_find_scene(&first, &end, embedding->boxes, scene->name);
    for (size_t row = first; row < end; row++)
        if (embedding->projected[row])
            return ov_sight_proposals(embedding->boxes, scene, frame, error);
    return g_array_new(FALSE, FALSE, sizeof(OvSighting));
}

/* The best views are those that a proposal's points fill most. */
static gboolean keep_best_views(const OvScene *scene, size_t frame, void *result, void *context,
                                GError **error)
{
    const Embedding *embedding = context;
    const GArray *sightings = result;

    (void)scene;
    (void)error;
    for (guint s = 0; s < sightings->len; s++) {
        View view = {g_array_index(sightings, OvSighting, s), (int)frame};
        const size_t row = view.sighting.row;

        for (int k = 0; embedding->projected[row] && k < OV_BEST_VIEWS; k++) {
            const View held = embedding->views[row][k];

            if (view.sighting.weight > held.sighting.weight) {
                embedding->views[row][k] = view;
                view = held;
            }
        }
    }
    return TRUE;
}

/* ---- Choosing among them ---- */

typedef struct {
    View *view;
    float worth;
    bool likely;
} Candidate;

static int by_worth(const void *a, const void *b)
{
    const Candidate *first = a, *second = b;

    return (first->worth < second->worth) - (first->worth > second->worth);
}

/* Keeps the `budget` views of a scene that are worth most: score * NEXT_VIEW_WORTH^k for a proposal's view k.
 * Past the first few, `likely_only` leaves out those that are worth little. */
static void choose_views(const Embedding *embedding, size_t scene, size_t budget, bool likely_only)
{
    const OvBoxes *boxes = embedding->boxes;
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));

    for (size_t row = boxes->offsets[scene]; row < boxes->offsets[scene + 1]; row++) {
        for (int k = 0; k < OV_BEST_VIEWS; k++) {
            const float worth = boxes->score[row] * powf(NEXT_VIEW_WORTH, (float)k);
            const Candidate candidate = {&embedding->views[row][k], worth,
                                         worth >= (k == 0 ? LEAST_FIRST_WORTH : LEAST_NEXT_WORTH)};

            if (candidate.view->frame >= 0)
                g_array_append_val(candidates, candidate);
        }
    }
    g_array_sort(candidates, by_worth); /* stable */
    for (size_t i = 0; i < candidates->len; i++) {
        const Candidate *candidate = &g_array_index(candidates, Candidate, i);

        if (i >= budget || (i >= FEWEST_CROPS_A_SCENE && likely_only && !candidate->likely))
            candidate->view->frame = -1;
    }
}

/* ---- Encoding them ---- */

typedef struct {
    GArray *rows;   /* size_t */
    float *vectors; /* (rows, width) */
} Crops;

static void crops_free(Crops *crops)
{
    g_array_unref(crops->rows);
    g_free(crops->vectors);
    g_free(crops);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Crops, crops_free)

static void add_rectangle(GArray *rectangles, const float bounds[4], const OvCamera *camera)
{
    const float size[2] = {(float)camera->width, (float)camera->height};
    const float longer = MAX(bounds[2] - bounds[0], bounds[3] - bounds[1]);
    float rectangle[4];

    for (int axis = 0; axis < 2; axis++) {
        const float side = bounds[2 + axis] - bounds[axis];
        const float margin = (CROP_SCALE * sqrtf(side * longer) - side) / 2;

        rectangle[axis] = MAX(floorf(bounds[axis] - margin), 0);
        rectangle[2 + axis] = MIN(ceilf(bounds[2 + axis] + margin), size[axis]);
    }
    g_array_append_vals(rectangles, rectangle, 4);
}

static void *encode_views(const OvScene *scene, size_t frame, void *context, GError **error)
{
    const Embedding *embedding = context;
    g_autoptr(GArray) rectangles = g_array_new(FALSE, FALSE, sizeof(float));
    g_autoptr(Crops) crops = g_new0(Crops, 1);
    size_t first, end;

    crops->rows = g_array_new(FALSE, FALSE, sizeof(size_t));
    ov_boxes_find_scene(&first, &end, embedding->boxes, scene->name);
    for (size_t row = first; row < end; row++) {
        for (const View *view = embedding->views[row]; view < embedding->views[row] + OV_BEST_VIEWS; view++) {
            if (view->frame != (int)frame)
                continue;
            add_rectangle(rectangles, view->sighting.bounds, &scene->frames[frame].color);
            g_array_append_val(crops->rows, row);
        }
    }
    if (crops->rows->len &&
        !(crops->vectors = ov_encode_crops(embedding->encoder, scene, frame, (float *)rectangles->data,
                                           (int)crops->rows->len, error)))
        return NULL;
    return g_steal_pointer(&crops);
}

static gboolean add_to_means(const OvScene *scene, size_t frame, void *result, void *context, GError **error)
{
    const Embedding *embedding = context;
    const Crops *crops = result;
    const size_t width = embedding->width;
    float *means = ov_boxes_column(embedding->boxes, OV_VECTOR, width);
    float *counts = ov_boxes_column(embedding->boxes, OV_CROPS, 1);

    (void)scene;
    (void)frame;
    (void)error;
    for (size_t c = 0; c < crops->rows->len; c++) {
        const size_t row = g_array_index(crops->rows, size_t, c);

        counts[row]++;
        for (size_t i = 0; i < width; i++)
            means[row * width + i] += (crops->vectors[c * width + i] - means[row * width + i]) / counts[row];
    }
    return TRUE;
}

static size_t budget_of(const OvScene *scene, int crops_a_frame)
{
    size_t frames = 0;

    for (size_t frame = 0; frame < scene->n_frames; frame++)
        frames += ov_scene_has_color(scene, frame) ? 1 : 0;
    return crops_a_frame == OV_UNSET ? MAX(frames * CROPS_A_FRAME, FEWEST_CROPS_A_SCENE)
                                     : frames * (size_t)crops_a_frame;
}

/* Fills `budgets` (the boxes' scenes) with the most crops of each. */
static gboolean prepare_scenes(size_t *budgets, Embedding *embedding, OvScenes *scenes, int crops_a_frame,
                               GError **error)
{
    const OvBoxes *boxes = embedding->boxes;

    for (size_t s = 0; s < boxes->scenes->n; s++) {
        const int index = ov_names_find(ov_scenes_names(scenes), boxes->scenes->name[s]);
        g_autoptr(OvScene) scene = ov_scenes_get(scenes, (size_t)index, error);

        if (!scene)
            return FALSE;
        budgets[s] = budget_of(scene, crops_a_frame);
        for (size_t row = boxes->offsets[s]; row < boxes->offsets[s + 1]; row++)
            if (!take_views(embedding, row, scene, error))
                return ov_fail_in(error, "%s", ov_scenes_path(scenes));
    }
    return TRUE;
}

static gboolean embed(Embedding *embedding, OvScenes *scenes, size_t frames, const OvDetect2dOptions *options,
                      GError **error)
{
    const OvFrameJob finding = {project, keep_best_views, (GDestroyNotify)g_array_unref,
                                .context = embedding};
    const OvFrameJob encoding = {encode_views, add_to_means, (GDestroyNotify)crops_free,
                                 .context = embedding};
    OvBoxes *boxes = embedding->boxes;
    g_autofree size_t *budgets = g_new0(size_t, boxes->scenes->n);
    const bool from_masks = ov_boxes_column(boxes, OV_VIEWS, 1) != NULL;

    if (!prepare_scenes(budgets, embedding, scenes, options->crops, error) ||
        !ov_walk_frames(&finding, scenes, options->shard, frames, error))
        return FALSE;
    for (size_t s = 0; s < boxes->scenes->n; s++)
        choose_views(embedding, s, budgets[s], from_masks && options->crops == OV_UNSET);
    ov_boxes_remove_column(boxes, OV_VECTOR);
    ov_boxes_remove_column(boxes, OV_CROPS);
    ov_boxes_add_column(boxes, OV_VECTOR, embedding->width, FALSE);
    memset(ov_boxes_add_column(boxes, OV_CROPS, 1, TRUE), 0, boxes->n * sizeof(float));
    return ov_walk_frames(&encoding, scenes, options->shard, frames, error);
}

gboolean ov_embed_proposals(const char *out, const char *scenes_path, const char *proposals_path,
                            const OvDetect2dOptions *options, GError **error)
{
    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_autoptr(OvBoxes) boxes = scenes ? ov_proposals_read(proposals_path, scenes, options, error) : NULL;
    g_autoptr(OvCheckpoint) checkpoint = NULL;
    g_autoptr(OvCropEncoder) encoder = NULL;
    size_t frames;

    if (!boxes || !ov_count_frames(&frames, scenes, options->shard, options->partial, error) ||
        !(checkpoint = ov_checkpoint_open_siglip(options->siglip, error)) ||
        !(encoder = ov_crop_encoder_new(checkpoint, options, error)))
        return FALSE;

    g_autofree View *views = g_new0(View, boxes->n * OV_BEST_VIEWS);
    g_autofree gboolean *projected = g_new0(gboolean, boxes->n);
    Embedding embedding = {boxes, (void *)views, projected, encoder, (size_t)checkpoint->joint_width};

    g_free(boxes->encoder);
    boxes->encoder = g_strdup(checkpoint->identity);
    if (!embed(&embedding, scenes, frames, options, error) || !ov_boxes_write(boxes, out, error))
        return FALSE;
    ov_crop_encoder_report(encoder);
    return TRUE;
}

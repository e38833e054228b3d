#include "stages/cat/box_cat.h"

#include "geom/nms.h"
#include "geom/outline.h"
#include "store/boxes_place.h"

#include <string.h>

/* A run of one scene's rows in one input. */
typedef struct {
    int scene;
    const OvBoxes *boxes;
    size_t first, end;
} Piece;

static int by_scene(const void *a, const void *b)
{
    return ((const Piece *)a)->scene - ((const Piece *)b)->scene;
}

static OvBoxes *join(const GPtrArray *files)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_autoptr(OvNames) scenes = ov_names_new();
    OvBoxes *joined = ov_boxes_new(NULL, NULL);

    for (guint i = 0; i < files->len; i++) {
        const OvBoxes *boxes = files->pdata[i];

        if (!*joined->protocol.dataset && (boxes->scenes->n || i + 1 == files->len))
            joined->protocol = boxes->protocol;
        ov_boxes_add_constants(joined, boxes->constants);
        if (!joined->encoder)
            joined->encoder = g_strdup(boxes->encoder);
        for (size_t c = 0; c < boxes->classes->n; c++)
            ov_names_add(joined->classes, boxes->classes->name[c]);
        for (size_t s = 0; s < boxes->scenes->n; s++) {
            Piece piece = {ov_names_add(scenes, boxes->scenes->name[s]), boxes, boxes->offsets[s],
                           boxes->offsets[s + 1]};

            g_array_append_val(pieces, piece);
        }
    }
    g_array_sort(pieces, by_scene); /* stable */
    for (guint i = 0; i < pieces->len; i++) {
        const Piece *piece = &g_array_index(pieces, Piece, i);

        if ((size_t)piece->scene == joined->scenes->n)
            ov_boxes_add_scene(joined, scenes->name[piece->scene]);
        for (size_t row = piece->first; row < piece->end; row++)
            ov_boxes_add_row(joined, piece->boxes, row);
    }
    return joined;
}

static OvBoxes *read_all(char *const *inputs, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)ov_boxes_free);
    const OvBoxes *known = NULL;
    const char *known_path = NULL;

    for (; *inputs; inputs++) {
        OvBoxes *boxes = ov_boxes_read(*inputs, error);

        if (!boxes)
            return NULL;
        g_ptr_array_add(files, boxes);
        if (known && boxes->n &&
            !ov_protocol_check(&known->protocol, known_path, &boxes->protocol, *inputs, error))
            return NULL;
        if (!known && boxes->n && *boxes->protocol.coordinates) {
            known = boxes;
            known_path = *inputs;
        }
    }
    return files->len == 1 ? g_ptr_array_steal_index(files, 0) : join(files);
}

static gboolean scene_is_wanted(const char *name, const OvBoxCat *options, const OvScenes *scenes)
{
    return ov_name_matches(name, options->scene_patterns) &&
           (!scenes || ov_names_find(ov_scenes_names(scenes), name) >= 0);
}

static void filter_scene(OvBoxes *kept, const OvBoxes *boxes, size_t s, const OvVocab *wanted,
                         const OvBoxCat *options)
{
    size_t first = boxes->offsets[s], n = boxes->offsets[s + 1] - first, taken = 0;
    g_autofree int32_t *order = g_new(int32_t, n);
    g_autofree OvBox *local =
        n && options->nms_iou < 1 ? ov_boxes_local(boxes, first, first + n, &boxes->box[first]) : NULL;

    if (local)
        n = ov_nms(local, boxes->score + first, boxes->label + first, n, options->nms_iou, order);
    else if (options->top)
        ov_rank_scores(boxes->score + first, n, order);
    else
        for (size_t i = 0; i < n; i++)
            order[i] = (int32_t)i;
    ov_boxes_add_scene(kept, boxes->scenes->name[s]);
    for (size_t i = 0; i < n && (!options->top || taken < (size_t)options->top); i++) {
        size_t row = first + (size_t)order[i];
        int32_t label = boxes->label[row];

        if (boxes->score[row] >= (float)options->min_score &&
            (!wanted || (label >= 0 && ov_vocab_find(wanted, boxes->classes->name[label]) >= 0))) {
            ov_boxes_add_row(kept, boxes, row);
            taken++;
        }
    }
}

static OvBoxes *filter(const OvBoxes *boxes, const OvBoxCat *options, const OvScenes *scenes, GError **error)
{
    g_autoptr(OvVocab) wanted = NULL;

    if (options->classes && !(wanted = ov_vocab_from_names((const char *const *)options->classes, error)))
        return NULL;

    OvBoxes *kept = ov_boxes_new_like(boxes);

    for (size_t s = 0; s < boxes->scenes->n; s++)
        if (scene_is_wanted(boxes->scenes->name[s], options, scenes))
            filter_scene(kept, boxes, s, wanted, options);
    return kept;
}

static gboolean is_in_view(const OvBox *box, const OvRigid *cam_from_world, const OvCamera *camera)
{
    float bounds[4];

    return ov_box_image_bounds(bounds, box, cam_from_world, camera);
}

/* In a camera's frame, each frame of a room becomes a scene "ROOM/FRAME" with the boxes in its view. Their
 * points are left out, as they would be repeated for every frame. */
static void move_scene(OvBoxes *moved, const OvBoxes *boxes, size_t s, const OvScene *scene,
                       OvBoxFrame target, gboolean single_frame)
{
    if (target == OV_FRAME_SOURCE) {
        ov_boxes_add_scene(moved, scene->name);
        for (size_t row = boxes->offsets[s]; row < boxes->offsets[s + 1]; row++)
            ov_boxes_add_moved(moved, boxes, row, &scene->world_from_source, true);
        return;
    }
    for (const OvFrame *frame = scene->frames; frame < scene->frames + scene->n_frames; frame++) {
        g_autofree char *name =
            single_frame ? g_strdup(scene->name) : g_strconcat(scene->name, "/", frame->name, NULL);
        OvRigid cam_from_world = ov_rigid_inverse(&frame->world_from_cam);

        if (ov_names_find(moved->scenes, name) >= 0)
            continue;
        ov_boxes_add_scene(moved, name);
        for (size_t row = boxes->offsets[s]; row < boxes->offsets[s + 1]; row++)
            if (single_frame || is_in_view(&boxes->box[row], &cam_from_world, &frame->depth))
                ov_boxes_add_moved(moved, boxes, row, &frame->world_from_cam, single_frame);
    }
}

static OvBoxes *move(const OvBoxes *boxes, OvScenes *scenes, OvBoxFrame target, GError **error)
{
    g_autoptr(OvBoxes) moved = ov_boxes_new_like(boxes);
    gboolean single_frame = g_str_equal(ov_scenes_protocol(scenes)->unit, "frame");

    g_strlcpy(moved->protocol.coordinates, target == OV_FRAME_SOURCE ? "source" : "camera", OV_PROTOCOL_WORD);
    ov_boxes_add_column(moved, OV_ROTATION, 4, FALSE);
    for (size_t s = 0; s < boxes->scenes->n; s++) {
        size_t index = (size_t)ov_names_find(ov_scenes_names(scenes), boxes->scenes->name[s]);
        g_autoptr(OvScene) scene = ov_scenes_get(scenes, index, error);

        if (!scene)
            return NULL;
        if (target == OV_FRAME_SOURCE && !ov_rigid_is_valid(&scene->world_from_source)) {
            ov_fail(error, "%s: /world_from_source: scene %s: expected a rigid transform",
                    ov_scenes_path(scenes), scene->name);
            return NULL;
        }
        move_scene(moved, boxes, s, scene, target, single_frame);
    }
    return g_steal_pointer(&moved);
}

static OvBoxes *pick(const OvBoxes *boxes, const OvBoxCat *options, GError **error)
{
    g_autoptr(OvVocab) vocab = ov_vocab_read(options->vocab, error);

    return vocab ? (options->truth ? ov_vocab_pick_truth : ov_vocab_pick_found)(vocab, boxes, options->pick)
                 : NULL;
}

/* Puts `next`, which may be NULL, in the place of *boxes. */
static gboolean replace(OvBoxes **boxes, OvBoxes *next)
{
    ov_boxes_free(*boxes);
    *boxes = next;
    return next != NULL;
}

OvBoxes *ov_box_cat(char *const *inputs, const OvBoxCat *options, GError **error)
{
    g_autoptr(OvBoxes) boxes = read_all(inputs, error);
    g_autoptr(OvScenes) scenes = NULL;

    if (!boxes || (options->scenes && (!(scenes = ov_scenes_open(options->scenes, error)) ||
                                       !ov_boxes_place(boxes, *inputs, scenes, options->from_source, error))))
        return NULL;

    size_t n_scenes = boxes->scenes->n;

    if ((options->vocab && !replace(&boxes, pick(boxes, options, error))) ||
        !replace(&boxes, filter(boxes, options, scenes, error)))
        return NULL;
    if (n_scenes && !boxes->scenes->n) {
        ov_fail(error, "%s: none of its %zu scenes is %s%s", *inputs, n_scenes,
                options->scene_patterns ? "named by --scene" : "in ",
                options->scene_patterns ? "" : options->scenes);
        return NULL;
    }
    return options->frame == OV_FRAME_WORLD ? g_steal_pointer(&boxes)
                                            : move(boxes, scenes, options->frame, error);
}

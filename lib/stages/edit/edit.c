#include "stages/edit/edit.h"

#include "base/log.h"
#include "base/parallel.h"
#include "geom/iou.h"
#include "store/edits.h"
#include "store/vocab.h"

#include <string.h>

enum { SCENE_POINTS = 400000, OBJECT_POINTS = 1024 };

typedef struct {
    OvScenes *scenes;
    const OvBoxes *boxes;
    const OvEdits *edits;
    OvBoxes *corrected;
    GHashTable *spellings; /* from ov_name_key() to the class's name */
    size_t applied, total;
} Job;

/* What a scene's edits need; all NULL for a scene without any. */
typedef struct {
    const OvSceneEdits *edits;
    OvPoints *points;
    OvEditMatch *match;
} Found;

static void found_free(void *data)
{
    Found *found = data;

    g_clear_pointer(&found->points, ov_points_free);
    g_clear_pointer(&found->match, ov_edit_match_free);
    g_free(found);
}

static void *match_scene(size_t item, void *context, GError **error)
{
    const Job *job = context;
    const char *name = job->boxes->scenes->name[item];
    const int position = ov_names_find(ov_scenes_names(job->scenes), name);
    OvSceneEdits *edits = ov_edits_of_scene(job->edits, name);

    if (!edits || position < 0)
        return g_new0(Found, 1);
    g_autoptr(OvScene) scene = ov_scenes_get(job->scenes, (size_t)position, error);
    OvPoints *points = scene ? ov_scene_points(scene, SCENE_POINTS, FALSE, error) : NULL;

    if (!points)
        return NULL;
    ov_edits_align(edits, scene);
    return g_memdup2(&(Found){edits, points, ov_edits_match(edits, job->boxes, name, points)}, sizeof(Found));
}

/* "Office_Chair" is the class "office chair", if the file has that. */
static int32_t label_of(const Job *job, const char *name)
{
    char *key = ov_name_key(name);
    const char *known = g_hash_table_lookup(job->spellings, key);

    name = known ? known : name;
    g_hash_table_insert(job->spellings, key, (char *)name);
    return ov_names_add(job->corrected->classes, name);
}

/* An object keeps its points, and a merged one gets its parts'. Any other box takes the scene's. */
static void give_points(const Job *job, size_t row, const OvEdit *edit, const Found *found)
{
    const OvEditMatch *match = found->match;
    const gboolean keeps = edit->kind == OV_EDIT_MERGE || ov_box_iou(&edit->box, &edit->new_box) == 1;
    g_autoptr(GArray) xyz = g_array_new(FALSE, FALSE, sizeof(float[3]));

    for (size_t part = match->first; keeps && part < match->end; part++) {
        size_t count = 0;
        const float *own = ov_boxes_points(&count, job->boxes, part);

        if (match->taker[part - match->first] == (int32_t)edit->leader)
            g_array_append_vals(xyz, own, (guint)count);
    }
    if (xyz->len == 0 && found->points->n > 0) {
        g_autofree float *inside = g_new(float, 3 * found->points->n);
        const size_t count =
            ov_box_select_points(inside, &edit->new_box, *found->points->xyz, found->points->n, 0);
        const size_t kept = MIN(count, OBJECT_POINTS);

        for (size_t i = 0; i < kept; i++)
            g_array_append_vals(xyz, inside + 3 * (i * count / kept), 1);
    }
    ov_boxes_set_points(job->corrected, row, (const float *)(void *)xyz->data, xyz->len);
}

/* The object has the id, the views and the other columns of the best row that it replaces. */
static void add_object(const Job *job, const OvEdit *edit, const Found *found, gssize replaced,
                       float *next_id)
{
    OvBoxes *corrected = job->corrected;
    const int32_t label = label_of(job, edit->new_name);
    const size_t row = replaced < 0 ? ov_boxes_add(corrected, edit->new_box, label, 1)
                                    : ov_boxes_add_row(corrected, job->boxes, (size_t)replaced);

    corrected->box[row] = edit->new_box;
    corrected->label[row] = label;
    corrected->score[row] = 1;
    *ov_boxes_cells(corrected, row, OV_CONFIRMED, 1, TRUE) = 1;
    if (ov_boxes_column(job->boxes, OV_CLASS_SCORES, job->boxes->classes->n))
        ov_boxes_cells(corrected, row, OV_CLASS_SCORES, corrected->classes->n, FALSE)[label] = 1;
    if (!ov_boxes_are_objects(job->boxes))
        return;
    if (replaced < 0)
        *ov_boxes_cells(corrected, row, OV_OBJECT_ID, 1, TRUE) = (*next_id)++;
    give_points(job, row, edit, found);
}

static void tell(const Job *job, const char *scene, const OvEdit *edit, const char *what)
{
    /* Many objects have no pseudo-label, so there it is no surprise. */
    (ov_boxes_are_objects(job->boxes) ? ov_warn : ov_note)(
        "%s: line %zu: %s '%s' at (%.2f, %.2f, %.2f) in %s: %s", job->edits->path, edit->line,
        ov_edit_words[edit->kind], edit->name, edit->box.x, edit->box.y, edit->box.z, scene, what);
}

static void tell_fit(const Job *job, const char *scene, const OvEdit *edit, OvEditFit fit, gssize replaced)
{
    if (fit == OV_EDIT_NO_POINTS)
        tell(job, scene, edit, "nothing was scanned there, so it is not applied");
    else if (fit == OV_EDIT_NO_OBJECT && edit->kind == OV_EDIT_DELETE)
        tell(job, scene, edit, "no such object is found now, so nothing is deleted");
    else if (fit == OV_EDIT_NO_OBJECT)
        tell(job, scene, edit, "no such object is found now, so it is added");
    else if (edit->kind == OV_EDIT_ADD && replaced >= 0 && ov_boxes_are_objects(job->boxes))
        tell(job, scene, edit, "it replaces an object that is found there");
}

static void add_objects(Job *job, const char *scene, const Found *found)
{
    const OvEditMatch *match = found->match;
    const GArray *edits = found->edits->edits;
    const float *ids = ov_boxes_column(job->boxes, OV_OBJECT_ID, 1);
    g_autofree gssize *replaced = g_new(gssize, edits->len + 1);
    float next_id = 0;

    memset(replaced, -1, edits->len * sizeof *replaced);
    for (size_t row = match->first; row < match->end; row++) {
        const int32_t taker = match->taker[row - match->first];

        if (taker >= 0 &&
            (replaced[taker] < 0 || job->boxes->score[row] > job->boxes->score[replaced[taker]]))
            replaced[taker] = (gssize)row;
        next_id = ids ? MAX(next_id, ids[row] + 1) : 0;
    }
    for (guint i = 0; i < edits->len; i++) {
        const OvEdit *edit = &g_array_index(edits, OvEdit, i);

        if (edit->leader != i)
            continue;
        tell_fit(job, scene, edit, match->fit[i], replaced[i]);
        job->applied += match->fit[i] == OV_EDIT_FITS;
        if (edit->kind != OV_EDIT_DELETE && match->fit[i] != OV_EDIT_NO_POINTS)
            add_object(job, edit, found, replaced[i], &next_id);
    }
}

/* Confirmed objects score 1, so they go first. */
static gboolean add_scene(size_t item, void *result, void *context, G_GNUC_UNUSED GError **error)
{
    Job *job = context;
    const Found *found = result;
    const OvBoxes *boxes = job->boxes;

    ov_boxes_add_scene(job->corrected, boxes->scenes->name[item]);
    if (found->match)
        add_objects(job, boxes->scenes->name[item], found);
    for (size_t row = boxes->offsets[item]; row < boxes->offsets[item + 1]; row++) {
        if (found->match && found->match->taker[row - boxes->offsets[item]] >= 0)
            continue;
        float *confirmed = ov_boxes_cells(job->corrected, ov_boxes_add_row(job->corrected, boxes, row),
                                          OV_CONFIRMED, 1, TRUE);

        *confirmed = MAX(*confirmed, 0);
    }
    return TRUE;
}

/* Counts the corrections, and makes all their classes before any row has a score for each. */
static void prepare(Job *job)
{
    const OvNames *scenes = job->edits->scenes, *classes = job->boxes->classes;

    for (size_t c = classes->n; c-- > 0;)
        g_hash_table_insert(job->spellings, ov_name_key(classes->name[c]), classes->name[c]);
    for (size_t s = 0; s < scenes->n; s++) {
        const GArray *edits = ov_edits_of_scene(job->edits, scenes->name[s])->edits;
        const gboolean present = ov_names_find(job->boxes->scenes, scenes->name[s]) >= 0 &&
                                 ov_names_find(ov_scenes_names(job->scenes), scenes->name[s]) >= 0;

        for (guint i = 0; i < edits->len; i++) {
            const OvEdit *edit = &g_array_index(edits, OvEdit, i);

            job->total += edit->leader == i;
            if (!present && edit->leader == i)
                tell(job, scenes->name[s], edit, "there is no such scene, so it is not applied");
            else if (edit->kind != OV_EDIT_DELETE)
                label_of(job, edit->new_name);
        }
    }
    if (ov_boxes_column(job->boxes, OV_CLASS_SCORES, classes->n))
        ov_boxes_add_column(job->corrected, OV_CLASS_SCORES, job->corrected->classes->n, FALSE);
    ov_boxes_add_column(job->corrected, OV_CONFIRMED, 1, TRUE);
}

OvBoxes *ov_box_edit(const char *scenes_path, const char *boxes_path, const char *edits_path, GError **error)
{
    g_autoptr(OvScenes) scenes = ov_scenes_open(scenes_path, error);
    g_autoptr(OvBoxes) boxes = scenes ? ov_boxes_read(boxes_path, error) : NULL;
    g_autoptr(OvEdits) edits = boxes ? ov_edits_read(edits_path, error) : NULL;

    if (!edits ||
        !ov_protocol_check(ov_scenes_protocol(scenes), scenes_path, &boxes->protocol, boxes_path, error) ||
        !ov_check_scenes_shared(boxes->scenes, boxes_path, ov_scenes_names(scenes), scenes_path, error) ||
        !ov_check_scenes_shared(edits->scenes, edits_path, ov_scenes_names(scenes), scenes_path, error))
        return NULL;
    g_autoptr(OvBoxes) corrected = ov_boxes_new_like(boxes);
    g_autoptr(GHashTable) spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Job job = {
        .scenes = scenes, .boxes = boxes, .edits = edits, .corrected = corrected, .spellings = spellings};

    prepare(&job);
    if (!ov_parallel(&(OvJob){"scenes", match_scene, add_scene, found_free, &job}, 0, boxes->scenes->n,
                     error))
        return NULL;
    ov_note("%zu of %zu corrections fit %s", job.applied, job.total, boxes_path);
    return g_steal_pointer(&corrected);
}

#include "stages/export/objects.h"

#include "base/log.h"
#include "store/boxes_place.h"

/* Joined files may repeat an id; the later objects then get new ones, after the scene's highest. Returns how
 * many did. */
static size_t settle_ids(OvBoxes *objects, size_t scene)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    int highest = -1;
    size_t repeats = 0;

    for (size_t row = objects->offsets[scene]; row < objects->offsets[scene + 1]; row++)
        highest = MAX(highest, ov_boxes_id(objects, scene, row));
    for (size_t row = objects->offsets[scene]; row < objects->offsets[scene + 1]; row++) {
        const int id = ov_boxes_id(objects, scene, row);
        const gboolean is_new = g_hash_table_add(taken, GINT_TO_POINTER(id));

        *ov_boxes_cells(objects, row, OV_ID, 1, TRUE) = (float)(is_new ? id : ++highest);
        repeats += !is_new;
    }
    return repeats;
}

/* COCO has no annotation without a category. */
static OvBoxes *keep(const OvBoxes *objects, const OvExportOptions *options)
{
    OvBoxes *kept = ov_boxes_new_like(objects);

    for (size_t s = 0; s < objects->scenes->n; s++) {
        ov_boxes_add_scene(kept, objects->scenes->name[s]);
        for (size_t row = objects->offsets[s]; row < objects->offsets[s + 1]; row++)
            if (options->min_score == 0 || objects->score[row] >= (float)options->min_score)
                ov_boxes_add_row(kept, objects, row);
    }
    for (size_t row = 0; options->format == OV_EXPORT_COCO && row < kept->n; row++)
        if (kept->label[row] < 0)
            kept->label[row] = ov_names_add(kept->classes, OV_UNNAMED);
    return kept;
}

OvBoxes *ov_export_read_objects(const OvExportOptions *options, OvScenes *scenes, const OvVocab *vocab,
                                GError **error)
{
    const char *path = options->objects;
    g_autoptr(OvBoxes) objects = ov_boxes_read(path, error);
    size_t repeats = 0;

    if (!objects || !ov_boxes_place(objects, path, scenes, FALSE, error) ||
        !ov_check_scenes_shared(objects->scenes, path, ov_scenes_names(scenes), ov_scenes_path(scenes),
                                error))
        return NULL;
    for (size_t s = 0; s < objects->scenes->n; s++)
        repeats += settle_ids(objects, s);
    if (repeats > 0)
        ov_note("%s: %zu objects repeat an id in their scene, and get new ones", path, repeats);

    g_autoptr(OvBoxes) picked = vocab ? ov_vocab_pick_found(vocab, objects, OV_PICK_ALL) : NULL;

    return keep(picked ? picked : objects, options);
}

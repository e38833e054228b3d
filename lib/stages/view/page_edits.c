/* Earlier corrections, in the form that the page's corrections.js keeps them in. */
#include "stages/view/page.h"

static const char *const fit_words[] = {
    [OV_EDIT_FITS] = "fits", [OV_EDIT_NO_OBJECT] = "no object", [OV_EDIT_NO_POINTS] = "no points"};

/* As text, since map coordinates need more digits than the page's numbers have. */
static json_t *origin_json(const OvRigid *source_from_world)
{
    json_t *list = json_array();
    float xyzw[4];

    ov_rigid_quaternion(xyzw, source_from_world);
    for (int k = 0; k < 3; k++)
        json_array_append_new(list, json_sprintf("%.6f", source_from_world->m[k][3]));
    for (int k = 0; k < 4; k++)
        json_array_append_new(list, json_sprintf("%.7f", xyzw[k]));
    return list;
}

/* A correction for each leader. `match` is NULL for a scene that is not in the page. */
static json_t *corrections_json(const GArray *edits, const OvEditMatch *match)
{
    g_autofree json_t **of_edit = g_new(json_t *, edits->len + 1);
    json_t *list = json_array();

    for (guint i = 0; i < edits->len; i++) {
        const OvEdit *edit = &g_array_index(edits, OvEdit, i);

        if (edit->leader == i) {
            of_edit[i] = json_pack("{s:s, s:o, s:b, s:s, s:s, s:[], s:[]}", "name", edit->new_name, "box",
                                   ov_box_json(&edit->new_box), "deleted", edit->kind == OV_EDIT_DELETE,
                                   "note", edit->note, "fit", fit_words[match ? match->fit[i] : OV_EDIT_FITS],
                                   "found", "takes");
            json_array_append_new(list, of_edit[i]);
        }
        if (edit->kind != OV_EDIT_ADD)
            json_array_append_new(json_object_get(of_edit[edit->leader], "found"),
                                  json_pack("{s:s, s:o, s:s}", "name", edit->name, "box",
                                            ov_box_json(&edit->box), "note", edit->note));
    }
    for (size_t i = 0; match && i < match->end - match->first; i++)
        if (match->taker[i] >= 0)
            json_array_append_new(json_object_get(of_edit[match->taker[i]], "takes"),
                                  json_integer((json_int_t)i));
    return list;
}

static json_t *scene_json(const char *name, const OvSceneEdits *edits, const OvEditMatch *match)
{
    return json_pack("{s:s, s:o?, s:o}", "name", name, "origin",
                     edits->has_origin ? origin_json(&edits->source_from_world) : NULL, "corrections",
                     edits->edits ? corrections_json(edits->edits, match) : json_array());
}

json_t *ov_scene_edits_json(const OvShow *show, const OvScene *scene, const OvPoints *points)
{
    OvSceneEdits none = {0}, *edits = ov_edits_of_scene(show->edits, scene->name);

    ov_edits_align(edits ? edits : &none, scene);
    g_autoptr(OvEditMatch) match =
        edits ? ov_edits_match(edits, show->objects->boxes, scene->name, points) : NULL;

    return scene_json(scene->name, edits ? edits : &none, match);
}

json_t *ov_all_edits_json(const OvShow *show, const GPtrArray *chosen)
{
    if (!show->objects)
        return json_pack("{s:[]}", "scenes");
    const OvBoxes *objects = show->objects->boxes;
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)objects->box,
                                                          objects->n * sizeof *objects->box);
    g_autofree char *file = g_filename_display_basename(show->edits ? show->edits->path : "edits.csv");
    g_autoptr(OvNames) shown = ov_names_new();
    json_t *scenes = json_array();

    for (guint i = 0; i < chosen->len; i++) {
        ov_names_add(shown, json_string_value(json_object_get(chosen->pdata[i], "name")));
        json_array_append(scenes, chosen->pdata[i]);
    }
    for (size_t s = 0; show->edits && s < show->edits->scenes->n; s++) {
        const char *name = show->edits->scenes->name[s];

        if (ov_names_find(shown, name) < 0)
            json_array_append_new(scenes, scene_json(name, ov_edits_of_scene(show->edits, name), NULL));
    }
    /* A page of corrected objects without their corrections would save a file that lacks those. */
    return json_pack("{s:s, s:s, s:b, s:o}", "file", file, "digest", digest, "locked",
                     !show->edits && ov_boxes_column(objects, OV_CONFIRMED, 1), "scenes", scenes);
}

#include "stages/cat/scene_cat.h"

#include "base/csv.h"
#include "store/scenes.h"

static gboolean copy_scene(OvScenesWriter *writer, const OvScene *scene, gboolean no_color, GError **error)
{
    g_autoptr(OvPoints) points = ov_scene_stored_points(scene, TRUE, error);

    for (size_t f = 0; points && f < scene->n_frames; f++) {
        g_autoptr(GBytes) depth = ov_scene_depth_bytes(scene, f, error);
        g_autoptr(GBytes) color = NULL;

        if (!depth || (!no_color && !(color = ov_scene_color_bytes(scene, f, error))))
            return FALSE;
        ov_scenes_add_frame(writer, &scene->frames[f], color, depth);
    }
    return points && ov_scenes_add_scene(writer, scene->name, &scene->world_from_source, points, error);
}

/* Copies the wanted scenes, or without a writer lists them, and counts them. */
static gboolean take_scenes(size_t *taken, OvScenesWriter *writer, OvScenes *scenes,
                            const OvSceneCat *options, GError **error)
{
    const OvNames *names = ov_scenes_names(scenes);

    for (size_t s = 0; s < names->n; s++) {
        if (!ov_name_matches(names->name[s], options->scene_patterns))
            continue;

        g_autoptr(OvScene) scene = ov_scenes_get(scenes, s, error);

        if (!scene || (writer && !copy_scene(writer, scene, options->no_color, error)))
            return FALSE;
        if (!writer) {
            fputs(*taken ? "" : "scene,frames,stored_points\n", stdout);
            ov_csv_put_text(stdout, scene->name);
            printf(",%zu,%zu\n", scene->n_frames, scene->n_stored_points);
        }
        ++*taken;
    }
    return TRUE;
}

gboolean ov_scene_cat(const char *output, char *const *inputs, const OvSceneCat *options, GError **error)
{
    g_autoptr(OvScenesWriter) writer = NULL;
    OvProtocol protocol = {0};
    size_t taken = 0;

    for (size_t i = 0; inputs[i]; i++) {
        g_autoptr(OvScenes) scenes = ov_scenes_open(inputs[i], error);

        if (!scenes || !ov_protocol_check(&protocol, inputs[0], ov_scenes_protocol(scenes), inputs[i], error))
            return FALSE;
        protocol = *ov_scenes_protocol(scenes);
        if ((output && !writer && !(writer = ov_scenes_create(output, &protocol, error))) ||
            !take_scenes(&taken, writer, scenes, options, error))
            return FALSE;
    }
    if (!taken)
        return ov_fail(error, "%s: expected a scene%s, found none", inputs[0],
                       options->scene_patterns ? " that --scene names" : "");
    return !writer || ov_scenes_commit(writer, error);
}

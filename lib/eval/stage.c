#include "eval/stage.h"

#include "formats/files.h"

static void stage_free(void *data)
{
    OvStage *stage = data;

    g_clear_pointer(&stage->mistakes, ov_mistakes_free);
    g_clear_pointer(&stage->matching, ov_matching_free);
    g_clear_pointer(&stage->boxes, ov_boxes_free);
    g_free(stage->name);
    g_free(stage->path);
    g_free(stage);
}

static char *stem_of(const char *path)
{
    g_autofree char *stem = ov_path_stem(path);

    return g_filename_display_name(stem);
}

static char *name_among(char *const *paths, size_t index)
{
    g_autofree char *stem = stem_of(paths[index]);

    for (size_t i = 0; paths[i]; i++) {
        g_autofree char *other = stem_of(paths[i]);

        if (i != index && g_str_equal(stem, other))
            return g_filename_display_name(paths[index]);
    }
    return g_steal_pointer(&stem);
}

GPtrArray *ov_stages_read(char *const *paths, GError **error)
{
    g_autoptr(GPtrArray) stages = g_ptr_array_new_with_free_func(stage_free);

    for (size_t i = 0; paths[i]; i++) {
        OvStage *stage = g_new0(OvStage, 1);

        g_ptr_array_add(stages, stage);
        stage->path = g_strdup(paths[i]);
        stage->name = name_among(paths, i);
        stage->boxes = ov_upright_boxes_read(paths[i], error);
        if (!stage->boxes)
            return NULL;
    }
    return g_steal_pointer(&stages);
}

gboolean ov_stage_evaluate(OvStage *stage, const OvTruth *truth, OvScenes *scenes, OvDetections *detections,
                           GError **error)
{
    stage->truth = *truth;
    stage->truth.options.agnostic |= ov_boxes_lack_classes(stage->boxes);
    stage->matching = ov_match_truth(&stage->truth, stage->boxes, stage->path, error);
    if (!stage->matching)
        return FALSE;
    stage->mistakes = ov_mistakes_new(stage->matching);
    return !scenes || !detections || ov_mistakes_trace_to_2d(stage->mistakes, scenes, detections, error);
}

gboolean ov_check_same_scenes(const OvScenes *scenes, const char *path, const OvProtocol *protocol,
                              const OvNames *names, GError **error)
{
    const OvNames *known = ov_scenes_names(scenes);

    return ov_protocol_check(ov_scenes_protocol(scenes), ov_scenes_path(scenes), protocol, path, error) &&
           (known->n == 0 || ov_check_scenes_shared(names, path, known, ov_scenes_path(scenes), error));
}

OvDetections *ov_detections_open_for(const char *path, const OvScenes *scenes, GError **error)
{
    g_autoptr(OvDetections) detections = ov_detections_open(path, error);

    if (!detections || !ov_check_same_scenes(scenes, path, &ov_detections_info(detections)->protocol,
                                             ov_detections_scenes(detections), error))
        return NULL;
    return g_steal_pointer(&detections);
}

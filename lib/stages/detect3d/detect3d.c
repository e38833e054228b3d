#include "stages/detect3d/detect3d.h"

void ov_detect3d_options_clear(OvDetect3dOptions *options)
{
    ov_device_options_clear(&options->detect.device);
    g_free(options->classes);
    g_free(options->detect.siglip);
    g_free(options->fold);
    g_free(options->up);
}

gboolean ov_detect3d_files(const char *out, const char *model_path, const char *scenes_path,
                           const OvDetect3dOptions *options, GError **error)
{
    OvDetectOptions detect = options->detect;
    g_autoptr(OvScenes) scenes = NULL;
    g_autoptr(OvClasses) classes = NULL;

    if (!ov_option_part(&detect.fold, "--fold", options->fold, error) ||
        !(scenes = ov_scenes_open(scenes_path, error)) ||
        (options->classes && !(classes = ov_classes_read(options->classes, error))))
        return FALSE;
    detect.classes = classes;
    detect.classes_path = options->classes;

    g_autoptr(OvBoxes) boxes = ov_detect_boxes(model_path, scenes, &detect, error);

    return boxes && ov_boxes_write(boxes, out, error);
}

#include "stages/import/captures/keyed.h"

#include "base/input.h"
#include "formats/files.h"

#include <string.h>

const char *const ov_confidence_settings[] = {"min_confidence", NULL};

static const char *const COLOR[] = {".jpg", ".jpeg", ".png", NULL};
static const char *const DEPTH[] = {".png", ".pgm", ".exr", ".npy", NULL};
static const char *const CONFIDENCE[] = {".png", NULL};

const char *const *ov_depth_endings(const char *folder)
{
    enum { MAX_MB = 256 };
    static const char *const KINDS[][3] = {{".png", ".pgm"}, {".exr"}, {".npy"}};
    const char *const *found = DEPTH;

    for (size_t k = 0; folder && k < G_N_ELEMENTS(KINDS); k++) {
        g_auto(GStrv) names = ov_list_folder(folder, KINDS[k], NULL);
        g_autofree char *path = names && names[0] ? g_build_filename(folder, names[0], NULL) : NULL;
        g_autoptr(GBytes) bytes = path && k == 0 ? ov_input_bytes(path, MAX_MB, NULL) : NULL;
        OvImageInfo info;

        found = path ? KINDS[k] : found;
        if (path && !(bytes && ov_image_info(&info, bytes, NULL) && (info.bits != 16 || info.channels != 1)))
            break;
    }
    return found;
}

gboolean ov_always_posed(const OvCaptureFiles *capture G_GNUC_UNUSED)
{
    return TRUE;
}

static const char *after_folders(const char *prefix)
{
    return strrchr(prefix, '/') ? strrchr(prefix, '/') + 1 : prefix;
}

/* An object of each key's file, as a path below `folder`, in order. A NULL prefix has no files. */
static json_t *list_keyed(const char *folder, const char *prefix, const char *const *endings, GError **error)
{
    if (!prefix)
        return json_object();

    const char *start = after_folders(prefix);
    g_autofree char *subfolder = g_strdup_printf("%s/%.*s", folder, (int)(start - prefix), prefix);
    g_auto(GStrv) names = ov_list_folder(subfolder, endings, error);
    json_t *listed = names ? json_object() : NULL;

    for (GStrv name = names; names && *name; name++) {
        if (!g_str_has_prefix(*name, start) || !g_ascii_isdigit((*name)[strlen(start)]))
            continue;

        g_autofree char *key = ov_path_stem(*name + strlen(start));
        g_autofree char *below = g_strconcat(prefix, *name + strlen(start), NULL);

        if (!json_object_get(listed, key))
            json_object_set_new_nocheck(listed, key, json_string_nocheck(below));
    }
    return listed;
}

gboolean ov_keyed_exists(const char *folder, const char *prefix, const char *const *endings)
{
    g_autoptr(json_t) listed = list_keyed(folder, prefix, endings, NULL);

    return json_object_size(listed) > 0;
}

enum { COLORS, DEPTHS, CONFIDENCES, CAMERAS, N_KINDS };

/* An array of a listing for each kind. */
static json_t *list_kinds(const char *folder, const OvKeyedFiles *files, GError **error)
{
    const char *const prefixes[N_KINDS] = {files->color, files->depth, files->confidence, files->camera};
    const char *const *endings[N_KINDS] = {COLOR, DEPTH, CONFIDENCE,
                                           (const char *[]){files->camera_ending, NULL}};
    g_autoptr(json_t) kinds = json_array();

    for (int k = 0; k < N_KINDS; k++)
        if (json_array_append_new(kinds, list_keyed(folder, prefixes[k], endings[k], error)) != 0)
            return NULL;
    return g_steal_pointer(&kinds);
}

static const char *file_of(const json_t *kinds, size_t kind, const char *key)
{
    return json_string_value(json_object_get(json_array_get(kinds, kind), key));
}

gboolean ov_min_confidence(int *least, const OvCaptureFiles *capture, int high, GError **error)
{
    static const char *const LEVELS[] = {"low", "medium", "high"};
    const json_t *given = json_object_get(capture->settings->own, ov_confidence_settings[0]);
    const char *word = given ? json_string_value(given) : "medium";

    for (int level = 0; word && level < (int)G_N_ELEMENTS(LEVELS); level++) {
        *least = level * high / 2;
        if (g_ascii_strcasecmp(word, LEVELS[level]) == 0)
            return TRUE;
    }
    return ov_fail(error, "%s: expected its min_confidence to be low, medium or high", capture->path);
}

gboolean ov_keyed_add_shots(OvScan *scan, const OvCaptureFiles *capture, const OvKeyedFiles *files,
                            GError **error)
{
    g_autoptr(json_t) kinds = list_kinds(capture->path, files, error);
    const char *key;
    json_t *file;
    int least = 0;

    if (!kinds || !ov_min_confidence(&least, capture, files->high_confidence, error))
        return FALSE;
    json_object_foreach (json_array_get(kinds, DEPTHS), key, file) {
        const char *name = ov_scan_text(scan, "%s%s", after_folders(files->color), key);
        const char *confidence = least ? file_of(kinds, CONFIDENCES, key) : NULL;

        if (files->camera && !file_of(kinds, CAMERAS, key)) {
            ov_scan_skip(scan, "frames without a camera file", name);
            continue;
        }

        OvShot *shot =
            ov_capture_add_shot(scan, capture->path, file_of(kinds, COLORS, key), json_string_value(file));

        shot->frame.name = name;
        shot->confidence_at.file = confidence ? ov_scan_text(scan, "%s/%s", capture->path, confidence) : NULL;
        shot->min_confidence = least;
    }
    json_object_foreach (json_array_get(kinds, COLORS), key, file) {
        if (!file_of(kinds, DEPTHS, key))
            ov_scan_skip(scan, "frames without a depth image", json_string_value(file));
    }
    if (!json_object_size(json_array_get(kinds, DEPTHS)))
        return ov_fail(error, "%s: expected depth images named like %s0.png or .exr, found none",
                       capture->path, files->depth);
    return scan->shots->len ||
           ov_fail(error, "%s: none of its depth images has a file %s*%s of the same number", capture->path,
                   files->camera, files->camera_ending);
}

const char *ov_keyed_key(const OvKeyedFiles *files, const OvShot *shot)
{
    return shot->frame.name + strlen(after_folders(files->color));
}

char *ov_keyed_camera_path(const OvCaptureFiles *capture, const OvKeyedFiles *files, const OvShot *shot)
{
    return g_strconcat(capture->path, "/", files->camera, ov_keyed_key(files, shot), files->camera_ending,
                       NULL);
}

gboolean ov_keyed_inputs(OvInputs *inputs, const OvCaptureFiles *capture, const OvKeyedFiles *files,
                         GError **error)
{
    g_autoptr(json_t) kinds = list_kinds(capture->path, files, error);
    const char *key;
    json_t *file;

    for (size_t k = 0; k < json_array_size(kinds); k++) {
        json_object_foreach (json_array_get(kinds, k), key, file) {
            ov_inputs_take(inputs, g_build_filename(capture->path, json_string_value(file), NULL));
        }
    }
    return kinds != NULL;
}

gboolean ov_members_numbers(double *values, const json_t *object, const char *const *keys, GError **error)
{
    for (size_t k = 0; keys[k]; k++)
        if (!ov_tree_number(&values[k], json_object_get(object, keys[k])))
            return ov_fail(error, "expected a number named %s", keys[k]);
    return TRUE;
}

#include "store/detections.h"

#include <string.h>

struct OvDetections {
    OvH5 *file;
    OvDetectionsInfo info;
    OvNames *scenes;
    size_t *frame_offsets; /* (scenes + 1) */
    size_t *offsets;       /* (frames + 1) */
    gboolean has_masks;
};

OvDetections *ov_detections_open(const char *path, GError **error)
{
    static const char *const by_row[] = {"label",   "score",      "class_scores",     "vector",
                                         "quality", "objectness", "distractor_score", "mask_size",
                                         NULL};
    g_autoptr(OvDetections) detections = g_new0(OvDetections, 1);
    OvH5 *file = detections->file = ov_h5_open(path, OV_DETECTIONS_KIND, OV_DETECTIONS_VERSION, error);
    OvDetectionsInfo *info = &detections->info;
    size_t rows;

    if (!file || !(detections->scenes = ov_h5_read_names(file, "scenes", error)) ||
        !(info->classes = ov_h5_read_names(file, "classes", error)) ||
        !(detections->frame_offsets =
              ov_h5_read_offsets(file, "frame_offsets", detections->scenes->n, "frames", error)))
        return NULL;

    size_t n_frames = detections->frame_offsets[detections->scenes->n];

    if (!(detections->offsets = ov_h5_read_offsets(file, "offsets", n_frames, "box", error)) ||
        !ov_h5_check_rows(file, by_row, detections->offsets[n_frames], error) ||
        !ov_h5_check_rows(file, (const char *[]){"mask_offsets", NULL}, detections->offsets[n_frames] + 1,
                          error) ||
        (ov_h5_has(file, "vector") && !ov_h5_shape(&rows, &info->vector_width, NULL, file, "vector", error)))
        return NULL;
    info->protocol = ov_protocol_read(file);
    info->detector = ov_h5_get_text(file, "detector");
    if (!info->detector)
        info->detector = g_strdup("imported");
    info->class_scores = ov_h5_has(file, "class_scores");
    info->quality = ov_h5_has(file, "quality");
    info->objectness = ov_h5_has(file, "objectness");
    info->distractor_score = ov_h5_has(file, "distractor_score");
    detections->has_masks = ov_h5_has(file, "mask_rle");
    return g_steal_pointer(&detections);
}

void ov_detections_free(OvDetections *detections)
{
    if (!detections)
        return;
    ov_h5_free(detections->file);
    ov_names_free(detections->scenes);
    ov_names_free((OvNames *)detections->info.classes);
    g_free((char *)detections->info.detector);
    g_free(detections->frame_offsets);
    g_free(detections->offsets);
    g_free(detections);
}

const OvDetectionsInfo *ov_detections_info(const OvDetections *detections)
{
    return &detections->info;
}

const OvNames *ov_detections_scenes(const OvDetections *detections)
{
    return detections->scenes;
}

void ov_scene_detections_free(OvSceneDetections *scene)
{
    if (!scene)
        return;
    g_ptr_array_unref(scene->storage);
    g_free(scene);
}

/* Hands `memory`, which may be NULL, to the scene. */
static void *keep(OvSceneDetections *scene, void *memory)
{
    g_ptr_array_add(scene->storage, memory);
    return memory;
}

static gboolean read_masks(OvDetection *rows, OvSceneDetections *scene, OvH5 *file, size_t first, size_t n,
                           GError **error)
{
    g_autofree size_t *offsets = ov_h5_read_slice(file, "mask_offsets", OV_H5_I64, first, n + 1, 0, error);
    g_autofree int32_t *size =
        offsets ? ov_h5_read_slice(file, "mask_size", OV_H5_I32, first, n, 2, error) : NULL;
    size_t length = size ? offsets[n] - offsets[0] : 0;
    const char *rle =
        size ? keep(scene, ov_h5_read_slice(file, "mask_rle", OV_H5_U8, offsets[0], length, 0, error)) : NULL;
    uint32_t *runs = rle ? keep(scene, g_new(uint32_t, length + 1)) : NULL;

    for (size_t i = 0; runs && i < n; i++) {
        size_t at = offsets[i] - offsets[0];
        OvMask *mask = &rows[i].mask;

        if (offsets[i] > offsets[i + 1] || offsets[i + 1] > offsets[n])
            return ov_fail(error, "%s: /mask_offsets: expected offsets that rise", ov_h5_path(file));
        *mask = (OvMask){size[2 * i], size[2 * i + 1], .rle = rle + at, offsets[i + 1] - offsets[i]};
        if (!ov_mask_decode(mask, runs + at, NULL) || !ov_mask_is_valid(mask))
            return ov_fail(error, "%s: /mask_rle: row %zu: expected runs that fill the mask's size",
                           ov_h5_path(file), first + i);
    }
    return runs != NULL;
}

/* Zeros if the file has no such column. */
static float *read_optional(OvH5 *file, const char *name, size_t first, size_t n, GError **error)
{
    return ov_h5_has(file, name) ? ov_h5_read_slice(file, name, OV_H5_F32, first, n, 0, error)
                                 : g_new0(float, n + 1);
}

static OvDetection *read_rows(OvSceneDetections *scene, const OvDetections *detections, size_t first,
                              size_t n, GError **error)
{
    OvH5 *file = detections->file;
    const OvDetectionsInfo *info = &detections->info;
    const size_t n_classes = info->classes->n;
    g_autofree float *box = NULL;
    g_autofree float *score = NULL;
    g_autofree int32_t *label = NULL;
    g_autofree float *quality = NULL, *objectness = NULL, *distractor = NULL;
    const float *scores = NULL, *vectors = NULL;

    if (!(box = ov_h5_read_slice(file, "box", OV_H5_F32, first, n, 4, error)) ||
        !(label = ov_h5_read_slice(file, "label", OV_H5_I32, first, n, 0, error)) ||
        !(score = ov_h5_read_slice(file, "score", OV_H5_F32, first, n, 0, error)) ||
        !(quality = read_optional(file, "quality", first, n, error)) ||
        !(objectness = read_optional(file, "objectness", first, n, error)) ||
        !(distractor = read_optional(file, "distractor_score", first, n, error)) ||
        (info->class_scores && !(scores = keep(scene, ov_h5_read_slice(file, "class_scores", OV_H5_F32, first,
                                                                       n, n_classes, error)))) ||
        (info->vector_width && !(vectors = keep(scene, ov_h5_read_slice(file, "vector", OV_H5_F32, first, n,
                                                                        info->vector_width, error)))))
        return NULL;

    OvDetection *rows = keep(scene, g_new0(OvDetection, n + 1));

    for (size_t i = 0; i < n; i++) {
        const float *corners = box + 4 * i;

        if (label[i] < 0 || label[i] >= (int)n_classes || corners[2] < corners[0] ||
            corners[3] < corners[1]) {
            ov_fail(error, "%s: row %zu: expected one of the %zu classes and a box x0, y0, x1, y1",
                    ov_h5_path(file), first + i, n_classes);
            return NULL;
        }
        rows[i] = (OvDetection){.label = label[i],
                                .score = score[i],
                                .class_scores = scores ? scores + i * n_classes : NULL,
                                .vector = vectors ? vectors + i * info->vector_width : NULL,
                                .quality = quality[i],
                                .objectness = objectness[i],
                                .distractor_score = distractor[i]};
        memcpy(rows[i].box, corners, sizeof rows[i].box);
    }
    return !detections->has_masks || read_masks(rows, scene, file, first, n, error) ? rows : NULL;
}

/* The position in the file of the scene's first frame. *count gets how many it has. */
static size_t find_frames(size_t *count, const OvDetections *detections, const char *scene)
{
    const int s = ov_names_find(detections->scenes, scene);

    *count = s < 0 ? 0 : detections->frame_offsets[s + 1] - detections->frame_offsets[s];
    return s < 0 ? 0 : detections->frame_offsets[s];
}

static OvSceneDetections *read_frames(OvDetections *detections, size_t first_frame, size_t n, GError **error)
{
    g_autoptr(OvSceneDetections) scene = g_new0(OvSceneDetections, 1);

    scene->storage = g_ptr_array_new_with_free_func(g_free);
    if (n == 0)
        return g_steal_pointer(&scene);

    const size_t *offsets = detections->offsets + first_frame;
    OvDetection *rows = read_rows(scene, detections, offsets[0], offsets[n] - offsets[0], error);
    g_autofree char **names =
        rows ? ov_h5_read_string_slice(detections->file, "frames", first_frame, n, error) : NULL;

    if (!names)
        return NULL;
    scene->n_frames = n;
    scene->frames = keep(scene, g_new(OvFrameDetections, n));
    for (size_t f = 0; f < n; f++)
        scene->frames[f] = (OvFrameDetections){keep(scene, names[f]), offsets[f + 1] - offsets[f],
                                               rows + (offsets[f] - offsets[0])};
    return g_steal_pointer(&scene);
}

OvSceneDetections *ov_detections_get(OvDetections *detections, const char *scene, GError **error)
{
    size_t count;
    const size_t first = find_frames(&count, detections, scene);

    return read_frames(detections, first, count, error);
}

GStrv ov_detections_frame_names(OvDetections *detections, const char *scene, GError **error)
{
    size_t count;
    const size_t first = find_frames(&count, detections, scene);

    return ov_h5_read_string_slice(detections->file, "frames", first, count, error);
}

OvSceneDetections *ov_detections_get_frame(OvDetections *detections, const char *scene, size_t frame,
                                           GError **error)
{
    size_t count;
    const size_t first = find_frames(&count, detections, scene);

    g_assert(frame < count);
    return read_frames(detections, first + frame, 1, error);
}

/* People's own captures as a source: one, or any number in the folders below. */
#include "formats/cloud.h"
#include "formats/files.h"
#include "stages/import/captures/capture.h"
#include "stages/import/source.h"

enum { MAX_NESTING = 4 };

static const OvCaptureLayout *const LAYOUTS[] = {
    &ov_layout_arkit,    &ov_layout_tum,     &ov_layout_scanner_app, &ov_layout_polycam,
    &ov_layout_record3d, &ov_layout_rtabmap, &ov_layout_replica,     &ov_layout_nerfstudio,
    &ov_layout_scannet,  &ov_layout_plain,   &ov_layout_numbered,    &ov_layout_bag};

/* What a scan is: a capture, or one of its loose frames. */
typedef struct {
    OvCapture *capture;
    size_t frame;
} Origin;

typedef struct {
    GPtrArray *captures;
    GArray *origins; /* of Origin, by scan */
    gboolean beside_sunrgbd;
} Captures;

static void free_captures(void *state)
{
    Captures *captures = state;

    g_ptr_array_unref(captures->captures);
    g_array_unref(captures->origins);
    g_free(captures);
}

static Origin origin_of(const OvSource *source, size_t index)
{
    return g_array_index(((const Captures *)source->state)->origins, Origin, index);
}

/* The capture that the chosen scan is a loose frame of, if it is the first such; otherwise NULL. */
static OvCapture *opens_loose_frames(const OvSource *source, size_t chosen)
{
    OvCapture *capture = origin_of(source, source->chosen[chosen]).capture;
    gboolean first = chosen == 0 || origin_of(source, source->chosen[chosen - 1]).capture != capture;

    return first && capture->loose_frames ? capture : NULL;
}

static gboolean prepare(OvSource *source, GError **error)
{
    for (size_t i = 0; i < source->n_chosen; i++) {
        OvCapture *capture = opens_loose_frames(source, i);

        if (capture && !ov_capture_prepare_frames(capture, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_scan(OvScan *scan, const OvSource *source, size_t index, GError **error)
{
    Origin origin = origin_of(source, index);
    const OvScan *loose = origin.capture->loose_frames;

    if (!loose)
        return ov_capture_read(scan, origin.capture, error);
    if (origin.frame == 0)
        g_array_append_vals(scan->skips, loose->skips->data, loose->skips->len);
    if (*origin.capture->below && ov_is_file(origin.capture->path, OV_BOXES_FILE))
        scan->boxes_file = ov_scan_text(scan, "%s/" OV_BOXES_FILE, origin.capture->path);
    return ov_capture_read_frame(scan, origin.capture, origin.frame, error);
}

static gboolean add_inputs(OvInputs *files, const OvCapture *capture, GError **error)
{
    ov_inputs_take(files, g_strdup(capture->settings_path));
    ov_inputs_take(files, g_strdup(capture->intrinsics_path));
    ov_inputs_take(files, g_strdup(capture->distortion_path));
    ov_inputs_take(files, g_build_filename(capture->path, capture->layout ? OV_BOXES_FILE : NULL, NULL));
    return !capture->layout || capture->layout->inputs(files, &capture->files, error);
}

static gboolean list_shared_inputs(OvInputs *files, const OvSource *source, GError **error)
{
    for (size_t i = 0; i < source->n_chosen; i++) {
        const OvCapture *capture = opens_loose_frames(source, i);

        if (capture && !add_inputs(files, capture, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean list_inputs(OvInputs *files, const OvSource *source, size_t index, GError **error)
{
    const OvCapture *capture = origin_of(source, index).capture;

    return capture->loose_frames || add_inputs(files, capture, error);
}

static const OvDatasetLayout LAYOUT = {NULL,        prepare,       read_scan, list_shared_inputs,
                                       list_inputs, free_captures, TRUE};

static gboolean add_scan(OvSource *source, const char *name, Origin origin, GError **error)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);

    if (ov_names_find(source->scans, valid) >= 0)
        return ov_fail(error, "%s: two scans would be named %s", origin.capture->path, valid);
    ov_names_add(source->scans, valid);
    g_array_append_val(((Captures *)source->state)->origins, origin);
    return TRUE;
}

/* A capture is named by its path below the root, or else by the root's own name. */
static gboolean add_capture(OvSource *source, const OvCaptureLayout *layout, const char *below,
                            GError **error)
{
    OvCapture *capture = ov_capture_open(layout, source->root, below, source->options.capture, error);
    g_autofree char *absolute = g_canonicalize_filename(source->root, NULL);
    g_autofree char *name = *below ? g_strdup(below) : g_path_get_basename(absolute);

    if (!capture)
        return FALSE;
    g_ptr_array_add(((Captures *)source->state)->captures, capture);
    if (!g_file_test(capture->path, G_FILE_TEST_IS_DIR) && g_strrstr(name, "."))
        *g_strrstr(name, ".") = '\0';
    if (!capture->loose_frames)
        return add_scan(source, name, (Origin){capture, 0}, error);
    for (size_t i = 0; i < capture->loose_frames->shots->len; i++) {
        g_autofree char *frame =
            g_strjoin("/", name, ov_scan_shot(capture->loose_frames, i)->frame.name, NULL);

        if (!add_scan(source, frame, (Origin){capture, i}, error))
            return FALSE;
    }
    return TRUE;
}

static const OvCaptureLayout *layout_of_file(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(LAYOUTS); i++)
        if (LAYOUTS[i]->matches_files && LAYOUTS[i]->matches(path))
            return LAYOUTS[i];
    return NULL;
}

static gboolean find_folders(OvSource *source, const char *below, int nesting, GError **error)
{
    g_autofree char *folder = g_build_filename(source->root, below, NULL);

    if (nesting && ov_is_file(folder, "scenes.h5")) /* a run's results, with any frames that it exported */
        return TRUE;
    if (ov_is_sunrgbd_frame(folder)) {
        ((Captures *)source->state)->beside_sunrgbd = TRUE;
        return TRUE;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(LAYOUTS); i++)
        if (LAYOUTS[i]->matches(folder))
            return add_capture(source, LAYOUTS[i], below, error);

    g_auto(GStrv) names = ov_list_folder(folder, NULL, error);

    for (size_t i = 0; names && names[i] && nesting < MAX_NESTING; i++) {
        g_autofree char *next = g_build_filename(below, names[i], NULL);
        g_autofree char *path = g_build_filename(folder, names[i], NULL);
        const gboolean is_folder = ov_is_folder(folder, names[i]);
        const OvCaptureLayout *layout = is_folder ? NULL : layout_of_file(path);

        if (is_folder ? !find_folders(source, next, nesting + 1, error)
                      : layout && !add_capture(source, layout, next, error))
            return FALSE;
    }
    return names != NULL;
}

/* Of files that differ only in their endings, the first of ov_cloud_endings counts. NPY files hold all kinds
 * of things, so they count only where there is no other cloud. */
static gboolean find_clouds(OvSource *source, GError **error)
{
    g_autoptr(OvNames) stems = ov_names_new();

    for (const char *const *ending = ov_cloud_endings; *ending; ending++) {
        g_auto(GStrv) names = ov_list_folder(source->root, (const char *const[]){*ending, NULL}, error);
        const size_t n_before = stems->n;

        if (!names)
            return FALSE;
        for (size_t i = 0; names[i] && !(n_before && g_str_equal(*ending, ".npy")); i++) {
            g_autofree char *stem = ov_path_stem(names[i]);

            if ((size_t)ov_names_add(stems, stem) >= n_before && !add_capture(source, NULL, names[i], error))
                return FALSE;
        }
    }
    return TRUE;
}

/* Whether capture.yaml makes the root a plain folder. Its faults are reported where it is used. */
static gboolean names_depth_folder(const OvSource *source)
{
    g_autofree char *path = source->options.capture
                                ? g_strdup(source->options.capture)
                                : ov_find_path_in_any_case(source->root, ov_settings_files);
    g_auto(OvCaptureSettings) settings = {0};

    return ov_capture_settings_read(&settings, path, NULL, NULL) && settings.depth_folder;
}

/* Point clouds count only where there are no frames, since captures often come with their mesh. */
static gboolean find_all(OvSource *source, GError **error)
{
    if (!g_file_test(source->root, G_FILE_TEST_IS_DIR))
        return add_capture(source, layout_of_file(source->root), "", error);
    if (!find_folders(source, "", 0, error))
        return FALSE;
    if (((Captures *)source->state)->beside_sunrgbd)
        return !source->scans->n ||
               ov_fail(error, "%s: holds both SUN RGB-D frames and other captures (%s); import them apart",
                       source->root, source->scans->name[0]);
    if (!source->scans->n && names_depth_folder(source))
        return add_capture(source, &ov_layout_plain, "", error);
    return source->scans->n || find_clouds(source, error);
}

gboolean ov_captures_find(OvSource *source, GError **error)
{
    Captures *captures = g_new(Captures, 1);
    gboolean all_loose = TRUE;

    *captures = (Captures){g_ptr_array_new_with_free_func((GDestroyNotify)ov_capture_free),
                           g_array_new(FALSE, FALSE, sizeof(Origin)), FALSE};
    source->state = captures;

    gboolean listed = find_all(source, error);

    if (!listed || !source->scans->n) {
        g_clear_pointer(&source->state, free_captures);
        return listed;
    }
    for (guint i = 0; i < captures->captures->len; i++)
        all_loose &= ((OvCapture *)captures->captures->pdata[i])->loose_frames != NULL;
    source->layout = &LAYOUT;
    g_strlcpy(source->protocol.dataset, "custom", OV_PROTOCOL_WORD);
    if (all_loose)
        g_strlcpy(source->protocol.unit, "frame", OV_PROTOCOL_WORD);
    return TRUE;
}

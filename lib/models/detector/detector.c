#include "models/detector/detector.h"

#include "base/tool.h"
#include "models/detector/class_head.h"

static const OvPreset *const PRESETS[] = {&ov_preset_sparse, &ov_preset_uni3detr};

const OvClassLevel ov_any_object = {.n = 1, .names = (char *[]){"object", NULL}, .vectors = (float[]){1}};

/* The fields of OvNetSettings, under their names in a model file. The prototypes are stored whole instead. */
typedef struct {
    const char *name;
    size_t offset;
    size_t doubles; /* 0 for an int */
} Setting;

enum { SETTING_VALUES_MAX = 3 };

static const Setting SETTINGS[] = {
    {"voxel", offsetof(OvNetSettings, voxel), 1},
    {"width", offsetof(OvNetSettings, width), 0},
    {"depth", offsetof(OvNetSettings, depth), 0},
    {"queries", offsetof(OvNetSettings, queries), 0},
    {"range", offsetof(OvNetSettings, range), 3},
    {"axis_aligned", offsetof(OvNetSettings, axis_aligned), 0},
    {"colour", offsetof(OvNetSettings, colour), 0},
    {"moments", offsetof(OvNetSettings, moments), 0},
    {"bare_cosine", offsetof(OvNetSettings, bare_cosine), 0},
};

/* Returns how many values the setting has. */
static size_t get_setting(double values[SETTING_VALUES_MAX], const OvNetSettings *settings,
                          const Setting *setting)
{
    if (setting->doubles)
        memcpy(values, G_STRUCT_MEMBER_P(settings, setting->offset), setting->doubles * sizeof *values);
    else
        values[0] = G_STRUCT_MEMBER(int, settings, setting->offset);
    return MAX(setting->doubles, 1);
}

char *ov_net_settings_describe(const OvNetSettings *settings)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++) {
        double values[SETTING_VALUES_MAX];
        const size_t count = get_setting(values, settings, &SETTINGS[i]);

        g_string_append_printf(text, "%s%s", i ? ", " : "", SETTINGS[i].name);
        for (size_t k = 0; k < count; k++)
            g_string_append_printf(text, " %.9g", values[k]);
    }
    return g_string_free(text, FALSE);
}

const OvPreset *ov_preset_find(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(PRESETS) + 1] = {0};
    int index;

    for (size_t i = 0; i < G_N_ELEMENTS(PRESETS); i++)
        names[i] = PRESETS[i]->name;
    return ov_option_choice(&index, "--preset", name, names, error) ? PRESETS[index] : NULL;
}

OvDetector *ov_detector_new(const OvPreset *preset, const OvNetSettings *settings, OvClassHead *names,
                            OvDevice *device, gboolean trainable)
{
    OvDetector *detector = g_new(OvDetector, 1);

    *detector =
        (OvDetector){.preset = preset, .settings = *settings, .params = ov_params_new(), .names = names};
    detector->net = preset->net_new(&detector->settings, detector->params, names);
    ov_params_place(detector->params, device, trainable);
    return detector;
}

void ov_detector_free(OvDetector *detector)
{
    if (!detector)
        return;
    detector->preset->net_free(detector->net);
    ov_class_head_free(detector->names);
    ov_params_free(detector->params);
    g_free(detector);
}

void ov_detector_write_settings(const OvDetector *detector, OvH5 *file)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++) {
        double values[SETTING_VALUES_MAX];
        const size_t count = get_setting(values, &detector->settings, &SETTINGS[i]);

        ov_model_write_setting(file, SETTINGS[i].name, values, count);
    }
}

static void write_prototypes(OvH5 *file, const OvPrototypes *prototypes)
{
    const OvRegions *vectors = prototypes->vectors;
    const size_t width = (size_t)vectors->width + OV_THING_TAIL;
    g_autofree float *rows = g_new(float, (size_t)vectors->n *width);

    for (int k = 0; k < vectors->n; k++)
        ov_thing_to_row(rows + (size_t)k * width, vectors, k);
    ov_model_write_prototypes(file, rows, (size_t)vectors->n, width, prototypes->siglip);
}

gboolean ov_detector_read_prototypes(OvPrototypes **result, OvH5 *model, const OvModelHeader *header,
                                     GError **error)
{
    g_autoptr(OvPrototypes) prototypes = g_new0(OvPrototypes, 1);
    g_autofree float *rows = NULL;
    size_t count, width;

    if (!ov_model_read_prototypes(&rows, &count, &width, &prototypes->siglip, model, error))
        return FALSE;
    if (count == 0)
        return TRUE;

    gboolean valid =
        prototypes->siglip ? width > OV_THING_TAIL : width == (size_t)header->text_width + OV_THING_TAIL;

    prototypes->vectors = valid ? ov_regions_new((int)count, (int)width - OV_THING_TAIL) : NULL;
    for (size_t k = 0; valid && k < count; k++)
        valid = ov_thing_from_row(prototypes->vectors, (int)k, rows + k * width);
    if (!valid)
        return ov_fail(error, "%s: /prototypes: expected unit vectors, each with a shift and a scale",
                       ov_h5_path(model));
    *result = g_steal_pointer(&prototypes);
    return TRUE;
}

gboolean ov_detector_write(const OvDetector *detector, OvParamBuffer buffer, const OvClasses *classes,
                           const OvPrototypes *prototypes, OvH5 *file, GError **error)
{
    const OvModelHeader header = {.preset = (char *)detector->preset->name,
                                  .encoder = classes ? classes->encoder : NULL,
                                  .text_width = classes ? classes->width : 1,
                                  .classes = classes ? classes->levels[OV_LEVEL_CLASS] : ov_any_object};
    g_autofree float *flat = g_new(float, ov_params_size(detector->params));

    if (!ov_params_read(detector->params, buffer, flat, error))
        return FALSE;
    ov_model_write_header(file, &header);
    ov_detector_write_settings(detector, file);
    if (prototypes)
        write_prototypes(file, prototypes);
    for (int i = 0; i < ov_params_count(detector->params); i++) {
        const OvParam *param = ov_params_at(detector->params, i);

        ov_model_write_weights(file, param->name, flat + param->offset, (size_t)param->rows,
                               (size_t)param->cols);
    }
    return TRUE;
}

const OvPreset *ov_detector_read_settings(OvNetSettings *settings, OvH5 *model, const OvModelHeader *header,
                                          GError **error)
{
    g_autoptr(GError) cause = NULL;
    const OvPreset *preset = ov_preset_find(header->preset, &cause);

    *settings = (OvNetSettings){0};
    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++) {
        const Setting *setting = &SETTINGS[i];
        double values[SETTING_VALUES_MAX] = {0};

        if (!ov_model_read_setting(values, MAX(setting->doubles, 1), model, setting->name, error))
            return NULL;
        if (setting->doubles)
            memcpy(G_STRUCT_MEMBER_P(settings, setting->offset), values, setting->doubles * sizeof *values);
        else
            G_STRUCT_MEMBER(int, settings, setting->offset) = (int)CLAMP(values[0], G_MININT, G_MAXINT);
    }
    if (preset && preset->complete(settings, &cause))
        return preset;
    /* The fault is the file's, not the command line's. */
    ov_fail(error, "%s: trained with %s", ov_h5_path(model), cause->message);
    return NULL;
}

gboolean ov_detector_read_weights(OvDetector *detector, OvH5 *model, int *skipped, GError **error)
{
    g_autofree float *flat = g_new(float, ov_params_size(detector->params));

    if (!ov_params_read(detector->params, OV_VALUES, flat, error))
        return FALSE;
    for (int i = 0; i < ov_params_count(detector->params); i++) {
        const OvParam *param = ov_params_at(detector->params, i);
        const size_t rows = (size_t)param->rows, cols = (size_t)param->cols;

        if (skipped && !ov_model_has_weights(model, param->name, rows, cols))
            ++*skipped;
        else if (!ov_model_read_weights(flat + param->offset, rows, cols, model, param->name, error))
            return FALSE;
    }
    ov_params_write(detector->params, OV_VALUES, flat);
    return TRUE;
}

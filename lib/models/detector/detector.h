/* A detector: a preset's network with its settings, its names and its weights on a device. */
#pragma once

#include "models/detector/things.h"
#include "nn/params.h"
#include "store/model.h"

typedef struct {
    const OvPreset *preset;
    OvNetSettings settings;
    OvParams *params;
    OvClassHead *names;
    void *net;
} OvDetector;

/* NULL, with a usage error, if there is none of this name. */
OV_CHECKED const OvPreset *ov_preset_find(const char *name, GError **error);

/* Takes over `names`, from ov_class_head_names(). The settings are complete; the weights start as zeros. */
OvDetector *ov_detector_new(const OvPreset *preset, const OvNetSettings *settings, OvClassHead *names,
                            OvDevice *device, gboolean trainable);
void ov_detector_free(OvDetector *detector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvDetector, ov_detector_free)

/* Writes a model's entries: the weights in `buffer`, with the bottom level of `classes`, which is NULL for a
 * class-agnostic model, and the prototypes of its zero-shot head, or NULL. */
OV_CHECKED gboolean ov_detector_write(const OvDetector *detector, OvParamBuffer buffer,
                                      const OvClasses *classes, const OvPrototypes *prototypes, OvH5 *file,
                                      GError **error);

void ov_detector_write_settings(const OvDetector *detector, OvH5 *file);

/* The preset and settings of an open model file. */
OV_CHECKED const OvPreset *ov_detector_read_settings(OvNetSettings *settings, OvH5 *model,
                                                     const OvModelHeader *header, GError **error);

/* Sets *prototypes, if the model has a zero-shot head. */
OV_CHECKED gboolean ov_detector_read_prototypes(OvPrototypes **prototypes, OvH5 *model,
                                                const OvModelHeader *header, GError **error);

/* Sets the weights from the file. With `skipped`, those that it lacks in their shape are counted there and
 * keep their values; without, they are an error. */
OV_CHECKED gboolean ov_detector_read_weights(OvDetector *detector, OvH5 *model, int *skipped, GError **error);

/* The settings as text, to compare two of them. */
char *ov_net_settings_describe(const OvNetSettings *settings);

/* The one name of a class-agnostic detector, whose vector is 1 wide. */
extern const OvClassLevel ov_any_object;

/* From a vocabulary to a classes file: complete it, then embed its three levels. */
#pragma once

#include "base/error.h"

typedef struct {
    char *encoder; /* a model's name or folder, or OV_ENCODER_NONE; NULL is the default model */
    char *template;
    char *device;
    char *url, *model; /* of a language model; both or neither */
    gboolean regenerate;
    int timeout_s;
    char *save; /* optional: where the completed vocabulary goes */
} OvHierarchyOptions;

OV_CHECKED gboolean ov_hierarchy_build(const char *out, const char *vocab_path,
                                       const OvHierarchyOptions *options, GError **error);

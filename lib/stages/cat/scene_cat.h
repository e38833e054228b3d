/* Copying scenes between files, and listing them. */
#pragma once

#include "base/error.h"

typedef struct {
    GStrv scene_patterns; /* NULL keeps all */
    gboolean no_color;
} OvSceneCat;

/* `inputs` is NULL-terminated. With no `output`, lists the scenes on stdout. */
OV_CHECKED gboolean ov_scene_cat(const char *output, char *const *inputs, const OvSceneCat *options,
                                 GError **error);

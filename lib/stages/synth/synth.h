/* Writes generated rooms in ScanNet's layout, with ground truth, simulated detections and a vocabulary. */
#pragma once

#include "base/error.h"

typedef struct {
    int rooms;
    int frames; /* in each room */
    int width;  /* of colour and depth alike; the height is three quarters of it */
    gboolean no_masks;
    gint64 seed;
} OvSynthOptions;

#define OV_SYNTH_DEFAULTS ((OvSynthOptions){.rooms = 20, .frames = 12, .width = 320})

/* `path` must be new, empty or generated before. */
OV_CHECKED gboolean ov_synth_write(const char *path, const OvSynthOptions *options, GError **error);

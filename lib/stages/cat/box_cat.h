/* Joining, filtering and converting boxes files. */
#pragma once

#include "store/vocab.h"

typedef enum { OV_FRAME_WORLD, OV_FRAME_SOURCE, OV_FRAME_CAMERA } OvBoxFrame;

typedef struct {
    char *vocab, *scenes; /* paths; each may be NULL */
    gboolean truth;       /* the inputs' classes are a dataset's raw labels */
    OvPick pick;
    GStrv classes, scene_patterns; /* NULL keeps all */
    double min_score, nms_iou;     /* an IoU of 1 suppresses nothing */
    int top;                       /* boxes kept in each scene; 0 keeps all */
    OvBoxFrame frame;
    gboolean from_source; /* inputs that do not say where they are, are in the source's coordinates */
} OvBoxCat;

/* `inputs` is NULL-terminated. A scene that is in several gets the rows of all. */
OV_CHECKED OvBoxes *ov_box_cat(char *const *inputs, const OvBoxCat *options, GError **error);

/* What the page, the pictures and the mesh are all made from. */
#pragma once

#include "eval/stage.h"
#include "stages/view/view.h"
#include "store/edits.h"

typedef struct {
    uint8_t rgb[3];
} OvColour;

/* One file of boxes. */
typedef struct {
    const char *name;
    const OvBoxes *boxes;
    const OvStage *stage; /* NULL for the ground truth */
    int32_t *classes;     /* by label + 1: a position in OvShow's classes, or -1 for no class */
    float min_score;      /* lower boxes are hidden at first */
} OvLayer;

typedef struct {
    const OvViewOptions *options;
    OvScenes *scenes;
    GArray *chosen;             /* of size_t: positions in `scenes` */
    OvTruth *truth;             /* or NULL */
    OvDetections *detections;   /* or NULL */
    int32_t *detection_classes; /* as OvLayer's */
    float min_detection_score;
    GPtrArray *stages;
    OvLayer *layers; /* the ground truth first, if any, then the stages in order */
    size_t n_layers;
    const OvLayer *objects; /* the last file of objects, or NULL */
    OvEdits *edits;         /* earlier corrections of them, or NULL */
    OvNames *classes;       /* of all the files */
} OvShow;

/* At most `most_scenes` are chosen, unless the options name more. */
OV_CHECKED OvShow *ov_show_open(const char *scenes_path, char *const *box_paths, const OvViewOptions *options,
                                size_t most_scenes, GError **error);
void ov_show_free(OvShow *show);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvShow, ov_show_free)

/* The layer's rows (size_t) in this scene that score at least `min_score`: the best first, and no more than
 * `most`. */
GArray *ov_layer_rows(const OvLayer *layer, const char *scene, float min_score, size_t most);

/* The frame that a column's value names, if the scene has it in colour; else -1. */
int ov_colour_frame(const OvScene *scene, float value);

/* The positions (size_t) of the frames that the options name, or else of up to `most` with colour, evenly
 * spread. With `sources_first`, the objects' best views and those that the best boxes came from go before the
 * rest. */
OV_CHECKED GArray *ov_show_frames(const OvShow *show, const OvScene *scene, size_t most,
                                  gboolean sources_first, GError **error);

/* Any class of OvShow's, or -1. */
OvColour ov_class_colour(int class_id);
/* In a picture or a mesh: white for ground truth, and otherwise the colour of the box's class. */
OvColour ov_layer_colour(const OvLayer *layer, size_t row);

/* The frame's detections; NULL if the detector was not run on it, or if `detections` is NULL. */
const OvFrameDetections *ov_detections_of_frame(const OvSceneDetections *detections, const OvFrame *frame);

/* At most `most` points, evenly spread over the surfaces. Without colour they are shaded by height. */
OV_CHECKED OvPoints *ov_shown_points(const OvScene *scene, size_t most, GError **error);

/* A place from which to see the whole scene. */
typedef struct {
    float low[3], high[3]; /* around all but stray points */
    float eye[3], target[3];
    float point_size; /* metres; points this large just cover their surfaces */
    gboolean is_room; /* seen from outside, so the nearer walls must be cut away */
} OvOverview;

OvOverview ov_overview(const OvScene *scene, const OvPoints *points);

/* A frame with its boxes and detections, fitted into an image of this size. `detections` may be NULL. */
OV_CHECKED OvImage *ov_frame_picture(const OvShow *show, const OvScene *scene, size_t frame,
                                     const OvSceneDetections *detections, int width, int height,
                                     GError **error);

OV_CHECKED gboolean ov_write_frames(const OvShow *show, const char *path, GError **error);
OV_CHECKED gboolean ov_write_page(const OvShow *show, const char *path, GError **error);
OV_CHECKED gboolean ov_write_picture(const OvShow *show, const char *path, GError **error);
OV_CHECKED gboolean ov_write_mesh(const OvShow *show, const char *path, GError **error);

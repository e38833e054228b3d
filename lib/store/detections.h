/* 2D detections, by scene and frame. The detector was not run on a frame that is not listed. */
#pragma once

#include "store/mask.h"
#include "store/protocol.h"

typedef struct {
    float box[4]; /* x0, y0, x1, y1 in the colour frame, whose edges are at 0 and at its width and height */
    int32_t label;
    float score;
    OvMask mask;
    const float *class_scores; /* (classes), or NULL */
    const float *vector;       /* (vector_width), or NULL */
    /* These are 0 unless OvDetectionsInfo says that the file has them. */
    float quality;          /* the mask's predicted IoU with its object; 0 where there is no mask */
    float objectness;       /* the region's best score for any of the fixed names */
    float distractor_score; /* a soft maximum of its scores for the fixed names unrelated to its label */
} OvDetection;

/* A name's share of a region against a competing score: a softmax of twice their logits. */
static inline float ov_score_share(float score, float competitor)
{
    const float ours = score * (1 - competitor), theirs = competitor * (1 - score);

    return theirs > 0 && ours >= 0 ? 1 / (1 + theirs / ours * (theirs / ours)) : 1;
}

typedef struct {
    const char *frame; /* its name in the scene */
    size_t n;
    OvDetection *detections;
} OvFrameDetections;

typedef struct {
    size_t n_frames;
    OvFrameDetections *frames;
    GPtrArray *storage;
} OvSceneDetections;

void ov_scene_detections_free(OvSceneDetections *scene);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvSceneDetections, ov_scene_detections_free)

#define OV_DETECTIONS_KIND "detections"
#define OV_DETECTIONS_VERSION 1

/* What a file holds beside boxes, labels and scores. */
typedef struct {
    OvProtocol protocol;
    const OvNames *classes;
    const char *detector; /* a model's name, or "imported" */
    gboolean class_scores;
    size_t vector_width;
    gboolean quality, objectness, distractor_score;
} OvDetectionsInfo;

/* Reading, from any thread */

typedef struct OvDetections OvDetections;

OV_CHECKED OvDetections *ov_detections_open(const char *path, GError **error);
void ov_detections_free(OvDetections *detections);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvDetections, ov_detections_free)

const OvDetectionsInfo *ov_detections_info(const OvDetections *detections);
const OvNames *ov_detections_scenes(const OvDetections *detections);
/* A scene that the file lacks has no frames. */
OV_CHECKED OvSceneDetections *ov_detections_get(OvDetections *detections, const char *scene, GError **error);
/* For a long scene, a frame at a time: the names of its frames, and the one at this position among them. */
OV_CHECKED GStrv ov_detections_frame_names(OvDetections *detections, const char *scene, GError **error);
OV_CHECKED OvSceneDetections *ov_detections_get_frame(OvDetections *detections, const char *scene,
                                                      size_t frame, GError **error);

/* Writing, from one thread at a time */

typedef struct OvDetectionsWriter OvDetectionsWriter;

OV_CHECKED OvDetectionsWriter *ov_detections_create(const char *path, const OvDetectionsInfo *info,
                                                    GError **error);
void ov_detections_writer_free(OvDetectionsWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvDetectionsWriter, ov_detections_writer_free)

/* A scene's frames must come together, and masks as strings. Reports any failed write so far. */
OV_CHECKED gboolean ov_detections_add_frame(OvDetectionsWriter *writer, const char *scene,
                                            const OvFrameDetections *frame, GError **error);
OV_CHECKED gboolean ov_detections_commit(OvDetectionsWriter *writer, GError **error);

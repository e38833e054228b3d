/* A lifted box, proposal or pseudo-label, with where it came from. */
#pragma once

#include "store/boxes.h"

#include <math.h>

typedef struct {
    OvBox box;
    int32_t label; /* -1 is no class */
    float score;
    int32_t frame; /* of its best detection, as an index in the scene; -1 if unknown */
    float box2d[4];
    float score2d, score3d;
    int32_t truncated;       /* its detection touches the image's edge; for a fused label, most do */
    int32_t votes;           /* how many frames detected it */
    int32_t frames_searched; /* how many of the scene's frames the 2D detector looked at; 0 if unknown */
    int32_t masked;          /* it comes from a mask, or from a detector that gives them */
    OvBox seen;              /* around what was seen of it, where `box` may be amodal */
    OvBox lifted, proposal;  /* zeros where there is none */
    int32_t proposal_row;    /* within its scene; -1 for none */
    float iou;               /* of the pair */
    float name_score;        /* the probability of its class, from the proposal's best views; 0 for none */
} OvLabel;

/* Which optional columns a file gets. */
typedef enum { OV_COLUMNS_NONE, OV_COLUMNS_LIFTED, OV_COLUMNS_LABELS } OvLabelColumns;

GArray *ov_labels_new(void);

/* A scene's boxes as a GArray of OvLabel, empty if the file lacks the scene. class_map gives each of the
 * file's classes a new label; with NULL every label is -1. Without a score2d column the score serves, and
 * without a seen box the box. */
GArray *ov_labels_of_scene(const OvBoxes *boxes, const char *scene, const int *class_map);

/* Adds a scene that holds the labels. */
void ov_labels_append(OvBoxes *boxes, const char *scene, const GArray *labels, OvLabelColumns columns);

/* By falling score; equal scores keep their order. */
void ov_labels_sort(GArray *labels);

/* A score that marks a label for ov_labels_sweep(), which removes those so marked and returns how many. */
#define OV_DROPPED (-INFINITY)
size_t ov_labels_sweep(GArray *labels);

/* Non-maximum suppression, within each class or across them. It leaves the labels sorted. */
void ov_labels_suppress(GArray *labels, double max_iou, bool by_class);

/* Their boxes side by side. Free with g_free(). */
OvBox *ov_labels_boxes(const GArray *labels);

/* The pairs of ov_box_overlaps() between two lists. */
OV_CHECKED GArray *ov_labels_overlaps(const GArray *a, const GArray *b, double min_iou, GError **error);

static inline OvLabel *ov_label_at(const GArray *labels, size_t index)
{
    return &g_array_index(labels, OvLabel, index);
}

static inline bool ov_label_is_paired(const OvLabel *label)
{
    return label->proposal.l > 0;
}

/* The chance whose odds are `factor` times these. A score outside 0 to 1 is no chance, and stays. */
static inline float ov_scale_odds(float chance, float factor)
{
    return chance > 0 && chance < 1 ? 1 / (1 + (1 - chance) / (chance * factor)) : chance;
}

/* Supervision and negatives: each scene's ground truth and pseudo-labels, and the classes for which its
 * unmatched predictions are negatives. */
#pragma once

#include "stages/train/options.h"
#include "store/boxes.h"
#include "store/scenes.h"

typedef struct {
    size_t index; /* in the scenes file */
    int n_objects;
    OvObject *objects;
    const guint8 *complete; /* this and the rest as in OvExample */
    int n_things;
    OvObject *things;
    gboolean things_complete;
} OvSceneTargets;

typedef struct {
    size_t n; /* the scenes that --base or --novel lists */
    OvSceneTargets *scenes;
    int classes;
    const OvVocab *vocab; /* NULL for a class-agnostic detector */
    double *count;        /* (classes) the sum of each class's objects' weights */
    guint8 *complete;     /* (3, classes): for scenes in --base alone, in --novel alone, and in both */
} OvTargets;

/* `vocab` is NULL for a class-agnostic detector. Notes what is left out; having no box at all is an error. */
OV_CHECKED OvTargets *ov_targets_read(const OvScenes *scenes, const OvVocab *vocab,
                                      const OvTrainOptions *options, GError **error);
void ov_targets_free(OvTargets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvTargets, ov_targets_free)

/* A file's boxes, all with the label 0. Notes scenes that are not among these. */
OV_CHECKED OvBoxes *ov_targets_read_agnostic(const char *path, const OvScenes *scenes, GError **error);

/* (labels->n) each pseudo-label's weight, from its score: 0 (ignored) to 1, or -1 for one that is dropped.
 */
float *ov_label_weights(const OvBoxes *labels, int classes, const OvRecipe *recipe);

/* The regression target: the box itself, or for an axis-aligned model its enclosing box. */
OvBox ov_target_box(const OvBox *box, const OvTrainOptions *options);

/* (classes) class-balancing weights: count ^ -balance, scaled to a mean of 1 over boxes, and capped.
 */
float *ov_targets_emphasis(const OvTargets *targets, double balance);

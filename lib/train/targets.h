/* What each scene teaches: its annotated boxes, its discovered labels, and for which classes the rest of it
 * is background. */
#pragma once

#include "store/scenes.h"
#include "train/options.h"

typedef struct {
    size_t index; /* in the scenes file */
    int n_objects;
    OvObject *objects;
    const guint8 *complete; /* as in OvExample */
} OvSceneTargets;

typedef struct {
    size_t n; /* the scenes that --base or --novel lists */
    OvSceneTargets *scenes;
    int classes;
    double *count;    /* (classes) the sum of each class's objects' weights */
    guint8 *complete; /* (3, classes): for scenes in --base alone, in --novel alone, and in both */
} OvTargets;

/* `vocab` is NULL for a class-agnostic detector. Notes what is left out; having no box at all is an error. */
OV_CHECKED OvTargets *ov_targets_read(const OvScenes *scenes, const OvVocab *vocab,
                                      const OvTrainOptions *options, GError **error);
void ov_targets_free(OvTargets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvTargets, ov_targets_free)

/* (classes) a weight for each class's boxes: its rarity to the power `balance`, with a mean of 1 over boxes.
 */
float *ov_targets_emphasis(const OvTargets *targets, double balance);

/* Candidates for a scene's objects: its annotated boxes, its proposals from masks with the names that
 * pseudo-labels and SigLIP give them, and the pseudo-labels that have no such proposal. */
#pragma once

#include "stages/discover/common/label.h"
#include "store/vocab.h"

typedef struct {
    gboolean unlisted;   /* also report things that fit no class */
    gboolean raw_scores; /* the labels' scores are a detector's, not probabilities */
} OvObjectOptions;

typedef struct {
    const OvObjectOptions *options;
    const OvVocab *vocab;
    const OvBoxes *labels, *proposals;
    const int *class_map; /* from the labels' classes to the vocabulary's */
} OvObjectSources;

enum { OV_OBJECT_NAMES = 5, OV_NO_INSTANCE = -1 };

typedef struct {
    int32_t label; /* in the vocabulary */
    float score;
} OvName;

typedef struct {
    OvBox box;
    float score;                   /* the probability that it is there */
    OvName names[OV_OBJECT_NAMES]; /* best first; a score of 0 ends them */
    OvLabel label;                 /* the pseudo-label of its best name; all zeros for none */
    ptrdiff_t instance;            /* its proposal from masks, as a row of the whole file */
    bool annotated;
} OvCandidate;

/* A GArray of OvCandidate, best first. `annotation` is a GArray of OvLabel, or NULL. */
GArray *ov_list_candidates(const char *scene, const GArray *annotation, const OvObjectSources *sources);

/* Keeps the name if it is among the best, with its highest score. */
void ov_candidate_add_name(OvCandidate *candidate, OvName name);

/* Its class, or -1 if no name fits. */
int32_t ov_candidate_class(const OvCandidate *candidate);

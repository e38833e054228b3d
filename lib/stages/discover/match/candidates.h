/* Candidates for a scene's objects: its annotated boxes, its proposals with the names that pseudo-labels and
 * SigLIP give them, and the pseudo-labels that lie on no proposal. */
#pragma once

#include "stages/discover/common/label.h"
#include "stages/discover/match/facts.h"

typedef struct {
    gboolean unlisted;   /* also report things that fit no class */
    gboolean raw_scores; /* the labels' scores are a detector's, not probabilities */
} OvObjectOptions;

typedef struct {
    const OvObjectOptions *options;
    const OvVocab *vocab;
    const OvClassFacts *facts; /* NULL with a list */
    const OvBoxes *labels, *proposals;
    const int *class_map; /* from the labels' classes to the vocabulary's */
} OvObjectSources;

enum { OV_OBJECT_NAMES = 5, OV_NO_INSTANCE = -1 };

typedef struct {
    int32_t label;        /* in the vocabulary */
    float evidence;       /* in proportion to the name's probability; 1 is as likely right as wrong */
    const OvLabel *found; /* its pseudo-label, or NULL */
} OvName;

typedef struct {
    OvBox box;
    float score;                   /* the probability that it is there */
    OvName names[OV_OBJECT_NAMES]; /* best first; one without evidence ends them */
    ptrdiff_t instance;            /* its proposal from masks, as a row of the whole file */
    bool annotated;
} OvCandidate;

/* A GArray of OvCandidate, best first, which refers to `labels`. Those and `annotation`, which may be NULL,
 * are the scene's GArrays of OvLabel. */
GArray *ov_list_candidates(const char *scene, const GArray *labels, const GArray *annotation,
                           const OvObjectSources *sources);

/* Keeps the name if it is among the best, with its most evidence. */
void ov_candidate_add_name(OvCandidate *candidate, OvName name);

/* Its class, or -1 if no name fits. */
static inline int32_t ov_candidate_class(const OvCandidate *candidate)
{
    return candidate->names[0].evidence >= 1 ? candidate->names[0].label : -1;
}

/* Whether this class is one of its names, and not far behind the best or from fitting. */
bool ov_candidate_may_be(const OvCandidate *candidate, int32_t label);

/* The box as overlaps are measured, so that flat things have some. */
OvBox ov_overlap_box(OvBox box);

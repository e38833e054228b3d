/* Error analysis: the cause of each false positive, and of each ground-truth box that was missed. */
#pragma once

#include "eval/ap.h"
#include "store/detections.h"
#include "store/scenes.h"

/* A row gets the first reason that applies to it. */
typedef enum {
    OV_NO_MISTAKE,
    OV_WRONG_DUPLICATE,
    OV_WRONG_CLASS,
    OV_WRONG_PLACE,
    OV_WRONG_BACKGROUND,
    OV_MISSED_PLACE,
    OV_MISSED_CLASS,
    OV_MISSED_MISNAMED_2D,
    OV_MISSED_UNSEEN_2D,
    OV_MISSED_NO_BOX,
    OV_MISTAKE_KINDS
} OvMistake;

typedef struct {
    const char *name, *meaning;
} OvMistakeWords;

extern const OvMistakeWords ov_mistake_words[OV_MISTAKE_KINDS];

static inline gboolean ov_mistake_is_miss(OvMistake mistake)
{
    return mistake >= OV_MISSED_PLACE;
}

typedef struct {
    const OvMatching *matching;
    guint8 *predictions, *truth; /* an OvMistake for each row */
    int32_t *confused_with;      /* (ground truth) for OV_MISSED_CLASS, the class of the best box there */
} OvMistakes;

OvMistakes *ov_mistakes_new(const OvMatching *matching);
void ov_mistakes_free(OvMistakes *mistakes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvMistakes, ov_mistakes_free)

/* Finds, of the ground truth with no box near, what the 2D detector had already missed or misnamed. */
OV_CHECKED gboolean ov_mistakes_trace_to_2d(OvMistakes *mistakes, OvScenes *scenes, OvDetections *detections,
                                            GError **error);

/* The scores if the rows with this mistake were not there. */
OvScores *ov_scores_without(const OvMistakes *mistakes, OvMistake mistake);

/* Pairs found boxes with truth as VoteNet's evaluation does: going down the scores, a box is right if the
 * truth of its class that it overlaps most has an IoU strictly above the threshold and is not yet taken. */
#pragma once

#include "store/vocab.h"

enum { OV_NOT_SCORED = -1, OV_NO_ROW = -1 };

typedef struct {
    double iou;
    gboolean agnostic;      /* a box may take truth of any class */
    int top;                /* only the best this many boxes of a scene count; 0 for all */
    gboolean listed_scenes; /* leave out the scenes that the found boxes do not list */
    gboolean count_empty;   /* a class without truth scores 0, instead of being left out of the means */
    char *vocab_path;       /* NULL scores every label of the truth */
    char *only;             /* one of OV_PICK_NAMES; NULL for all */
} OvEvalOptions;

#define OV_EVAL_DEFAULTS                                                                                     \
    {                                                                                                        \
        .iou = 0.25                                                                                          \
    }

/* The command-line options that fill `options`. Free with g_free(). */
GOptionEntry *ov_eval_option_entries(OvEvalOptions *options);

/* As ov_boxes_read(), but refuses boxes that were turned into a frame whose z is not up. */
OV_CHECKED OvBoxes *ov_upright_boxes_read(const char *path, GError **error);

/* Whether there are boxes and none has a class, as with proposals. */
gboolean ov_boxes_lack_classes(const OvBoxes *boxes);

/* What was read once, to score any number of files against. */
typedef struct {
    const char *path;
    OvEvalOptions options;
    OvPick pick;        /* the classes that are scored */
    OvVocab *vocab;     /* or NULL */
    OvBoxes *boxes;     /* with a vocabulary, its classes in its order */
    GHashTable *by_key; /* ov_name_key() of each class, to its label + 1 */
} OvTruth;

OV_CHECKED OvTruth *ov_truth_read(const char *path, const OvEvalOptions *options, GError **error);
void ov_truth_free(OvTruth *truth);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvTruth, ov_truth_free)

static inline gboolean ov_truth_is_picked(const OvTruth *truth, OvPick pick, size_t label)
{
    return pick == OV_PICK_ALL ||
           (truth->vocab && (pick == OV_PICK_BASE) == !!truth->vocab->classes[label].base);
}

/* The rows of one scored scene in both files. */
typedef struct {
    const char *name;
    size_t first_truth, end_truth, first_found, end_found;
} OvScoredScene;

typedef struct {
    const OvTruth *truth;
    const OvBoxes *found;
    OvScoredScene *scenes;
    size_t n_scenes;
    int32_t *truth_class; /* (truth rows) its label, or OV_NOT_SCORED */
    int32_t *found_class; /* (found rows) a label of the truth, 0 if agnostic, or OV_NOT_SCORED */
    int32_t *taken;       /* (found rows) the truth that it took, or OV_NO_ROW */
    int32_t *finder;      /* (truth rows) the box that took it, or OV_NO_ROW */
    size_t unlisted_scenes, unannotated_scenes; /* in the truth alone; in the found boxes alone */
} OvMatching;

/* Refuses files that cannot belong together. Both must outlive the result. */
OV_CHECKED OvMatching *ov_match_truth(const OvTruth *truth, const OvBoxes *found, const char *found_path,
                                      GError **error);
void ov_matching_free(OvMatching *matching);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvMatching, ov_matching_free)

/* The truth's label for a found box's class name, or OV_NOT_SCORED. */
int ov_truth_find_class(const OvTruth *truth, const char *name);

/* An integer that rises with a finite score, and is never 0. */
static inline uint32_t ov_score_merit(float score)
{
    const uint32_t sign = 1U << 31;
    uint32_t bits;

    score += 0.0F; /* -0 becomes 0 */
    memcpy(&bits, &score, sizeof bits);
    return bits & sign ? ~bits : bits | sign;
}

static inline gboolean ov_matching_is_hit(const OvMatching *matching, size_t row)
{
    return matching->taken[row] != OV_NO_ROW;
}

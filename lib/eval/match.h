/* Ground truth, and the matching of a file's predictions to it by class and scene name. greedy.h has the
 * rule. */
#pragma once

#include "store/vocab.h"

enum { OV_NOT_SCORED = -1, OV_NO_ROW = -1 };

typedef struct {
    double iou;
    gboolean agnostic;      /* a prediction may match ground truth of any class */
    int top;                /* only the best this many boxes of a scene count; 0 for all */
    gboolean listed_scenes; /* leave out the scenes that the predictions do not list */
    gboolean count_empty; /* a class without ground truth scores 0, instead of being left out of the means */
    gboolean optional;    /* having no ground truth to score against is no failure */
    char *vocab_path;     /* NULL scores every class of the ground truth */
    char *only;           /* one of OV_PICK_NAMES; NULL for all */
} OvEvalOptions;

#define OV_IOU_MAX 0.999
#define OV_EVAL_DEFAULTS                                                                                     \
    {                                                                                                        \
        .iou = 0.25                                                                                          \
    }

/* The command-line options that fill `options`, but for --iou. Free with g_free(). */
GOptionEntry *ov_eval_option_entries(OvEvalOptions *options);

/* Whether the failure is only that there is no ground truth, and options->optional excuses it with a note. */
gboolean ov_eval_excuse(const OvEvalOptions *options, const GError *failure);

/* As ov_boxes_read(), but refuses boxes that were turned into a frame whose z is not up. */
OV_CHECKED OvBoxes *ov_upright_boxes_read(const char *path, GError **error);

/* Whether there are boxes and none has a class, as with proposals. */
gboolean ov_boxes_lack_classes(const OvBoxes *boxes);

/* Ground truth, read once to score any number of files. */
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
    size_t first_truth, end_truth, first_prediction, end_prediction;
} OvScoredScene;

typedef struct {
    const OvTruth *truth;
    const OvBoxes *predictions;
    OvScoredScene *scenes;
    size_t n_scenes;
    int32_t *ranking;         /* the predictions' rows by falling score; equal scores keep their order */
    int32_t *truth_class;     /* (ground truth) its label, or OV_NOT_SCORED */
    int32_t *predicted_class; /* (predictions) a label of the ground truth, 0 if agnostic, or OV_NOT_SCORED */
    int32_t *matched_truth;   /* (predictions) a true positive's ground-truth row, or OV_NO_ROW */
    int32_t *matched_prediction;                /* (ground truth) the reverse */
    size_t unlisted_scenes, unannotated_scenes; /* in the ground truth alone; in the predictions alone */
} OvMatching;

/* Refuses files that cannot belong together. Both must outlive the result. */
OV_CHECKED OvMatching *ov_match_truth(const OvTruth *truth, const OvBoxes *predictions,
                                      const char *predictions_path, GError **error);
void ov_matching_free(OvMatching *matching);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvMatching, ov_matching_free)

/* The ground truth's label for a prediction's class name, or OV_NOT_SCORED. */
int ov_truth_find_class(const OvTruth *truth, const char *name);

/* Whether a scored prediction has the class of this ground truth, as all have when agnostic. */
static inline gboolean ov_matching_same_class(const OvMatching *matching, size_t truth_row, size_t row)
{
    return matching->truth->options.agnostic
               ? matching->truth_class[truth_row] != OV_NOT_SCORED
               : matching->truth_class[truth_row] == matching->predicted_class[row];
}

static inline gboolean ov_is_true_positive(const OvMatching *matching, size_t row)
{
    return matching->matched_truth[row] != OV_NO_ROW;
}

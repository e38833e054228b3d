/* Scores of a SigLIP image vector: each class competes with its distractors, from the table of indoor
 * classes. */
#pragma once

#include "models/pretrained/checkpoint.h"
#include "store/class_table.h"

/* The names are the table's rows, and then the vocabulary's classes. */
typedef struct {
    OvClassTable *table;
    size_t rows, classes, width;
    float *texts;      /* (rows + classes, width) */
    bool *distractors; /* (classes, rows) */
    bool *related;     /* (rows): it is not a distractor of every class */
    double scale;      /* of a cosine */
} OvClassifier;

/* Fills a zeroed classifier. `template` and `cache` are as for ov_text_vectors(). */
OV_CHECKED gboolean ov_classifier_open(OvClassifier *classifier, const OvCheckpoint *checkpoint,
                                       const OvVocab *vocab, const char *template, const char *cache,
                                       GError **error);
void ov_classifier_clear(OvClassifier *classifier);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvClassifier, ov_classifier_clear)

/* (rows + classes) e = exp(logit) of each name. Free with g_free(). */
double *ov_classifier_exponentials(const OvClassifier *classifier, const float *vector);

/* The class's e over itself plus its distractors'. No other class plays a part. */
float ov_classifier_score(const OvClassifier *classifier, const double *e, size_t c);

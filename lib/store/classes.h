/* The classes file: a complete vocabulary, with unit-length text embeddings for the three levels of its class
 * hierarchy. */
#pragma once

#include "store/vocab.h"

typedef enum { OV_LEVEL_CLASS, OV_LEVEL_MID, OV_LEVEL_TOP, OV_LEVELS } OvLevel;

typedef struct {
    int n;
    char **names;     /* (n), NULL-terminated; at OV_LEVEL_CLASS, the vocabulary's names in its order */
    float *vectors;   /* (n, width), each of length 1 */
    gint32 *of_class; /* (vocab->n): each class's row at this level */
} OvClassLevel;

typedef struct {
    OvVocab *vocab; /* every class has its mid and top */
    int width;
    OvClassLevel levels[OV_LEVELS];
    /* Identifies the embedding space: two files may be combined only if these strings are equal. With
     * OV_ENCODER_NONE the embeddings are random, seeded by the name, so zero-shot detection is impossible. */
    char *encoder;
    char *encoder_name;    /* the model's hub name or folder, for people; may be NULL */
    char *prompt_template; /* "a photo of a {}" */
} OvClasses;

#define OV_ENCODER_NONE "none"

/* Takes over `vocab`, whose classes all have both parents. Lists the levels; the vectors are zero. */
OvClasses *ov_classes_new(OvVocab *vocab, int width, const char *encoder, const char *prompt_template);

/* "-" is stdin. Vectors of any width and length are accepted, and scaled to length 1. */
OV_CHECKED OvClasses *ov_classes_read(const char *path, GError **error);

/* Atomic; "-" is stdout. */
OV_CHECKED gboolean ov_classes_write(const OvClasses *classes, const char *path, GError **error);

/* Scales each of `rows` vectors to length 1; FALSE if one is zero. */
OV_CHECKED gboolean ov_unit_vectors(float *vectors, int rows, int width);

void ov_classes_free(OvClasses *classes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvClasses, ov_classes_free)

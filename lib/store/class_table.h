/* The shipped table of indoor classes: finding a name in it, and which of its classes compete with a name. */
#pragma once

#include "store/vocab.h"

typedef struct {
    OvVocab *rows; /* the things, then the background: walls, floors and the like */
    int things;    /* how many rows are things */
    GHashTable *by_joined_name, *kinds, *parents; /* private */
} OvClassTable;

OV_CHECKED OvClassTable *ov_class_table_read(GError **error);
void ov_class_table_free(OvClassTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvClassTable, ov_class_table_free)

/* The row for a class, by its name or its prompt, blind also to spaces, hyphens and a plural's ending; or
 * -1. */
int ov_class_table_find(const OvClassTable *table, const OvClass *entry);

/* What a row is to a class. The examples are for "chair". */
typedef enum {
    OV_DISTRACTOR, /* another thing, or background: sofa, wall */
    OV_SYNONYM,    /* the class's own row */
    OV_KIND,       /* armchair; also the rows of the class's aliases and truth labels */
    OV_PARENT,     /* object; and chair, to "office chair" or "red chair" */
} OvRelation;

/* Fills `relations` (rows->n). They depend on this class alone, never on the rest of its vocabulary.
 * Thread-safe. */
void ov_class_table_relate(OvRelation *relations, const OvClassTable *table, const OvClass *entry);

/* A key under which "key_board", "key-board" and "keyboard" meet. Free with g_free(). */
char *ov_joined_key(const char *name);

/* The shipped table of indoor classes: finding a name in it, and which of its classes compete with a name. */
#pragma once

#include "store/vocab.h"

typedef struct {
    OvVocab *rows; /* the things, then the background: walls and the like, and last "object" */
    int things;    /* how many rows are things */
    GHashTable *by_joined_name, *kinds, *parents; /* private */
} OvClassTable;

OV_CHECKED OvClassTable *ov_class_table_read(GError **error);
void ov_class_table_free(OvClassTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvClassTable, ov_class_table_free)

/* The row for a class, by its name or its prompt, blind also to spaces, hyphens and a plural's ending; or
 * -1. */
int ov_class_table_find(const OvClassTable *table, const OvClass *entry);

/* Fills `distractors` (rows->n): every row is one, but for the class's own, its kinds (armchair, for chair),
 * what it is a kind of (chair, for "red chair"), and the rows of its aliases and truth labels. They depend on
 * this class alone, never on the rest of its vocabulary. Thread-safe. */
void ov_class_table_distractors(bool *distractors, const OvClassTable *table, const OvClass *entry);

/* Whether `name` is a kind of `parent`, directly or not. Both are spelt as the table spells them. */
bool ov_class_table_is_kind(const OvClassTable *table, const char *name, const char *parent);

/* A key under which "key_board", "key-board" and "keyboard" meet. Free with g_free(). */
char *ov_joined_key(const char *name);

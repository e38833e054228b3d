/* A vocabulary: the classes of a run, base and novel, and what is known about each.
 *
 * Names are compared ignoring letter case, and an underscore matches a space. */
#pragma once

#include "store/boxes.h"

/* An object's usual support: what it stands or hangs on. */
typedef enum {
    OV_RESTS_UNKNOWN,
    OV_RESTS_FLOOR,
    OV_RESTS_FURNITURE, /* on a table, shelf, bed or counter, or set into one */
    OV_RESTS_WALL,
    OV_RESTS_CEILING,
    OV_RESTS_ANY, /* known to vary: a box, a lamp, a plant */
} OvRests;

typedef struct {
    char *name; /* as the user wrote it; files carry this spelling */
    gboolean base;
    char **truth;   /* the dataset's raw labels that are its ground truth; NULL: only its name */
    char **aliases; /* other detectors' names for it; NULL if none */
    char *prompt;   /* plain words for a text encoder; NULL: use ov_class_words() */
    char *mid;      /* its parent ("seating"); NULL if unknown */
    char *top;      /* its parent's parent ("furniture"); NULL if unknown */
    /* Typical width across the front, depth and height in metres; all 0 if unknown or too varied. */
    float size[3];
    gboolean size_varies; /* it is known to have no typical size, so none is looked up */
    OvRests rests;
} OvClass;

typedef struct {
    OvClass *classes; /* (n), in the file's order */
    int n;
    GHashTable *by_name, *by_truth; /* private */
} OvVocab;

enum { OV_VOCAB_MAX_CLASSES = 50000, OV_VOCAB_MAX_NAME_BYTES = 200, OV_VOCAB_MAX_MB = 32 };

#define OV_CLASS_MIN_SIDE_M 0.001
#define OV_CLASS_MAX_SIDE_M 20.0 /* so that centimetres are noticed */

/* Reads YAML, a text file of names (one a line, all novel) or a classes file; "-" is stdin. What a
 * YAML or text entry leaves out comes from the shipped table of indoor classes. */
OV_CHECKED OvVocab *ov_vocab_read(const char *path, GError **error);

/* The same without the table: only what the file says. */
OV_CHECKED OvVocab *ov_vocab_read_bare(const char *path, GError **error);

/* Novel classes with these names (NULL-terminated) and nothing else known about them. */
OV_CHECKED OvVocab *ov_vocab_from_names(const char *const *names, GError **error);

/* Fills what is unknown from the shipped table. It never touches `truth` or `base`. */
OV_CHECKED gboolean ov_vocab_complete(OvVocab *vocab, GError **error);

/* Writes YAML that ov_vocab_read_bare() reads back; atomic, and "-" is stdout. */
OV_CHECKED gboolean ov_vocab_save(const OvVocab *vocab, const char *path, GError **error);

OvVocab *ov_vocab_copy(const OvVocab *vocab);
void ov_vocab_free(OvVocab *vocab);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvVocab, ov_vocab_free)

/* The class that a detector, or one of our own files, means by `name`, or -1. A class's own name wins over
 * another's alias or prompt, and an alias that two classes share means neither. Thread-safe. */
int ov_vocab_find(const OvVocab *vocab, const char *name);

/* The class that a dataset's `label` counts as, or -1. Aliases play no part. Thread-safe. */
int ov_vocab_find_truth(const OvVocab *vocab, const char *label);

/* The classes' names, in order, NULL-terminated. Free with g_strfreev(). */
char **ov_vocab_names(const OvVocab *vocab);

/* Its prompt, or else its name with spaces for underscores. Free with g_free(). */
char *ov_class_words(const OvClass *entry);

/* Those of all classes, in order, NULL-terminated. Free with g_strfreev(). */
char **ov_vocab_words(const OvVocab *vocab);

static inline gboolean ov_class_has_size(const OvClass *entry)
{
    return entry->size[0] > 0;
}

static inline gboolean ov_class_side_is_valid(double metres)
{
    return metres >= OV_CLASS_MIN_SIDE_M && metres <= OV_CLASS_MAX_SIDE_M;
}

/* "floor", "furniture", "wall", "ceiling", "any"; "" for unknown. */
const char *ov_rests_name(OvRests rests);

/* The inverse, ignoring case; FALSE for any other word. */
OV_CHECKED gboolean ov_rests_parse(OvRests *rests, const char *word);

/* The form in which names are compared. Free with g_free(). */
char *ov_name_key(const char *name);

/* Fails unless `name` is one line of UTF-8, neither blank nor too long. */
OV_CHECKED gboolean ov_name_check(const char *name, GError **error);

/* To make a vocabulary: `n` zeroed classes, to fill with g_malloc()ed strings and then index. */
OvVocab *ov_vocab_new(int n);

/* Checks the names and rebuilds the lookups; needed after any change to a name, prompt, alias or label. */
OV_CHECKED gboolean ov_vocab_index(OvVocab *vocab, GError **error);

typedef enum { OV_PICK_ALL, OV_PICK_BASE, OV_PICK_NOVEL } OvPick;

/* As --only spells them, for ov_option_choice(). */
#define OV_PICK_NAMES ((const char *const[]){"all", "base", "novel", NULL})

/* Both return new boxes with the same scenes, whose classes are the whole vocabulary's, in its order, so
 * that a label is an index into vocab->classes. Rows of other classes, and of none, are left out.
 * The first goes by ov_vocab_find_truth(), unless the boxes were picked by this vocabulary already; the
 * second, for pseudo-labels and predictions, goes by ov_vocab_find(). */
OvBoxes *ov_vocab_pick_truth(const OvVocab *vocab, const OvBoxes *truth, OvPick pick);
OvBoxes *ov_vocab_pick_found(const OvVocab *vocab, const OvBoxes *found, OvPick pick);

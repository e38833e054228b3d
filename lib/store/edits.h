/* A person's corrections of objects. Each finds its object by place, so it outlasts the file that it was made
 * on. docs/correcting.md has the format. */
#pragma once

#include "store/boxes.h"
#include "store/scenes.h"

/* Integer columns, each (n): an object's number in its scene, which only a file of objects has; and 1 where a
 * person vouches for the box and its class. */
#define OV_OBJECT_ID "id"
#define OV_CONFIRMED "confirmed"

typedef enum {
    OV_EDIT_CONFIRM,
    OV_EDIT_RENAME,
    OV_EDIT_MOVE,
    OV_EDIT_MERGE,
    OV_EDIT_DELETE,
    OV_EDIT_ADD,
    OV_EDIT_KINDS
} OvEditKind;

/* As the file spells them. */
extern const char *const ov_edit_words[OV_EDIT_KINDS];

/* One row of the file. */
typedef struct {
    OvEditKind kind;
    size_t line;
    const char *name, *new_name; /* as found and as it should be; the same where the row changes nothing */
    OvBox box, new_box;          /* likewise */
    const char *note;
    guint leader; /* the first of the scene's edits that give the same object: only merged rows share one */
} OvEdit;

typedef struct {
    GArray *edits;
    gboolean has_origin;
    OvRigid source_from_world; /* of the world that the boxes are in */
} OvSceneEdits;

typedef struct {
    char *path, *text; /* the edits' strings point into the text */
    OvNames *scenes;
    GArray *of_scene; /* (scenes->n) OvSceneEdits */
} OvEdits;

OV_CHECKED OvEdits *ov_edits_read(const char *path, GError **error);
void ov_edits_free(OvEdits *edits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvEdits, ov_edits_free)

/* NULL if the scene has none. */
OvSceneEdits *ov_edits_of_scene(const OvEdits *edits, const char *scene);

/* Another import of a capture may choose other world coordinates. This takes the boxes into the scene's. */
void ov_edits_align(OvSceneEdits *edits, const OvScene *scene);

typedef enum {
    OV_EDIT_FITS,
    OV_EDIT_NO_OBJECT, /* nothing is found there: there is nothing to delete, or the object is added */
    OV_EDIT_NO_POINTS, /* nor was anything scanned there, so the edit is not applied */
} OvEditFit;

typedef struct {
    size_t first, end; /* the scene's rows of the boxes */
    int32_t *taker;    /* (end - first) the leader of the edit that replaces or deletes the row, or -1 */
    OvEditFit *fit;    /* by edit; set for leaders */
} OvEditMatch;

/* In a file of objects an edit takes at most one row. In any other, such as pseudo-labels, an object has many
 * rows, and it takes them all. */
OvEditMatch *ov_edits_match(const OvSceneEdits *edits, const OvBoxes *boxes, const char *scene,
                            const OvPoints *points);
void ov_edit_match_free(OvEditMatch *match);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvEditMatch, ov_edit_match_free)

static inline gboolean ov_boxes_are_objects(const OvBoxes *boxes)
{
    return ov_boxes_column(boxes, OV_OBJECT_ID, 1) != NULL;
}

/* 3D boxes by scene: ground truth, lifted boxes, proposals, pseudo-labels and predictions alike. */
#pragma once

#include "geom/box.h"
#include "store/protocol.h"

/* The one optional column whose width is the number of classes; joins keep it in step with them. */
#define OV_CLASS_SCORES "class_scores"
/* A proposal's or an object's best views, best first: (n, OV_BEST_VIEWS) frames as positions in the scene, -1
 * for none; (n, 4 * OV_BEST_VIEWS) its x0, y0, x1, y1 in each colour frame; and (n) how many frames found it.
 */
#define OV_VIEW_FRAMES "view_frames"
#define OV_VIEW_BOXES "view_boxes"
#define OV_VIEWS "views"
enum { OV_BEST_VIEWS = 4, OV_VIEW_BOXES_WIDTH = 4 * OV_BEST_VIEWS };
/* (n), integers: an object's number in its scene. */
#define OV_ID "id"
enum { OV_MAX_ID = 1 << 24 }; /* columns hold floats */
/* The class of an object that fits no name. */
#define OV_UNNAMED "object"
/* (n, 7): the box around what was seen of a proposal, whose own box may be amodal. */
#define OV_SEEN_BOX "seen_box"
/* Of embedded proposals: (n, any width) the mean of the unit vectors of a proposal's crops, and (n) how many
 * those were. Named proposals keep the count, and have no scores where it is 0. */
#define OV_VECTOR "vector"
#define OV_CROPS "crops"
/* Of named proposals, each (n), from a softmax over the table of indoor classes: the row of the likeliest
 * thing that is a distractor of all classes, its probability, and the summed probability of walls and the
 * like. */
#define OV_OTHER_CLASS "other_class"
#define OV_OTHER_SCORE "other_score"
#define OV_BACKGROUND_SCORE "background_score"
/* (n, 4): the quaternion x, y, z, w of the box's l, w, h axes, in coordinates whose z may not be up. */
#define OV_ROTATION "rotation"
/* (n, 3): what a float loses of each centre. Only boxes far from their origin have it, and only in memory:
 * files hold their centres as doubles. */
#define OV_CENTRE_REST "centre_rest"
#define OV_FAR_M 1024 /* from here on, floats are more than 0.1 mm apart */

typedef struct {
    char *name;
    size_t width;
    gboolean integer; /* stored as int32; a row without a value holds -1, in other columns 0 */
    float *values;    /* (n, width) */
} OvColumn;

/* Read the fields freely and change rows in place; adding rows moves the arrays. */
typedef struct {
    OvProtocol protocol;
    OvNames *scenes, *classes;
    size_t *offsets; /* (scenes->n + 1): scene s owns rows offsets[s] to offsets[s + 1] - 1 */
    size_t n;
    OvBox *box;
    int32_t *label; /* into classes; -1 is no class */
    float *score;
    OvColumn *columns;
    size_t n_columns;
    GBytes **points; /* (n), or NULL if no row has any: see ov_boxes_points(). Copies of a row share them */
    char *encoder;   /* the identity of the model behind the column OV_VECTOR, or NULL */
    size_t capacity;
    char *constants; /* the tuned constants that made them, as a config file of one line a tool; or NULL */
} OvBoxes;

/* `protocol` and `classes` are copied, and may be NULL. */
OvBoxes *ov_boxes_new(const OvProtocol *protocol, const OvNames *classes);
/* No scenes or rows, but the protocol, classes, columns and constants of `boxes`. */
OvBoxes *ov_boxes_new_like(const OvBoxes *boxes);
void ov_boxes_free(OvBoxes *boxes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvBoxes, ov_boxes_free)

/* Adds the lines of `constants`, which may be NULL, for the tools that have none yet. */
void ov_boxes_add_constants(OvBoxes *boxes, const char *constants);

/* Makes room for this many rows in all. */
void ov_boxes_reserve(OvBoxes *boxes, size_t rows);
/* Starts a scene, whose name must be new; rows go to the last one started. */
void ov_boxes_add_scene(OvBoxes *boxes, const char *scene);
/* Returns the new row. */
size_t ov_boxes_add(OvBoxes *boxes, OvBox box, int32_t label, float score);
/* Adds a row of `from` with its optional columns and points, finding or adding its class by name. */
size_t ov_boxes_add_row(OvBoxes *boxes, const OvBoxes *from, size_t row);
/* Adds all of `from`, whose scenes must be new: how a scene done in a thread joins the result. */
void ov_boxes_append(OvBoxes *boxes, const OvBoxes *from);

/* The scene's rows, first to end - 1. FALSE, and no rows, if the scene is absent (not annotated). */
gboolean ov_boxes_find_scene(size_t *first, size_t *end, const OvBoxes *boxes, const char *scene);

/* Adds the column unless it is there, and returns its values. */
float *ov_boxes_add_column(OvBoxes *boxes, const char *name, size_t width, gboolean integer);
/* Does nothing if there is no such column. */
void ov_boxes_remove_column(OvBoxes *boxes, const char *name);
/* The same, but the values of one row. */
float *ov_boxes_cells(OvBoxes *boxes, size_t row, const char *name, size_t width, gboolean integer);
/* Its values; NULL if there is no such column of this width. */
float *ov_boxes_column(const OvBoxes *boxes, const char *name, size_t width);

/* The row's centre, exact at any distance from the origin. */
void ov_boxes_centre(double centre[3], const OvBoxes *boxes, size_t row);
void ov_boxes_set_centre(OvBoxes *boxes, size_t row, const double centre[3]);
/* A copy of the boxes of rows first to end - 1, for computing with. If `near` is far from the origin, they
 * are shifted to lie about it: give the same box for all that are compared. */
OvBox *ov_boxes_local(const OvBoxes *boxes, size_t first, size_t end, const OvBox *near);

/* The row's OV_ID, or without one its position in its scene. */
int ov_boxes_id(const OvBoxes *boxes, size_t scene, size_t row);

/* Gives the row a copy of xyz (count, 3), in the boxes' own coordinates. */
void ov_boxes_set_points(OvBoxes *boxes, size_t row, const float *xyz, size_t count);
/* Gives the row the points of a row of `from`. */
void ov_boxes_share_points(OvBoxes *boxes, size_t row, const OvBoxes *from, size_t from_row);
/* The row's points, (*count, 3); NULL, and a count of 0, if it has none. */
const float *ov_boxes_points(size_t *count, const OvBoxes *boxes, size_t row);

/* HDF5, JSON or CSV, detected from the content. */
OV_CHECKED OvBoxes *ov_boxes_read(const char *path, GError **error);
/* The same, but scenes that are not `wanted` may come without their rows, so that a shard's cost does not
 * grow with the file. NULL wants all. */
OV_CHECKED OvBoxes *ov_boxes_read_for(const char *path, const OvNames *wanted, GError **error);
OV_CHECKED OvBoxes *ov_boxes_read_csv(const char *path, GError **error);
/* CSV or JSON if the path ends in .csv or .json, else HDF5. */
OV_CHECKED gboolean ov_boxes_write(const OvBoxes *boxes, const char *path, GError **error);
/* Of the optional columns, CSV has only OV_ROTATION. */
OV_CHECKED gboolean ov_boxes_write_csv(const OvBoxes *boxes, const char *path, GError **error);

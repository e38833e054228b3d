/* The interface of a detector architecture. Training, the losses and inference know a network only
 * through this table.
 *
 * A training step: prepare (on a loader thread), forward, one copy of all outputs to the host, assign and
 * the losses (per scene and layer, on several threads), one copy of the gradients back, backward. */
#pragma once

#include "geom/box.h"
#include "store/classes.h"

#include <glib.h>

typedef struct OvTape OvTape;
typedef struct OvTensor OvTensor;
typedef struct OvParams OvParams;
typedef struct OvClassHead OvClassHead; /* models/detector/class_head.h */

enum { OV_CODE_MAX = 12, OV_LAYERS_MAX = 8, OV_SECONDARY_LABELS = 2 };

/* The shape of a network, kept in the model file. A 0 means the preset's own choice: see complete(). */
typedef struct {
    double voxel;          /* metres */
    int width;             /* channels of the first stage; the others are in proportion */
    int depth;             /* residual blocks a level, or decoder layers */
    int queries;           /* in each group, for presets that have queries */
    double range[3];       /* the size in metres of what the network sees at once, if it has a fixed grid */
    gboolean axis_aligned; /* every box has yaw 0 */
    gboolean colour;       /* the points' colours are inputs */
    gboolean moments;      /* a voxel's features include its points' moments, and colour is optional */
    gboolean bare_cosine;  /* Eq. 7 as printed, with no scale or bias */
    int prototypes;        /* of the zero-shot head (models/detector/things.h); 0 for no such head */
} OvNetSettings;

/* One training target. */
typedef struct {
    OvBox box;
    int label;          /* row at OV_LEVEL_CLASS */
    gboolean annotated; /* ground truth (Eq. 3), and not a pseudo-label (Eq. 4) */
    /* The label's confidence, 0 to 1: it scales the soft class target and every other loss term. At 0 the
     * object is ignored: neither a positive nor a negative. */
    float weight;
    struct {
        int label;
        float weight;
    } secondary[OV_SECONDARY_LABELS]; /* secondary labels, with weights as above; 0 for none */
} OvObject;

/* One scene as the network sees it: z up, and already augmented in training. */
typedef struct {
    int n_points; /* may be 0 */
    float (*xyz)[3];
    guint8 (*rgb)[3]; /* NULL unless settings.colour */
    float floor_z;    /* a point's height is z - floor_z */
    int n_objects;    /* 0 at inference */
    OvObject *objects;
    const guint8 *complete; /* (classes): whether unmatched rows are negatives for it; NULL for all */
    int n_things;           /* for the zero-shot head; a thing's label is its prototype */
    OvObject *things;
    gboolean things_complete; /* unmatched rows are negatives for that head */
    guint64 key;              /* of seed, scene and step: the source of any randomness, such as dropout */
} OvExample;

/* One prediction layer of a batch, on the device. A row is a site or a query. */
typedef struct {
    OvTensor *code;              /* (rows, preset->code_size): the box, in the preset's own terms */
    OvTensor *log_sigma;         /* (rows, 1): unclamped ln sigma of Eq. 3 and 4; NULL at inference */
    OvTensor *logits[OV_LEVELS]; /* (rows, names of the level) from ov_class_head_forward(), or NULL */
    OvTensor *extra;             /* (rows, any): the preset's own, such as an IoU logit; or NULL */
    const gint32 *offsets; /* (scenes + 1), on the host: scene s owns rows offsets[s] to offsets[s + 1] */
} OvLayerTensors;

/* One scene's rows of a layer, on the host: either their values or the loss's gradients. Rows are dense. */
typedef struct {
    int rows;
    int first_row; /* where they start among the layer's rows */
    int code_size, extra_size, names[OV_LEVELS];
    float *code, *log_sigma, *logits[OV_LEVELS], *extra;
} OvRows;

/* A positive: a row assigned to an object. A row is in at most one match. */
typedef struct {
    int row, object;
    float code[OV_CODE_MAX]; /* the target of the row's code: of a box's equivalent forms, the nearest */
    float quality;           /* the focal loss's soft target for the object's class, 0 to 1 */
    float d_quality;         /* set by the losses: their derivative by `quality`, for own_loss() */
} OvMatch;

/* A predicted box, before non-maximum suppression. */
typedef struct {
    OvBox box;
    float score;
    int label;
} OvFound;

/* The terms of the loss, as they are logged. */
typedef enum {
    OV_TERM_CLASS,       /* focal, at the bottom level */
    OV_TERM_PARENTS,     /* Eq. 8 at the mid and top levels */
    OV_TERM_BOX_BASE,    /* L1, or Eq. 3 */
    OV_TERM_BOX_NOVEL,   /* L1, or Eq. 4 */
    OV_TERM_IOU,         /* a preset's own: overlap of box and target */
    OV_TERM_IOU_PREDICT, /* a preset's own: predicted against true overlap */
    OV_TERMS
} OvTerm;

/* What suits the preset; the user's options override it. */
typedef struct {
    int epochs, batch;
    int room_batch; /* where scenes are whole rooms; 0 for the same */
    double learning_rate, weight_decay, clip;
    double class_weight, box_weight; /* of the focal loss, and of L1 or Eq. 3 and 4 */
    double parent_weight;            /* of Eq. 8 at the mid and top levels */
    const char *schedule;            /* "cosine", or "steps": a tenth at 80% of the run, and again at 95% */
    double warm_up;                  /* the share of the run over which the rate rises from 0 */
    double average;                  /* the share of the run that the weights' average spans; 0 for none */
    const char *loss;                /* plain, sgur, lgha or both */
    double crop;  /* metres: the side of the square that is cut from each training scene; 0 for all of it */
    double paste; /* objects from other scenes that are pasted onto the floor of each */
    gboolean colour, moments; /* as in OvNetSettings, for a new network */
    int views;                /* copies of a scene in test-time augmentation */
    double vote_iou;          /* a kept box is the mean of those that overlap it this much; 0 for none */
    double nms_iou;           /* per-class suppression */
} OvPresetDefaults;

typedef struct {
    const char *name;
    int code_size;
    gboolean learns_things; /* settings.prototypes adds the zero-shot head, as a last layer */
    OvPresetDefaults defaults;

    /* Replaces each 0 in `settings` and checks the rest. */
    gboolean (*complete)(OvNetSettings *settings, GError **error);

    /* Adds the network's parameters to `params`. `classes` is a template for ov_class_head_new(). */
    void *(*net_new)(const OvNetSettings *settings, OvParams *params, const OvClassHead *classes);
    void (*net_free)(void *net);

    /* Voxels, neighbour tables, query points: all that needs no weights. Runs on several loader threads at
     * once and uses no device. The examples outlive the result. */
    void *(*prepare)(const void *net, const OvExample *examples, int scenes, gboolean training);
    void (*inputs_free)(void *inputs);

    /* Fills up to OV_LAYERS_MAX layers, which come zeroed, and returns how many. No wait for the device. */
    int (*forward)(const void *net, OvTape *tape, const void *inputs, OvLayerTensors *layers);

    /* The three below run on the host, for several scenes and layers at once. All values are finite. */

    /* Appends to `matches` (OvMatch). Objects of weight 0 are matched too, and the losses ignore them. */
    void (*assign)(const void *net, const void *inputs, int scene, int layer, const OvExample *example,
                   const OvRows *values, GArray *matches);

    /* Adds the preset's own terms to `terms` and their gradients to `gradients`, each match's times `scale`
     * (1 / P) and its object's weight, and carries d_quality (already scaled) on to the code. Or NULL. */
    void (*own_loss)(const void *net, const void *inputs, int scene, int layer, const OvExample *example,
                     const OvRows *values, const GArray *matches, float scale, OvRows *gradients,
                     double terms[OV_TERMS]);

    /* Appends to `found` (OvFound) the scene's boxes that score `min_score` or more, given all its layers.
     * The caller suppresses duplicates. */
    void (*decode)(const void *net, const void *inputs, int scene, const OvRows *layers, int n_layers,
                   float min_score, GArray *found);
} OvPreset;

extern const OvPreset ov_preset_sparse, ov_preset_uni3detr;

/* A scan as a download or a capture holds it, on its way into a scenes file. */
#pragma once

#include "geom/depth_view.h"
#include "geom/distortion.h"
#include "store/boxes.h"
#include "store/scenes.h"

enum { OV_SHOT_JPEG_QUALITY = 95 }; /* where colour must be encoded */

/* Where an image lies: a whole file, `size` bytes inside one, or wherever `load` finds it. */
typedef struct OvStored {
    const char *file;
    gboolean inside;
    uint64_t offset, size;
    gboolean raw; /* bare samples, of the camera's size */
    /* Returns what an image file would hold, or the bare samples. Any thread, any order, perhaps more than
     * once. `file` is then for messages, and `offset`, `size` and `context` are the loader's. */
    GBytes *(*load)(const struct OvStored *at, GError **error);
    void *context; /* see ov_scan_own() */
} OvStored;

/* A frame and the way to its images. A camera of size 0 takes its image's; any other must match it. */
typedef struct {
    OvFrame frame;
    OvStored color_at, depth_at;         /* color_at.file is NULL without colour */
    float depth_gain;                    /* stored units for each unit of an EXR or NPY file; otherwise 1 */
    OvStored confidence_at;              /* of each depth reading; its file is NULL without one */
    int min_confidence;                  /* readings under it are dropped */
    OvDistortion color_lens, depth_lens; /* undone as the images are loaded */
    OvDepthKind depth_kind;              /* which becomes z as it is loaded */
    float inverse_product;               /* as for ov_view_convert() */
    gboolean contradicts;                /* the scan's other frames */
    const char *label_file;              /* an image of each pixel's class, or NULL */
    int quarter_turns;                   /* clockwise, that would stand its images upright */
    GBytes *color, *depth;               /* once loaded, as a scenes file keeps them */
} OvShot;

/* Something left out. Those with the same `what` are counted together. */
typedef struct {
    const char *what; /* "frames with an invalid pose"; static */
    const char *place;
} OvSkip;

typedef struct {
    const char *name;
    gboolean is_frame;     /* one shot that is a scene by itself, under the scan's name */
    gboolean check_frames; /* against each other, as they are chosen */
    OvRigid world_from_source;
    GArray *shots;          /* of OvShot */
    OvPoints *points;       /* a mesh's vertices or a point cloud; NULL where depth gives them */
    OvBoxes *truth;         /* of one scene; NULL where not annotated */
    int32_t *point_label;   /* (points->n) into truth->classes, -1 for none; NULL without labelled points */
    const char *boxes_file; /* a boxes.csv in the scan's own folder, or NULL */
    GArray *skips;          /* of OvSkip */
    GStringChunk *text;
    GPtrArray *owned; /* of GBytes */
} OvScan;

OvScan *ov_scan_new(const char *name);
void ov_scan_free(OvScan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvScan, ov_scan_free)

/* A string that lives as long as the scan. */
const char *ov_scan_text(OvScan *scan, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Has `data` live as long as the scan, and returns it. */
void *ov_scan_own(OvScan *scan, void *data, GDestroyNotify free_data);

/* Adds a shot with the identity pose and depth in millimetres. The pointer lasts until the next is added. */
OvShot *ov_scan_add_shot(OvScan *scan);

static inline OvShot *ov_scan_shot(const OvScan *scan, size_t index)
{
    return &g_array_index(scan->shots, OvShot, index);
}

/* The name of the scene that a shot is by itself. */
char *ov_shot_scene_name(const OvScan *scan, size_t shot);

/* `keep` has an entry for each shot. */
void ov_scan_keep_shots(OvScan *scan, const gboolean *keep);

/* `frame` is NULL for the scan itself. */
void ov_scan_skip(OvScan *scan, const char *what, const char *frame);

/* Marks the scan as annotated, though it may get no box. */
void ov_scan_annotate(OvScan *scan);
/* A box that is not finite, or has no volume, is skipped. */
void ov_scan_add_box(OvScan *scan, OvBox box, const char *label);

/* Skips the shots whose pose is invalid, or contradicts the others. */
void ov_scan_drop_lost(OvScan *scan);
/* Moves the poses and points from the source's coordinates into the world. */
void ov_scan_place(OvScan *scan, const OvRigid *world_from_source);

/* Width and height, from the header of an image file. */
OV_CHECKED gboolean ov_image_file_size(int size[2], const char *path, GError **error);

/* The same for a stored image. Bare samples, and a part of a file, have the size of `camera`. */
OV_CHECKED gboolean ov_stored_size(int size[2], const OvStored *at, const OvCamera *camera, GError **error);

/* The median reading of EXR or NPY depth, in the file's unit: 0 without a reading, NaN for other formats. */
OV_CHECKED gboolean ov_stored_median(double *median, const OvStored *at, GError **error);

/* Loads shot->depth, unless it is there, and returns the decoded units. */
OV_CHECKED uint16_t *ov_shot_load_depth(OvShot *shot, GError **error);
/* Loads shot->color, unless it is there. Load depth first. */
OV_CHECKED gboolean ov_shot_load_color(OvShot *shot, GError **error);
/* What its name gains where loading changes its picture, so that detections made on the recorded one cannot
 * be taken for this one's: "", "-upright", "-undistorted" or both. */
const char *ov_shot_mark(const OvShot *shot);
/* Does a loaded shot's quarter turns to its images, cameras and pose, and to `units`. */
OV_CHECKED gboolean ov_shot_turn_upright(OvShot *shot, uint16_t *units, GError **error);
/* Puts the file, and the frame if it holds many, before the message in *error. */
gboolean ov_shot_fail_in(GError **error, const OvShot *shot, const OvStored *at);
void ov_shot_unload(OvShot *shot);

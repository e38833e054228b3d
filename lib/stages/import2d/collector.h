/* Gathers other programs' 2D detections, in any order and in constant memory, and writes them by scene
 * and frame. Each format's reader feeds it. */
#pragma once

#include "stages/import2d/bbox.h"
#include "store/detections.h"
#include "store/scenes.h"
#include "store/vocab.h"

typedef struct OvCollector OvCollector;

/* `vocab` may be NULL: the classes are then the detector's own. `bbox` is the user's. */
OV_CHECKED OvCollector *ov_collector_new(const char *output, OvScenes *scenes, const OvVocab *vocab,
                                         double min_score, OvBboxReading bbox, GError **error);
void ov_collector_free(OvCollector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvCollector, ov_collector_free)

/* An image that the detector looked at. */
typedef struct {
    int frame;            /* negative if it is none of the scenes' frames */
    double width, height; /* that its boxes refer to */
} OvSeenImage;

/* Finds the frame for a file name. A size of 0 is the frame's own. */
OV_CHECKED gboolean ov_collector_see(OvSeenImage *image, OvCollector *collector, const char *file_name,
                                     double width, double height, GError **error);
/* The same for a frame of one of our own files. */
OvSeenImage ov_collector_see_frame(OvCollector *collector, const char *scene, const char *frame);
/* For a format that leaves no trace of an image without detections. */
void ov_collector_see_all(OvCollector *collector);

/* Whether the file name could be of one of the frames. */
gboolean ov_collector_knows(const OvCollector *collector, const char *file_name);

/* The label for a detector's name, or -1 if the vocabulary has no such class. */
int ov_collector_label(OvCollector *collector, const char *name);

/* How the format writes the boxes that follow. Returns that, with what the user said instead. */
OvBboxReading ov_collector_expect(OvCollector *collector, OvBboxForm form, double scale);
/* Checks the boxes since the last call. */
OV_CHECKED gboolean ov_collector_check_boxes(OvCollector *collector, GError **error);

/* Whether a detection would be kept; one that would not is counted, and need not be decoded or added. `box`
 * is its four numbers as they are written, or NULL. */
gboolean ov_collector_wants(OvCollector *collector, const OvSeenImage *image, const double *box, int label,
                            double score);
/* Without a `box` it takes the mask's bounds. Class scores and vectors are kept where ov_collector_info()
 * says so. */
OV_CHECKED gboolean ov_collector_add(OvCollector *collector, const OvSeenImage *image, const double *box,
                                     OvDetection detection, GError **error);

/* What the output holds; a reader of our own files changes it before the first detection. */
OvDetectionsInfo *ov_collector_info(OvCollector *collector);
/* `source` names the input in messages. */
OV_CHECKED gboolean ov_collector_commit(OvCollector *collector, const char *source, GError **error);

/* The readers */

typedef enum { OV_CATEGORY_ID, OV_CATEGORY_FROM_0, OV_CATEGORY_FROM_1 } OvCategoryNumbers;

/* COCO or LVIS results, streamed; `path` may also be an annotation file whose annotations have scores. */
OV_CHECKED gboolean ov_collect_coco(OvCollector *collector, const char *path, const char *index,
                                    OvCategoryNumbers numbers, GError **error);
/* One image's file from Grounded-SAM 1 or 2. Version 1 does not name its image: `image_name` does. */
OV_CHECKED gboolean ov_collect_grounded_sam(OvCollector *collector, const char *path, const char *image_name,
                                            GError **error);

/* What the YOLO files of one input share. */
typedef struct {
    GArray *labels;            /* (int) by class number */
    size_t n_polygons, n_four; /* lines with three points or more, and with four numbers */
    gboolean boxes_given;      /* the user said that four numbers are a box */
    size_t n_short;            /* lines that were passed over */
} OvYolo;

/* The labels (int) of YOLO's class numbers, from a list of classes. */
OV_CHECKED GArray *ov_collect_yolo_names(OvCollector *collector, const char *path, GError **error);
/* Call it for every file first: among polygons, four numbers are two points and no box. */
OV_CHECKED gboolean ov_yolo_count_lines(OvYolo *yolo, const char *path, GError **error);
OV_CHECKED gboolean ov_collect_yolo(OvCollector *collector, OvYolo *yolo, const char *path,
                                    const char *image_name, GError **error);

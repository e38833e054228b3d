/* The ways in which four numbers make a 2D box, and the check that boxes, so read, lie in their images. */
#pragma once

#include "base/error.h"

typedef enum { OV_BBOX_USUAL, OV_BBOX_XYWH, OV_BBOX_XYXY, OV_BBOX_CXCYWH, OV_BBOX_YXYX } OvBboxForm;

/* All zero is "as the format has it". */
typedef struct {
    OvBboxForm form;
    double scale[2]; /* the numbers for the image's whole width and height, or OV_BBOX_PIXELS */
} OvBboxReading;

#define OV_BBOX_PIXELS (-1)

/* From the values of --bbox and --bbox-scale, which may be NULL. */
OV_CHECKED gboolean ov_bbox_reading_parse(OvBboxReading *reading, const char *form, const char *scale,
                                          GError **error);
/* `given`, with what it leaves open taken from `usual`. */
OvBboxReading ov_bbox_reading_or(OvBboxReading given, OvBboxReading usual);

/* x0, y0, x1, y1 as fractions of an image of this width and height. */
void ov_bbox_corners(double corners[4], const double numbers[4], OvBboxReading reading, const double size[2]);

typedef struct OvBboxCheck OvBboxCheck;

OvBboxCheck *ov_bbox_check_new(void);
void ov_bbox_check_free(OvBboxCheck *check);

void ov_bbox_check_add(OvBboxCheck *check, const double numbers[4], OvBboxReading reading,
                       const double size[2], int frame);
/* Fails with the figure and the options to try. Boxes that keep to a part of their images pass only if
 * `scale_given`. */
OV_CHECKED gboolean ov_bbox_check_finish(const OvBboxCheck *check, gboolean scale_given, GError **error);

/* What one pass over a ROS bag keeps: where its images lie, its calibrations and its transforms. */
#pragma once

#include "base/output.h"
#include "formats/ros/bag.h"
#include "formats/ros/pixels.h"
#include "geom/transforms.h"
#include "stages/import/captures/bag/options.h"

/* Both begin with their time in seconds, for ov_nearest_in_time(). */
typedef struct {
    double time;
    OvBagPlace place;
} OvBagImage;

typedef struct {
    double time; /* from which it holds */
    OvRosCalibration calibration;
} OvBagCalibration;

typedef struct {
    char *name;
    OvRosType type;
    char *frame;     /* of its first good message; not for transforms */
    OvPixels pixels; /* of that, for images */
    OvLink *link;    /* for odometry */
    GArray *entries; /* of OvBagImage or OvBagCalibration, by time */
    size_t n_good, n_bad;
    GError *fault; /* of the first bad message */
} OvBagTopic;

typedef struct {
    OvBag *bag;
    const OvBagOptions *options;
    OvNames *names;
    GPtrArray *topics;     /* of OvBagTopic, in the order of `names` */
    OvTransformTree *tree; /* a link's source is its topic's number; odometry is not joined */
    GHashTable *links;     /* by source, parent and child */
    OvOutput *poses;       /* a temporary file of all timed poses, since few of them will be needed */
    GArray *transforms;    /* of the message in hand */
    size_t entry_bytes;
} OvBagIndex;

OV_CHECKED OvBagIndex *ov_bag_index_new(const char *path, const OvBagOptions *options, GError **error);
void ov_bag_index_free(OvBagIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvBagIndex, ov_bag_index_free)

static inline OvBagTopic *ov_bag_topic(const OvBagIndex *index, size_t number)
{
    return index->topics->pdata[number];
}

/* Reads the poses of the path's links. */
OV_CHECKED gboolean ov_bag_index_load(OvBagIndex *index, const GArray *path, GError **error);

/* The training scenes, ready for the loader. Each is decoded and downsampled once, before the first step,
 * into an unnamed temporary file: so bad input shows at once, an epoch decodes nothing, and memory holds only
 * boxes.
 */
#pragma once

#include "stages/train/targets.h"

/* Points in the temporary file: a scene's, or one object's. */
typedef struct {
    off_t at;
    int n_points;
    float floor_z;
} OvStoredPoints;

/* A high-weight object, cut out for copy-paste augmentation. */
typedef struct {
    OvStoredPoints cloud;
    OvObject object;
    OvRests rests; /* on the floor, on furniture or on a wall */
} OvPiece;

/* A scene, or one tile of a building, with the targets that lie in it, in its frame. */
typedef struct {
    OvStoredPoints cloud;
    OvSceneTargets targets;
} OvStoredExample;

typedef struct {
    const OvTargets *targets;
    const OvNames *names; /* of the scenes file */
    gboolean colour;      /* FALSE also if it is optional, and every point is grey */
    int file;
    GArray *examples; /* OvStoredExample; the calls below take a place in it as `scene` */
    /* On the floor, then raised (on furniture or a wall): a GArray of OvPiece for each class that has any. */
    GPtrArray *pieces[2];
    guint64 digest; /* of all names, points and targets */
} OvDatasetCache;

/* `scenes` and `targets` must outlive it. */
OV_CHECKED OvDatasetCache *ov_dataset_cache_new(OvScenes *scenes, const OvTargets *targets,
                                                const OvTrainOptions *options, GError **error);
void ov_dataset_cache_free(OvDatasetCache *dataset);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvDatasetCache, ov_dataset_cache_free)

const char *ov_dataset_cache_name(const OvDatasetCache *dataset, size_t scene);

/* Fills a zeroed example. Any thread may call these two. */
OV_CHECKED gboolean ov_dataset_cache_read(OvExample *example, const OvDatasetCache *dataset, size_t scene,
                                          GError **error);
/* Adds the cloud's points to the example's. */
OV_CHECKED gboolean ov_dataset_cache_append(OvExample *example, const OvDatasetCache *dataset,
                                            const OvStoredPoints *cloud, GError **error);

/* Adds bytes to a hash that tells runs apart. It is not cryptographic. */
guint64 ov_digest(guint64 digest, const void *bytes, size_t size);

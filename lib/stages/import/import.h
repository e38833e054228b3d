/* From a download or a capture to a scenes file and its ground truth. */
#pragma once

#include "stages/import/source.h"

typedef struct {
    OvSourceOptions source;
    const char *split; /* as for ov_source_choose() */
    OvShard shard;
    const char *index; /* a COCO index that chooses the frames, or NULL */
    const char *boxes; /* ground truth, in place of the source's own; or NULL */
    int max_frames;    /* of a scan, as for ov_choose_frames() */
    int stride;
    double voxel_m; /* of fused depth */
} OvImportOptions;

/* `truth_path` may be NULL. */
OV_CHECKED gboolean ov_import(const char *scenes_path, const char *truth_path, const char *source_path,
                              const OvImportOptions *options, GError **error);

/* The file of boxes for all scans, or NULL. */
char *ov_import_boxes_path(const OvSource *source, const OvImportOptions *options);

typedef enum {
    OV_LIST_SCANS,  /* the scans that ov_import() would take */
    OV_LIST_INPUTS, /* the files that it would read */
    OV_LIST_DIGEST  /* a digest of those files' names, sizes and times, and then the scans */
} OvListing;

/* Prints them, one a line. */
OV_CHECKED gboolean ov_import_list(const char *source_path, OvListing what, const OvImportOptions *options,
                                   GError **error);

/* A folder of scans in some dataset's layout, behind one interface. */
#pragma once

#include "base/tool.h"
#include "formats/scan.h"
#include "formats/scannet/labels.h"
#include "stages/import/inputs.h"

typedef struct {
    const char *dataset;    /* NULL to tell it from the files */
    const char *annotation; /* SUN RGB-D: v1, v2 or json; NULL for the first of them that is there */
    const char *capture;    /* a capture.yaml for every capture */
    const char *labels;     /* ScanNet's table of labels */
    gboolean by_frames;     /* every frame is a scene */
} OvSourceOptions;

#define OV_BOXES_FILE "boxes.csv"

typedef struct OvSource OvSource;

typedef struct {
    /* The scans of "train", "val" or "test", present or not. Sets split_file. NULL for own captures. */
    GStrv (*split)(OvSource *source, const char *split, GError **error);
    /* Reads what the chosen scans share, once, before any scan. */
    gboolean (*prepare)(OvSource *source, GError **error);
    /* Describes the scan, in the world's coordinates, with its invalid poses left in. Any thread. */
    gboolean (*read)(OvScan *scan, const OvSource *source, size_t index, GError **error);
    /* These add the files that `prepare` would use, and those that `read` would. Any thread. */
    gboolean (*shared_inputs)(OvInputs *files, const OvSource *source, GError **error);
    gboolean (*inputs)(OvInputs *files, const OvSource *source, size_t index, GError **error);
    GDestroyNotify free_state;
    /* Whether boxes that do not say otherwise are in the source's coordinates, and not the world's. */
    gboolean boxes_in_source;
} OvDatasetLayout;

struct OvSource {
    const OvDatasetLayout *layout;
    void *state;
    char *root;
    OvSourceOptions options;
    OvProtocol protocol;
    OvNames *scans; /* those that are there, in order */
    size_t *chosen; /* (n_chosen) positions in `scans`, rising */
    size_t n_chosen;
    char *split_file;          /* that chose among them, if one did */
    OvLabelTable *label_table; /* what the values of label images mean, where the table is there */
};

/* Lists the scans without reading them. Finding none is an error. */
OV_CHECKED OvSource *ov_source_open(const char *path, const OvSourceOptions *options, GError **error);
void ov_source_free(OvSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvSource, ov_source_free)

/* Chooses one shard of a split: "all", "train", "val", "test" or a file that lists its scans. `absent` gets
 * the listed names that are not there. A split with no scan is an error. */
OV_CHECKED gboolean ov_source_choose(OvSource *source, const char *split, OvShard shard, OvNames *absent,
                                     GError **error);

/* ---- For the layouts ---- */

/* Each lists the scans of its layout under source->root, and takes the source if there are any. */
OV_CHECKED gboolean ov_scannet_find(OvSource *source, GError **error);
OV_CHECKED gboolean ov_sunrgbd_find(OvSource *source, GError **error);
OV_CHECKED gboolean ov_captures_find(OvSource *source, GError **error);

/* Whether it has what tells a SUN RGB-D frame from a plain capture. */
gboolean ov_is_sunrgbd_frame(const char *folder);

/* The entries of a list of names, however they are separated or quoted. A line that is one of the `known`
 * names, which may be NULL, stays whole. */
OV_CHECKED GStrv ov_read_name_list(const char *path, const OvNames *known, GError **error);

/* The evaluation protocol: what a file's scenes and boxes mean. Import sets it, every stage copies it to its
 * output, and score tables state it. */
#pragma once

#include "store/h5.h"

#define OV_PROTOCOL_WORD 32

/* An empty word is "not known", as in boxes from CSV. */
typedef struct {
    char dataset[OV_PROTOCOL_WORD];     /* sunrgbd, scannet, custom, synthetic */
    char unit[OV_PROTOCOL_WORD];        /* what a scene is: room, frame */
    char coordinates[OV_PROTOCOL_WORD]; /* world (the scenes file's, z up), source (the user's own), camera */
    char annotation[OV_PROTOCOL_WORD];  /* the version of the ground truth: v1, v2 */
    gboolean axis_aligned;              /* the dataset's boxes have no yaw */
    gboolean seen_extent;               /* they enclose only the scanned part of an object: not amodal */
} OvProtocol;

void ov_protocol_write(OvH5 *file, const OvProtocol *protocol);
OvProtocol ov_protocol_read(OvH5 *file);
/* Refuses, naming both files, a pair whose known dataset, unit or coordinates differ. */
OV_CHECKED gboolean ov_protocol_check(const OvProtocol *a, const char *path_a, const OvProtocol *b,
                                      const char *path_b, GError **error);
/* Such as "scannet, whole rooms, axis-aligned boxes"; NULL if nothing is known. */
char *ov_protocol_describe(const OvProtocol *protocol);

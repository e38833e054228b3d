/* What a dataset's boxes look like: options that every discovery tool shares. */
#pragma once

#include "store/protocol.h"

/* NULL leaves the choice to the scenes file. */
typedef struct {
    char *yaw;    /* free or zero */
    char *extent; /* whole or seen */
} OvShapeOptions;

/* The two entries of an option table. */
#define OV_SHAPE_ENTRIES(shape)                                                                              \
    {"yaw",                                                                                                  \
     0,                                                                                                      \
     0,                                                                                                      \
     G_OPTION_ARG_STRING,                                                                                    \
     &(shape).yaw,                                                                                           \
     "free, or zero for axis-aligned boxes (default: as the dataset's)",                                     \
     "NAME"},                                                                                                \
    {                                                                                                        \
        "extent", 0, 0, G_OPTION_ARG_STRING, &(shape).extent,                                                \
            "whole objects, or what was seen of them (default: as the dataset's)", "whole|seen"              \
    }

/* Lets the options override the protocol. */
OV_CHECKED gboolean ov_shape_apply(OvProtocol *protocol, const OvShapeOptions *shape, GError **error);

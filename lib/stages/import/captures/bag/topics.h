/* Choosing a bag's topics. Where the choice is open, the error lists them and names the setting. */
#pragma once

#include "stages/import/captures/bag/index.h"

typedef struct {
    const OvBagTopic *images; /* NULL for a bag without colour */
    const OvBagTopic *info;   /* NULL if no CameraInfo is known to be its own */
    gboolean rectified;
} OvBagStream;

OV_CHECKED gboolean ov_bag_choose_streams(OvBagStream *color, OvBagStream *depth, const OvBagIndex *index,
                                          GError **error);

/* The topics (OvBagTopic) of this type that have a good message. */
GPtrArray *ov_bag_topics_of(const OvBagIndex *index, OvRosType type);
/* The one of the `candidates` that `key` in capture.yaml calls `name`. */
OV_CHECKED const OvBagTopic *ov_bag_named_topic(const OvBagIndex *index, const GPtrArray *candidates,
                                                const char *key, const char *name, GError **error);
/* Asks for `key` to name one of them. Returns FALSE. */
gboolean ov_bag_ask_which(const GPtrArray *candidates, const char *key, GError **error);

/* ROS 2 bags: the messages of a folder or a file, in MCAP or SQLite. Memory does not grow with their size. */
#pragma once

#include "base/error.h"
#include "formats/ros/cursor.h"

enum { OV_BAG_MAX_MB = 256 }; /* of one message or chunk, packed or not */

/* Where a message lies. */
typedef struct {
    uint64_t at;     /* its row; or the offset in the file of its bytes, or of their compressed chunk */
    uint32_t within; /* its offset in that chunk, or 0 */
    uint32_t size, file;
} OvBagPlace;

typedef struct {
    /* Returns a number for the topic's messages, or -1 to pass over them. A topic may come more than once. */
    int (*topic)(void *context, const char *name, const char *type, const char *serialization);
    gboolean (*message)(void *context, int topic, int64_t log_ns, OvBagPlace place, OvSpan bytes,
                        GError **error);
    void *context;
} OvBagVisitor;

/* Whether the path is a bag's file, or a folder that holds the parts of one bag. */
gboolean ov_is_bag(const char *path);
/* The paths of its parts, in order. */
OV_CHECKED GStrv ov_bag_files(const char *path, GError **error);

typedef struct OvBag OvBag;

/* Visits the messages in the files' order. A file that was cut short gives what it holds, with a note. */
OV_CHECKED OvBag *ov_bag_read(const char *path, const OvBagVisitor *visitor, GError **error);
void ov_bag_free(OvBag *bag);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvBag, ov_bag_free)

/* A visited message again. Any thread. */
OV_CHECKED GBytes *ov_bag_fetch(OvBag *bag, OvBagPlace place, GError **error);

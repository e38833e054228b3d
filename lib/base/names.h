/* An ordered set of strings, since files are joined by scene name and class name. */
#pragma once

#include "base/error.h"

typedef struct {
    char **name; /* (n), then NULL */
    size_t n;
    GPtrArray *array;
    GHashTable *index;
} OvNames;

OvNames *ov_names_new(void);
void ov_names_free(OvNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvNames, ov_names_free)

/* The name's position, appending it if it is new. */
int ov_names_add(OvNames *names, const char *name);
/* The name's position, or -1. */
int ov_names_find(const OvNames *names, const char *name);

/* How many names are in both. */
size_t ov_names_shared(const OvNames *a, const OvNames *b);

/* Fails if the file at `path` has scenes, but none that `other_path` has: they are about different data. */
OV_CHECKED gboolean ov_check_scenes_shared(const OvNames *scenes, const char *path, const OvNames *others,
                                           const char *other_path, GError **error);

/* Whether any of the patterns, with * and ?, matches. NULL matches every name. */
gboolean ov_name_matches(const char *name, char *const *patterns);

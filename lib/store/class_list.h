/* Lists of class names, as people and detectors write them. */
#pragma once

#include "base/tree.h"

typedef struct {
    GPtrArray *names; /* of char *, in the file's order */
    GArray *numbers;  /* of gint64: each name's, or empty if the list gives none */
} OvClassList;

void ov_class_list_free(OvClassList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvClassList, ov_class_list_free)

/* Sets *list if the file is a list of names, as text or as another program's YAML or JSON. Any other YAML
 * goes to *tree. */
OV_CHECKED gboolean ov_class_list_read(OvClassList **list, json_t **tree, const char *path, GError **error);

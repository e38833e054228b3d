/* JSON and YAML, both as Jansson trees. */
#pragma once

#include "base/error.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* As a GDestroyNotify. */
void ov_json_free(void *tree);

enum { OV_JSON_MAX_MB = 256, OV_YAML_MAX_MB = 32 };

OV_CHECKED json_t *ov_json_read(const char *path, GError **error);

/* Every scalar is a string (a class may be called "no" or "007"), but an empty or null one is JSON's null,
 * as is an empty file. A key given twice is an error. */
OV_CHECKED json_t *ov_yaml_read(const char *path, GError **error);
/* `name` stands for the text in messages. */
OV_CHECKED json_t *ov_yaml_parse(const char *text, const char *name, GError **error);
/* A list of scalars goes on one line. */
char *ov_yaml_format(json_t *tree);

/* A finite number, from a JSON number or a string that holds one. `node` may be NULL. */
OV_CHECKED gboolean ov_tree_number(double *value, const json_t *node);
/* Exactly n of them, from a list, which may be nested (a matrix by rows). */
OV_CHECKED gboolean ov_tree_numbers(double *values, size_t n, const json_t *node);

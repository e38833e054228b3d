/* The model file: a detector's preset and settings, its training classes, and its weights. */
#pragma once

#include "store/classes.h"
#include "store/h5.h"

typedef struct {
    char *preset;
    char *encoder; /* as in OvClasses; NULL for a class-agnostic model, which has one name */
    int text_width;
    OvClassLevel classes; /* without of_class */
} OvModelHeader;

void ov_model_header_clear(OvModelHeader *header);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvModelHeader, ov_model_header_clear)

/* Training's checkpoints hold a model's entries too, and are read as models. */
#define OV_CHECKPOINT_KIND "checkpoint"

/* Add the header, settings and weights, then call ov_h5_commit(). */
OV_CHECKED OvH5 *ov_model_create(const char *path, GError **error);
void ov_model_write_header(OvH5 *file, const OvModelHeader *header);
void ov_model_write_setting(OvH5 *file, const char *name, const double *values, size_t count);
void ov_model_write_weights(OvH5 *file, const char *name, const float *values, size_t rows, size_t cols);
/* `encoder` is NULL if it is the classes' own. */
void ov_model_write_prototypes(OvH5 *file, const float *values, size_t rows, size_t cols,
                               const char *encoder);

/* Whether the file says that it is a model or a checkpoint; FALSE too if it cannot be read. */
gboolean ov_is_model_file(const char *path);
/* Fills a zeroed `header`. */
OV_CHECKED OvH5 *ov_model_open(const char *path, OvModelHeader *header, GError **error);
/* Leaves `values` as they are if the file has no such setting. */
OV_CHECKED gboolean ov_model_read_setting(double *values, size_t count, OvH5 *file, const char *name,
                                          GError **error);
/* Sets *values to (*rows, *cols); a model without prototypes has no rows. */
OV_CHECKED gboolean ov_model_read_prototypes(float **values, size_t *rows, size_t *cols, char **encoder,
                                             OvH5 *file, GError **error);
gboolean ov_model_has_weights(OvH5 *file, const char *name, size_t rows, size_t cols);
/* Fails unless the file has these weights, in this shape. */
OV_CHECKED gboolean ov_model_read_weights(float *values, size_t rows, size_t cols, OvH5 *file,
                                          const char *name, GError **error);

/* Text vectors that are computed once. A model's are kept in one HDF5 file of the kind "texts", with the
 * datasets `prompts` and `vectors`. ov3d ships such a file for SigLIP and the table of indoor classes. */
#pragma once

#include "models/pretrained/checkpoint.h"

/* Unit vectors (names, joint_width) for the NULL-terminated names: the shipped ones, else those under the
 * folder `cache`, else the text tower's, on the CPU, which join the cache. `cache` and `template` may be
 * NULL. The result is the same to the bit with or without a cache, and runs may share one. */
OV_CHECKED float *ov_text_vectors(const OvCheckpoint *checkpoint, const char *template, char *const *names,
                                  const char *cache, GError **error);

/* The name of the checkpoint's file, in a cache and in the shipped data. Free with g_free(). */
char *ov_texts_file_name(const OvCheckpoint *checkpoint);

/* Writes such a file from the text tower alone, in a byte a value, for shipping. */
OV_CHECKED gboolean ov_texts_write_compact(const char *path, const OvCheckpoint *checkpoint,
                                           const char *template, char *const *names, GError **error);

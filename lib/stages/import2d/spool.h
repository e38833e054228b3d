/* Bytes that come in any order, kept in a temporary file and read back by group. */
#pragma once

#include "base/error.h"

typedef struct OvSpool OvSpool;

/* The file lies beside `output`, which errors name. */
OV_CHECKED OvSpool *ov_spool_new(const char *output, size_t n_groups, GError **error);
void ov_spool_free(OvSpool *spool);

void ov_spool_add(OvSpool *spool, size_t group, const void *bytes, size_t size);
/* Ends the adding, and reports any write that failed. */
OV_CHECKED gboolean ov_spool_finish(OvSpool *spool, GError **error);
/* The group's bytes, in the order in which they came. */
OV_CHECKED GByteArray *ov_spool_read(const OvSpool *spool, size_t group, GError **error);

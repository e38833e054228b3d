/* Short digests that tell whether a file, or anything in a folder, has changed. */
#pragma once

#include "base/error.h"

/* The fingerprint of a path at which there is nothing. */
#define OV_ABSENT "absent"

typedef enum {
    OV_BY_CONTENT, /* the bytes, and in a folder the relative names */
    OV_BY_STATUS   /* sizes and modification times in place of the bytes: no file is read */
} OvFingerprintKind;

/* Neither kind depends on where the path lies. Entries whose names start with ".ov3d-" do not count. */
OV_CHECKED char *ov_fingerprint(const char *path, OvFingerprintKind kind, GError **error);
char *ov_fingerprint_text(const char *text);

/* The Point Cloud Library's PCD files. */
#pragma once

#include "formats/cloud.h"

/* From any of the three encodings. A NUL must follow the bytes. Errors give the cause alone. */
OV_CHECKED OvCloud *ov_pcd_decode(GBytes *bytes, GError **error);

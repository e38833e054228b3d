/* A count of boxes by class, in English: "4 chairs, 2 mugs, 1 table". */
#pragma once

#include "store/boxes.h"

/* Lines that end in a newline, summed over the scenes, commonest class first. Free with g_free(). */
char *ov_inventory(const OvBoxes *boxes);

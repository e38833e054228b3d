/* Floats as text files hold them. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

enum { OV_FLOAT_TEXT = 32 };

/* With the fewest digits that parse back to the same float, and no negative zero. Returns `text`. */
static inline const char *ov_float_text(char text[OV_FLOAT_TEXT], float value)
{
    for (int digits = 7; digits <= 9; digits++) {
        snprintf(text, OV_FLOAT_TEXT, "%.*g", digits, value + 0.0);
        if (strtof(text, NULL) == value)
            break;
    }
    return text;
}

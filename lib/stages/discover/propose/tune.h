#pragma once
#include <stdlib.h>
#define T(name, value)                                                                                       \
    (__extension__({                                                                                         \
        static float v_;                                                                                     \
        static int set_;                                                                                     \
        if (!set_) {                                                                                         \
            const char *e_ = getenv("T_" #name);                                                             \
            v_ = e_ ? (float)atof(e_) : (float)(value);                                                      \
            set_ = 1;                                                                                        \
        }                                                                                                    \
        v_;                                                                                                  \
    }))

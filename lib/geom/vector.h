/* Marks a function whose loops the compiler vectorises, for the widest unit found at run time. */
#pragma once

#ifdef __x86_64__
#define OV_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define OV_VECTORISED
#endif

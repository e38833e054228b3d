/* Counter-based random numbers: a stream depends on its key alone, never on threads or order of work. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} OvRandom;

/* SplitMix64's finaliser; also a good hash of an integer. */
static inline uint64_t ov_mix64(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

/* The stream for a seed, a name (a scene, a parameter, a purpose) and an index (a step, a frame). */
OvRandom ov_random(uint64_t seed, const char *name, uint64_t index);

static inline uint64_t ov_random_bits(OvRandom *random)
{
    return ov_mix64(random->state += 0x9e3779b97f4a7c15U);
}

/* In [0, 1). */
static inline float ov_random_unit(OvRandom *random)
{
    return (float)(ov_random_bits(random) >> 40) * 0x1p-24F;
}

static inline float ov_random_between(OvRandom *random, float low, float high)
{
    return low + (high - low) * ov_random_unit(random);
}

/* Within +-limit. */
static inline float ov_random_within(OvRandom *random, double limit)
{
    return ov_random_between(random, (float)-limit, (float)limit);
}

static inline bool ov_random_chance(OvRandom *random, double probability)
{
    return ov_random_unit(random) < probability;
}

/* In [0, n), for n up to 2^32. */
static inline size_t ov_random_below(OvRandom *random, size_t n)
{
    return (size_t)((ov_random_bits(random) >> 32) * n >> 32);
}

float ov_random_normal(OvRandom *random);
/* Fills order (n) with 0..n-1, shuffled. */
void ov_random_permutation(size_t *order, size_t n, OvRandom *random);

#include "base/random.h"

#include <math.h>

OvRandom ov_random(uint64_t seed, const char *name, uint64_t index)
{
    OvRandom random = {seed};

    for (; *name; name++)
        random.state = ov_random_bits(&random) ^ (unsigned char)*name;
    random.state = ov_random_bits(&random) ^ index;
    return (OvRandom){ov_random_bits(&random)};
}

float ov_random_normal(OvRandom *random)
{
    float radius = sqrtf(-2 * logf(1 - ov_random_unit(random)));

    return radius * cosf(2 * (float)M_PI * ov_random_unit(random));
}

void ov_random_permutation(size_t *order, size_t n, OvRandom *random)
{
    for (size_t i = 0; i < n; i++) {
        size_t j = ov_random_below(random, i + 1);

        order[i] = i;
        order[i] = order[j];
        order[j] = i;
    }
}

/* Quickselect, which sorts no more than it must. */
#include "geom/quantile.h"

#include "base/random.h"

#include <stdbool.h>

/* Moves the values under the pivot, and with `or_equal` those that equal it, to the front; returns how many
 * they are. It has no branch on the values, since the CPU would guess half of those wrong. */
static inline size_t partition(float *values, size_t count, float pivot, bool or_equal)
{
    size_t front = 0;

    for (size_t i = 0; i < count; i++) {
        const float value = values[i];

        values[i] = values[front];
        values[front] = value;
        front += (size_t)(or_equal ? !(pivot < value) : value < pivot);
    }
    return front;
}

float ov_quantile(float *values, size_t count, float share)
{
    size_t wanted = (size_t)(share * (float)(count - 1) + 0.5f);
    OvRandom random = {0};

    for (;;) {
        const float pivot = values[ov_random_below(&random, count)];
        size_t front = partition(values, count, pivot, false);

        if (wanted < front) {
            count = front;
            continue;
        }
        if (front == 0 && wanted < (front = partition(values, count, pivot, true)))
            return pivot;
        values += front;
        count -= front;
        wanted -= front;
    }
}

/* Hoare's selection, which sorts no more than it must. */
#include "geom/quantile.h"

float ov_quantile(float *values, size_t count, float share)
{
    const ptrdiff_t wanted = (ptrdiff_t)(share * (float)(count - 1) + 0.5f);
    ptrdiff_t low = 0, high = (ptrdiff_t)count - 1;

    while (low < high) {
        const float pivot = values[wanted];
        ptrdiff_t i = low, j = high;

        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (pivot < values[j])
                j--;
            if (i <= j) {
                const float swapped = values[i];

                values[i++] = values[j];
                values[j--] = swapped;
            }
        }
        low = j < wanted ? i : low;
        high = wanted < i ? j : high;
    }
    return values[wanted];
}

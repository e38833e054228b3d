/* Medians and other quantiles. */
#pragma once

#include <stddef.h>

/* The value below which lies this share of them. Reorders the values; count > 0. */
float ov_quantile(float *values, size_t count, float share);

/* Steps' outputs that runs share, in CACHE/steps/KEY. Any of it may be deleted at any time. */
#pragma once

#include "stages/step/options.h"

/* Waits for any other run that is making this entry, and holds it until this process ends. */
OV_CHECKED gboolean ov_cache_lock(const OvStep *step, const char *key, GError **error);
gboolean ov_cache_has(const OvStep *step, const char *key);
/* The target is copied. The files of its folder, which are large and which nobody edits, are linked. */
OV_CHECKED gboolean ov_cache_fetch(const OvStep *step, const char *key, GError **error);
OV_CHECKED gboolean ov_cache_store(const OvStep *step, const char *key, GError **error);

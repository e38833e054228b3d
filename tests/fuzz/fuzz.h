/* What the fuzzers share. They run in the repository's root, and start from seeds/NAME. */
#pragma once

#include "store/scenes.h"

#include <sys/mman.h>
#include <unistd.h>

/* A path that lasts until its descriptor is closed. */
static inline char *hold(int *file, const void *data, size_t size)
{
    *file = memfd_create("fuzz", 0);
    g_assert(write(*file, data, size) == (ssize_t)size);
    return g_strdup_printf("/proc/self/fd/%d", *file);
}

/* For the readers that look up frames. */
static inline OvScenes *stored_scenes(void)
{
    static OvScenes *scenes;

    if (!scenes)
        scenes = ov_scenes_open("tests/stored/v1/scenes.h5", NULL);
    g_assert(scenes);
    return scenes;
}

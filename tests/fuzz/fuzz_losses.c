/* Training logs, as the report reads them. */
#include "stages/view/losses.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("fuzz", 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    g_autoptr(GError) error = NULL;

    g_assert(write(file, data, size) == (ssize_t)size);
    g_autoptr(json_t) log = ov_losses_read(path, &error);

    g_assert(error || json_array_size(json_object_get(log, "columns")) >= 2);
    close(file);
    return 0;
}

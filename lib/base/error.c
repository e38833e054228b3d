#include "base/error.h"

#include <errno.h>

GQuark ov_error_quark(void)
{
    return g_quark_from_static_string("ov3d-error");
}

gboolean ov_fail(GError **error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(OV_ERROR, OV_ERROR_FAILED, format, args));
    va_end(args);
    return FALSE;
}

gboolean ov_misuse(GError **error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(OV_ERROR, OV_ERROR_USAGE, format, args));
    va_end(args);
    return FALSE;
}

gboolean ov_fail_errno(GError **error, const char *path)
{
    return ov_fail(error, "%s: %s", path, g_strerror(errno));
}

gboolean ov_fail_in(GError **error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *place = g_strdup_vprintf(format, args);
    va_end(args);
    g_prefix_error(error, "%s: ", place);
    return FALSE;
}

#include "base/identity.h"

const char *ov_version(void)
{
    return OV_VERSION;
}

gboolean ov_is_tool_name(const char *name)
{
    g_auto(GStrv) tools = g_strsplit(OV_TOOLS, " ", -1);

    return g_strv_contains((const char *const *)tools, name);
}

char *ov_prefix_path(const char *relative)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *path = g_build_filename(program ? program : ".", "..", "..", relative, NULL);

    return g_canonicalize_filename(path, NULL);
}

char *ov_data_path(const char *name)
{
    g_autofree char *relative = g_build_filename("share", "ov3d", "data", name, NULL);

    return ov_prefix_path(relative);
}

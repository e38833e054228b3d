#include "formats/source.h"
gboolean ov_captures_find(OvSource *source, GError **error)
{
    return ov_fail(error, "%s: expected ScanNet's scans or SUN RGB-D's frames, found neither", source->root);
}

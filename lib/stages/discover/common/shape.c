#include "stages/discover/common/shape.h"

#include "base/tool.h"

gboolean ov_shape_apply(OvProtocol *protocol, const OvShapeOptions *shape, GError **error)
{
    static const char *const yaws[] = {"free", "zero", NULL}, *const extents[] = {"whole", "seen", NULL};

    return (!shape->yaw || ov_option_choice(&protocol->axis_aligned, "--yaw", shape->yaw, yaws, error)) &&
           (!shape->extent ||
            ov_option_choice(&protocol->seen_extent, "--extent", shape->extent, extents, error));
}

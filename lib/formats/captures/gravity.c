#include "formats/captures/gravity.h"

#include "formats/calibration.h"

enum { NORMALS_ACROSS = 48, PATCH_RADIUS = 2, PATCH_STEPS_ACROSS = 90, MIN_PATCH_PAIRS = 9 };

static const double DEGREE = G_PI / 180;
static const double MAX_ROUGHNESS = 0.012; /* of a flat patch, as a share of its depth */
/* People point a camera this far down, and up is sought this far from where that puts it. */
static const double USUAL_PITCH = 20 * DEGREE, SEARCH_ANGLE = 42 * DEGREE, SNAP_ANGLE = 1.5 * DEGREE;
static const double MIN_SUPPORT = 0.4, MIN_FIRMNESS = 0.02;
/* Surfaces that face down are no sign of a camera held upside down unless there are this many. */
static const double MANY_OPPOSED = 0.15;
/* Panning leaves the camera's most upright axis steadiest. An image's up that is less steady than its side by
 * the first is in doubt, and below the second it is certainly not up. */
static const double STEADINESS_MARGIN = 0.02, UNSTEADY = 0.7;
static const double NEAR_AXIS = 0.99, ROUGHLY_ALONG = 0.9; /* cosines */

static OvVector column(const OvRigid *pose, int k)
{
    return (OvVector){pose->m[0][k], pose->m[1][k], pose->m[2][k]};
}

/* A plane's inverse depth is linear in the pixel, so this fits a line to it each way, over opposite pairs of
 * pixels. The normal faces the camera; it is zero for a patch that is not flat. */
static OvVector patch_normal(const OvDepthView *view, int u, int v, int step)
{
    const OvCamera *camera = &view->camera;
    const uint16_t *centre = view->units + (ptrdiff_t)v * camera->width + u;
    double n = 0, sum = 0, squares = 0, xx = 0, xy = 0, yy = 0, xw = 0, yw = 0;

    for (int k = 1; k <= 2 * PATCH_RADIUS * (PATCH_RADIUS + 1); k++) {
        int y = (k + PATCH_RADIUS) / (2 * PATCH_RADIUS + 1), x = k - y * (2 * PATCH_RADIUS + 1);
        ptrdiff_t offset = ((ptrdiff_t)y * camera->width + x) * step;

        if (!centre[offset] || !centre[-offset] || MAX(centre[offset], centre[-offset]) == UINT16_MAX)
            continue;

        double ahead = 1.0 / centre[offset], behind = 1.0 / centre[-offset];

        n += 2;
        sum += ahead + behind;
        squares += ahead * ahead + behind * behind;
        xx += 2 * x * x;
        xy += 2 * x * y;
        yy += 2 * y * y;
        xw += x * (ahead - behind);
        yw += y * (ahead - behind);
    }
    if (n < 2 * MIN_PATCH_PAIRS)
        return (OvVector){0};

    double mean = sum / n, a = (yy * xw - xy * yw) / (xx * yy - xy * xy),
           b = (xx * yw - xy * xw) / (xx * yy - xy * xy);

    if (squares - sum * mean - a * xw - b * yw > n * pow(MAX_ROUGHNESS * mean, 2))
        return (OvVector){0};
    return ov_unit((OvVector){-a * camera->fx, -b * camera->fy,
                              a * ((float)u - camera->cx) + b * ((float)v - camera->cy) - mean * step});
}

static void add_normals(GArray *normals, const OvDepthView *view)
{
    int side = MAX(view->camera.width, view->camera.height);
    int step = MAX(side / PATCH_STEPS_ACROSS, 1), stride = MAX(side / NORMALS_ACROSS, 1),
        edge = PATCH_RADIUS * step;

    for (int v = edge; v < view->camera.height - edge; v += stride) {
        for (int u = edge; u < view->camera.width - edge; u += stride) {
            OvVector seen = patch_normal(view, u, v, step),
                     normal = ov_scaled(column(&view->pose, 0), seen.x);

            normal = ov_add_scaled(ov_add_scaled(normal, column(&view->pose, 1), seen.y),
                                   column(&view->pose, 2), seen.z);
            if (ov_length(normal) > 0)
                g_array_append_val(normals, normal);
        }
    }
}

static gboolean check_fit(const OvVertical *fit, GError **error)
{
    return (fit->support >= MIN_SUPPORT && fit->firmness >= MIN_FIRMNESS) ||
           ov_fail(error, "too little floor and wall is in view");
}

/* For a camera held on its side, where either end of `axis` may be up: floors outnumber ceilings. */
static gboolean up_from_sideways(OvVector *up, const GArray *normals, OvVector axis, GError **error)
{
    OvVertical fit = ov_fit_vertical(normals, ov_unit(axis), SEARCH_ANGLE);

    *up = ov_scaled(fit.direction, fit.facing > fit.opposed ? 1 : -1);
    return check_fit(&fit, error) &&
           (MAX(fit.facing, fit.opposed) > 2 * MIN(fit.facing, fit.opposed) + MIN_FIRMNESS ||
            ov_fail(error, "the camera was held sideways and saw little floor"));
}

gboolean ov_up_is_usual(OvVector up)
{
    return up.z > NEAR_AXIS || up.y > NEAR_AXIS;
}

gboolean ov_up_from_views(OvVector *up, const GArray *views, OvVector usual, GError **error)
{
    g_autoptr(GArray) normals = g_array_new(FALSE, FALSE, sizeof(OvVector));
    OvVector right = {0}, top = {0}, back = {0};

    for (guint i = 0; i < views->len; i++) {
        const OvDepthView *view = &g_array_index(views, OvDepthView, i);

        add_normals(normals, view);
        right = ov_add_scaled(right, column(&view->pose, 0), 1.0 / views->len);
        top = ov_add_scaled(top, column(&view->pose, 1), -1.0 / views->len);
        back = ov_add_scaled(back, column(&view->pose, 2), -1.0 / views->len);
    }
    if (ov_length(usual) > 0) {
        OvVertical fit = ov_fit_vertical(normals, usual, SNAP_ANGLE);

        *up = usual;
        if (fit.support >= MIN_SUPPORT && fit.facing >= fit.opposed &&
            ov_dot(fit.direction, usual) > cos(2 * SNAP_ANGLE))
            return TRUE;
    }
    if (ov_length(right) > ov_length(top) + STEADINESS_MARGIN)
        return ov_length(top) < UNSTEADY ? up_from_sideways(up, normals, right, error)
                                         : ov_fail(error, "the camera may have been held sideways");

    OvVertical fit =
        ov_fit_vertical(normals, ov_unit(ov_add_scaled(top, back, tan(USUAL_PITCH))), SEARCH_ANGLE);

    *up = fit.direction;
    /* Without a pan a wall passes for the floor. The hint is then the poses' own z or y across the image. */
    if (ov_length(top) < ov_length(right) + STEADINESS_MARGIN && !ov_up_is_usual(*up) &&
        MAX(fabs(right.y), fabs(right.z)) > ROUGHLY_ALONG)
        return ov_fail(error, "the camera may have been held sideways");
    return check_fit(&fit, error) && (fit.opposed < MAX(2 * fit.facing, MANY_OPPOSED) ||
                                      ov_fail(error, "the camera may have been held upside down"));
}

OvVector ov_snap_to_axis(OvVector up)
{
    OvVector axis = {round(up.x), round(up.y), round(up.z)};

    return ov_length(axis) == 1 && ov_dot(axis, up) > cos(SNAP_ANGLE) ? axis : up;
}

char *ov_up_describe(OvVector up)
{
    const double parts[] = {up.x, up.y, up.z};

    for (int k = 0; k < 3; k++)
        if (fabs(parts[k]) == 1)
            return g_strdup_printf("%c%c", parts[k] > 0 ? '+' : '-', 'x' + k);
    return g_strdup_printf("[%.4f, %.4f, %.4f]", up.x, up.y, up.z);
}

OvRigid ov_level_rotation(OvVector up)
{
    OvVector axis = ov_unit(ov_cross(up, (OvVector){0, 0, 1}));
    OvVector turn =
        ov_scaled(ov_length(axis) > 0 ? axis : (OvVector){1, 0, 0}, atan2(hypot(up.x, up.y), up.z));

    return ov_pose_from_axis_angle((double[]){turn.x, turn.y, turn.z}, (double[]){0, 0, 0});
}

/* Left alone unless clearly sideways: to a camera that looks straight down, any way is upright. */
int ov_quarter_turns(const OvScan *scan)
{
    const double clear_rise = 0.4;
    double right = 0, down = 0; /* how far the images' x and y rise */

    for (size_t i = 0; i < scan->shots->len; i++) {
        const OvRigid *pose = &ov_scan_shot(scan, i)->frame.world_from_cam;

        right += ov_rigid_is_valid(pose) ? pose->m[2][0] / scan->shots->len : 0;
        down += ov_rigid_is_valid(pose) ? pose->m[2][1] / scan->shots->len : 0;
    }
    if (fabs(right) > MAX(fabs(down), clear_rise))
        return right < 0 ? 1 : 3;
    return down > clear_rise ? 2 : 0;
}

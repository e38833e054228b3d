#include "geom/gravity.h"

enum { N_EDGES = 4, MANY_FRAMES = 8 };

static const double DEGREE = G_PI / 180;
/* People point a camera this far down, and up is sought this far from where that puts it. */
static const double USUAL_PITCH = 20 * DEGREE, SEARCH_ANGLE = 42 * DEGREE, SNAP_ANGLE = 1.5 * DEGREE;
static const double USUAL_ROLL = 4 * DEGREE, MAX_ROLL = 25 * DEGREE, SAME_UP = 3 * DEGREE;
/* Shares of the patches, as in OvVertical. Walls alone must agree better than walls and level surfaces. */
static const double MIN_SUPPORT = 0.4, MIN_FIRMNESS = 0.02, MIN_LEVEL = 0.05;
static const double WALLS_MIN_SUPPORT = 0.6, WALLS_MIN_FIRMNESS = 0.08;
/* Little lies further below a camera than this, and this share of the patches counts in full against a way
 * up. */
static const double HIGHEST_CAMERA_M = 1.9, MANY_SUNKEN = 0.05;

/* A rating is about the log of the odds. The weights are rounded from a fit to real frames, turned each way.
 */
static const struct {
    double roll, pitch, facing, opposed, support, sunken;
} WEIGHT = {-1.5, -2, 2, -2, 4, -2};
/* The lead over the two neighbouring edges, and twice that over the opposite one, that settles which is up:
 * from one direction of view, and from many. */
static const double LEAD_OF_ONE = 4, LEAD_OF_MANY = 2;
static const double ONE_DIRECTION = 0.95; /* the views' mean direction is at least this long */
static const double FRAME_DISSENT = 1;    /* the lead of another edge that sets a frame aside */

static const OvVector EDGES[N_EDGES] = {{0, -1, 0}, {1, 0, 0}, {0, 1, 0}, {-1, 0, 0}}, BACK = {0, 0, -1};

/* What follows if one edge of the images is up. Edges are counted from 0 here. */
typedef struct {
    OvVertical fit;
    double roll, rating;
} Trial;

typedef struct {
    const OvDepthView *views;
    size_t n;
    OvSurfaces surfaces;
} Evidence;

static void clear_evidence(Evidence *evidence)
{
    ov_surfaces_clear(&evidence->surfaces);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Evidence, clear_evidence)

static Evidence gather(const OvDepthView *views, size_t n, double units_per_m)
{
    return (Evidence){views, n, ov_surfaces_find(views, n, units_per_m)};
}

static OvVector mean_direction(const Evidence *evidence, OvVector in_cam)
{
    OvVector mean = {0};

    for (size_t i = 0; i < evidence->n; i++)
        mean = ov_add_scaled(mean, ov_view_direction(&evidence->views[i], in_cam), 1 / (double)evidence->n);
    return mean;
}

static double rise(const OvDepthView *view, OvVector in_cam, OvVector up)
{
    return asin(CLAMP(ov_dot(ov_view_direction(view, in_cam), up), -1, 1));
}

static double sunken_share(const GArray *offsets, OvVector up)
{
    size_t sunken = 0;

    for (guint i = 0; i < offsets->len; i++)
        sunken += ov_dot(g_array_index(offsets, OvVector, i), up) < -HIGHEST_CAMERA_M;
    return (double)sunken / MAX(offsets->len, 1);
}

/* A wall passes for a floor. But people hold a camera level and pointing a little down, at about their own
 * height, and see more tops than undersides. */
static Trial try_edge(const Evidence *evidence, int edge)
{
    OvVector guess = mean_direction(evidence, ov_add_scaled(EDGES[edge], BACK, tan(USUAL_PITCH)));
    OvVertical fit = ov_fit_vertical(evidence->surfaces.normals, ov_length(guess) > 0 ? ov_unit(guess) : BACK,
                                     SEARCH_ANGLE);
    Trial trial = {
        fit, 0,
        WEIGHT.facing * sqrt(fit.facing) + WEIGHT.opposed * sqrt(fit.opposed) + WEIGHT.support * fit.support +
            WEIGHT.sunken * MIN(sunken_share(evidence->surfaces.offsets, fit.direction) / MANY_SUNKEN, 1)};

    for (size_t i = 0; i < evidence->n; i++) {
        double roll = rise(&evidence->views[i], EDGES[(edge + 1) % N_EDGES], fit.direction);
        double pitch = rise(&evidence->views[i], BACK, fit.direction);

        trial.roll += fabs(roll) / (double)evidence->n;
        trial.rating +=
            (WEIGHT.roll * log1p(pow(roll / USUAL_ROLL, 2)) + WEIGHT.pitch * fabs(pitch / USUAL_PITCH - 1)) /
            (double)evidence->n;
    }
    return trial;
}

static gboolean agree(const Trial *a, const Trial *b)
{
    return ov_dot(a->fit.direction, b->fit.direction) > cos(SAME_UP);
}

/* The edge that leads all that would put up elsewhere. */
static gboolean choose_edge(int *best, const Trial trials[N_EDGES], double lead, GError **error)
{
    *best = 0;
    for (int edge = 1; edge < N_EDGES; edge++)
        *best = trials[edge].rating > trials[*best].rating ? edge : *best;
    for (int turns = 1; turns < N_EDGES; turns++) {
        const Trial *rival = &trials[(*best + turns) % N_EDGES];

        if (!agree(rival, &trials[*best]) &&
            trials[*best].rating - rival->rating < (turns % 2 ? lead : lead / 2))
            return ov_fail(error, "its depth does not show whether the images are upright; give image_up "
                                  "(top if they are; or left, right or bottom) in capture.yaml");
    }
    return TRUE;
}

static gboolean check_fit(const OvVertical *fit, GError **error)
{
    gboolean level = fit->facing + fit->opposed >= MIN_LEVEL;

    return (fit->support >= (level ? MIN_SUPPORT : WALLS_MIN_SUPPORT) &&
            fit->firmness >= (level ? MIN_FIRMNESS : WALLS_MIN_FIRMNESS)) ||
           ov_fail(error, "too little floor and wall is in view; " OV_GIVE_UP);
}

static gboolean up_near_edge(OvVector *up, const Trial *trial, GError **error)
{
    *up = trial->fit.direction;
    return check_fit(&trial->fit, error) &&
           (trial->roll <= MAX_ROLL ||
            ov_fail(error, "the camera was not held as image_up says; " OV_GIVE_UP));
}

static gboolean confirms(const Evidence *evidence, OvVector up)
{
    OvVertical fit = ov_fit_vertical(evidence->surfaces.normals, up, SNAP_ANGLE);

    return fit.support >= MIN_SUPPORT && fit.facing >= fit.opposed &&
           ov_dot(fit.direction, up) > cos(2 * SNAP_ANGLE);
}

gboolean ov_up_from_views(OvVector *up, const GArray *views, double units_per_m, OvImageEdge given,
                          OvVector usual, GError **error)
{
    g_auto(Evidence) evidence = gather((const OvDepthView *)views->data, views->len, units_per_m);
    Trial trials[N_EDGES];
    int best;

    if (ov_length(usual) > 0 && confirms(&evidence, usual)) {
        *up = usual;
        return TRUE;
    }
    if (given)
        return up_near_edge(up, (Trial[]){try_edge(&evidence, (int)given - OV_EDGE_TOP)}, error);
#pragma omp parallel for
    for (int edge = 0; edge < N_EDGES; edge++)
        trials[edge] = try_edge(&evidence, edge);

    double lead = ov_length(mean_direction(&evidence, BACK)) < ONE_DIRECTION ? LEAD_OF_MANY : LEAD_OF_ONE;

    if (!choose_edge(&best, trials, lead, error))
        return FALSE;
    *up = trials[best].fit.direction;
    return check_fit(&trials[best].fit, error);
}

gboolean ov_edge_of_frames(OvImageEdge *edge, const GArray *views, double units_per_m, GError **error)
{
    g_autofree double(*ratings)[N_EDGES] = g_malloc_n(views->len, sizeof *ratings);
    Trial mean[N_EDGES] = {0};
    int best;

#pragma omp parallel for
    for (guint i = 0; i < views->len; i++) {
        g_auto(Evidence) evidence = gather(&g_array_index(views, OvDepthView, i), 1, units_per_m);

        for (int k = 0; k < N_EDGES; k++)
            ratings[i][k] = try_edge(&evidence, k).rating;
    }
    for (guint i = 0; i < views->len; i++)
        for (int k = 0; k < N_EDGES; k++)
            mean[k].rating += ratings[i][k] / views->len;
    if (!choose_edge(&best, mean, views->len < MANY_FRAMES ? LEAD_OF_ONE : LEAD_OF_MANY, error))
        return FALSE;
    *edge = (OvImageEdge)(OV_EDGE_TOP + best);
    return TRUE;
}

gboolean ov_up_in_frame(OvVector *up, const OvDepthView *view, double units_per_m, OvImageEdge edge,
                        gboolean is_given)
{
    g_auto(Evidence) evidence = gather(view, 1, units_per_m);
    const int first = (int)edge - OV_EDGE_TOP;
    const Trial trial = try_edge(&evidence, first);

    for (int turns = 1; !is_given && turns < N_EDGES; turns++) {
        const Trial rival = try_edge(&evidence, (first + turns) % N_EDGES);

        if (!agree(&rival, &trial) && rival.rating > trial.rating + FRAME_DISSENT)
            return FALSE;
    }
    return up_near_edge(up, &trial, NULL);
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

#include "geom/gravity.h"

#include "base/text.h"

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

/* Upright images on an axis: the most roll, the least rise of their upper edge, and the least of the best
 * direction's support that the axis must have. */
static const double LEVEL_ROLL = 10 * DEGREE, LEVEL_RISE = 0.05, LEVEL_SUPPORT = 0.8;
/* Of standing_along(): what is a hint, and what is strong evidence. */
static const double STANDING_HINT = 0.05, STANDING_PROOF = 0.15;
static const double OTHER_UP = 10 * DEGREE;

static const OvVector AXES[] = {{0, 0, 1}, {0, 1, 0}, {0, -1, 0}, {0, 0, -1}, {1, 0, 0}, {-1, 0, 0}};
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
static Trial try_near(const Evidence *evidence, int edge, OvVector guess, double max_angle)
{
    OvVertical fit = ov_fit_vertical(evidence->surfaces.normals, guess, max_angle);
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

/* The axis that a camera without roll pans about, at any pitch; zero if it hardly pans. */
static OvVector pan_axis(const Evidence *evidence, int edge)
{
    const double least_pan = 0.3;
    const OvVector across = EDGES[(edge + 1) % N_EDGES],
                   upward = mean_direction(evidence, ov_add_scaled(EDGES[edge], BACK, 0.1));
    OvVector sum = {0};

    for (size_t i = 0; i < evidence->n; i++) {
        for (size_t k = 0; k < i; k++) {
            const OvVector normal = ov_cross(ov_view_direction(&evidence->views[i], across),
                                             ov_view_direction(&evidence->views[k], across));

            sum = ov_add_scaled(sum, normal, ov_dot(normal, upward) < 0 ? -2 : 2);
        }
    }
    return ov_length(sum) > least_pan * (double)(evidence->n * evidence->n) ? ov_unit(sum) : (OvVector){0};
}

static Trial try_edge(const Evidence *evidence, int edge)
{
    const OvVector guess = mean_direction(evidence, ov_add_scaled(EDGES[edge], BACK, tan(USUAL_PITCH))),
                   panned = pan_axis(evidence, edge);
    const Trial trial = try_near(evidence, edge, ov_length(guess) > 0 ? ov_unit(guess) : BACK, SEARCH_ANGLE);

    if (ov_length(panned) == 0 || ov_dot(panned, trial.fit.direction) > cos(OTHER_UP))
        return trial;

    const Trial steep = try_near(evidence, edge, panned, OTHER_UP);

    return steep.rating > trial.rating ? steep : trial;
}

/* Things stand on something, so their tops hide what lies behind and their bottoms do not. This holds at any
 * height and pitch of the camera. Returns the mean step across an edge, from near to far, along a - b. */
static double standing_along(const Evidence *evidence, OvVector a, OvVector b)
{
    enum { SIDE = 80, FEW_EDGES = 100 };
    OvVector sum = {0};
    double n = FEW_EDGES;

    for (size_t i = 0; i < evidence->n; i++) {
        const OvDepthView small = ov_view_shrunk(&evidence->views[i], SIDE);
        g_autoptr(GArray) edges = ov_view_edges(&small);
        const OvDepthEdge *edge = (const OvDepthEdge *)edges->data;

        for (guint k = 0; k < edges->len; k++)
            sum = ov_add_scaled(sum, ov_view_direction(&small, (OvVector){edge[k].du, edge[k].dv, 0}), 1);
        n += edges->len;
        g_free(small.units);
    }
    return ov_dot(sum, ov_unit(ov_add_scaled(a, b, -1))) / n;
}

static gboolean agree(const Trial *a, const Trial *b)
{
    return ov_dot(a->fit.direction, b->fit.direction) > cos(SAME_UP);
}

static gboolean ask_for_edge(GError **error)
{
    return ov_fail(error, "its depth does not show whether the images are upright; give image_up (top if "
                          "they are; or left, right or bottom) in capture.yaml");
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
            return ask_for_edge(error);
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

static gboolean stands_on(const Evidence *evidence, int edge, OvVector axis)
{
    /* Panning shows the axis even of a camera that looks straight down. */
    const gboolean pans = ov_dot(pan_axis(evidence, edge), axis) > cos(OTHER_UP);
    double roll = 0;

    for (size_t i = 0; i < evidence->n; i++)
        roll += fabs(rise(&evidence->views[i], EDGES[(edge + 1) % N_EDGES], axis)) / (double)evidence->n;
    return roll < LEVEL_ROLL && (pans || ov_dot(mean_direction(evidence, EDGES[edge]), axis) > LEVEL_RISE);
}

gboolean ov_views_are_level(const GArray *views)
{
    for (size_t k = 0; k < G_N_ELEMENTS(AXES); k++)
        if (stands_on(&(Evidence){.views = (const OvDepthView *)views->data, views->len}, 0, AXES[k]))
            return TRUE;
    return FALSE;
}

static gboolean is_usual(OvVector up)
{
    return MAX(up.y, up.z) > cos(SAME_UP);
}

/* The world's axis on which the images stand with this edge up, and which the surfaces bear out. A camera
 * that never pans can stand on two, a wall's and the floor's; then one must lead. Returns how many remain. */
static int find_level_axis(Trial *level, const Evidence *evidence, int edge, double best_support)
{
    const double usual_bonus = 3;
    double best = -INFINITY, next = -INFINITY;

    for (size_t k = 0; k < G_N_ELEMENTS(AXES); k++) {
        if (!stands_on(evidence, edge, AXES[k]))
            continue;

        const Trial trial = try_near(evidence, edge, AXES[k], SNAP_ANGLE);
        const double rating = trial.rating + usual_bonus * is_usual(AXES[k]);

        if (ov_dot(trial.fit.direction, AXES[k]) < cos(SAME_UP) ||
            trial.fit.support < MAX(MIN_SUPPORT, LEVEL_SUPPORT * best_support) ||
            (!is_usual(AXES[k]) && !check_fit(&trial.fit, NULL)))
            continue;
        next = MAX(next, MIN(best, rating));
        if (rating > best) {
            best = rating;
            *level = trial;
        }
    }
    return isinf(best) ? 0 : best - next >= LEAD_OF_MANY ? 1 : 2;
}

/* Upright images on an axis of the world give way only to another edge that leads, and that things stand on.
 */
static gboolean weigh_level(OvVector *up, const Evidence *evidence, const Trial *level,
                            const Trial trials[N_EDGES], GError **error)
{
    const Trial *rival = &trials[1];

    for (int edge = 2; edge < N_EDGES; edge++)
        rival = trials[edge].rating > rival->rating ? &trials[edge] : rival;
    *up = level->fit.direction;
    if (agree(rival, level) || rival->rating <= level->rating || !check_fit(&rival->fit, NULL))
        return TRUE;

    const double lead = rival->rating - level->rating,
                 standing = standing_along(evidence, rival->fit.direction, *up);
    const gboolean is_opposite = ov_dot(rival->fit.direction, *up) < -cos(OTHER_UP);

    if (standing >= STANDING_PROOF && lead >= LEAD_OF_MANY) {
        *up = rival->fit.direction;
        return TRUE;
    }
    if (is_opposite)
        return standing < STANDING_HINT || (is_usual(*up) && lead < LEAD_OF_MANY) || ask_for_edge(error);
    return standing < (lead < LEAD_OF_MANY ? STANDING_HINT : -STANDING_HINT) || ask_for_edge(error);
}

/* In a world of any tilt. A low camera that looks up is rated like one that is upside down, so between those
 * two it is standing that decides. */
static gboolean weigh_edges(OvVector *up, const Evidence *evidence, const Trial trials[N_EDGES],
                            GError **error)
{
    const double lead =
        ov_length(mean_direction(evidence, BACK)) < ONE_DIRECTION ? LEAD_OF_MANY : LEAD_OF_ONE;
    int best;

    if (!choose_edge(&best, trials, lead, error))
        return FALSE;

    const Trial *chosen = &trials[best], *opposite = &trials[(best + 2) % N_EDGES];
    const double standing = agree(chosen, opposite) ? 1
                                                    : standing_along(evidence, chosen->fit.direction,
                                                                     ov_scaled(chosen->fit.direction, -1));

    if (best == 2 && standing <= -STANDING_PROOF && opposite->roll < LEVEL_ROLL)
        chosen = opposite;
    else if (best && standing < (best == 2 ? STANDING_HINT : -STANDING_HINT))
        return ask_for_edge(error);
    *up = chosen->fit.direction;
    return check_fit(&chosen->fit, error);
}

static gboolean find_up(OvVector *up, const Evidence *evidence, OvImageEdge given, GError **error)
{
    const int first = given ? (int)given - OV_EDGE_TOP : 0, n_tried = given ? 1 : N_EDGES;
    Trial trials[N_EDGES], level = {0};
    double best_support = 0;

#pragma omp parallel for reduction(max : best_support)
    for (int k = 0; k < n_tried; k++) {
        trials[k] = try_edge(evidence, first + k);
        best_support = MAX(best_support, trials[k].fit.support);
    }

    const int n_level = find_level_axis(&level, evidence, first, best_support);

    if (n_level > 1)
        return ov_fail(error, "a wall could be its floor; " OV_GIVE_UP);
    if (given && n_level)
        *up = level.fit.direction;
    if (given)
        return n_level || up_near_edge(up, &trials[0], error);
    return n_level ? weigh_level(up, evidence, &level, trials, error)
                   : weigh_edges(up, evidence, trials, error);
}

gboolean ov_up_from_views(OvVector *up, const GArray *views, double units_per_m, OvImageEdge given,
                          OvVector usual, GError **error)
{
    g_auto(Evidence) evidence = gather((const OvDepthView *)views->data, views->len, units_per_m);

    *up = usual;
    return (ov_length(usual) > 0 && confirms(&evidence, usual)) || find_up(up, &evidence, given, error);
}

gboolean ov_check_up(OvVector up, const GArray *views, double units_per_m, GError **error)
{
    g_auto(Evidence) evidence = gather((const OvDepthView *)views->data, views->len, units_per_m);
    OvVector shown;

    if (!find_up(&shown, &evidence, OV_EDGE_UNKNOWN, NULL) || ov_dot(shown, up) > cos(OTHER_UP))
        return TRUE;

    const GArray *normals = evidence.surfaces.normals;
    const OvVertical near = ov_fit_vertical(normals, up, SNAP_ANGLE);
    const gboolean is_tilted =
        ov_dot(near.direction, up) < cos(OTHER_UP) ||
        near.support < LEVEL_SUPPORT * ov_fit_vertical(normals, shown, SNAP_ANGLE).support;
    const gboolean pans_otherwise =
        ov_dot(pan_axis(&evidence, 0), shown) > cos(OTHER_UP) && ov_dot(shown, up) > -cos(OTHER_UP);
    g_autofree char *shown_text = ov_up_describe(ov_snap_to_axis(shown)), *text = ov_up_describe(up);

    return (!is_tilted && !pans_otherwise && standing_along(&evidence, shown, up) < STANDING_HINT) ||
           ov_fail(error, "its floor and walls show up: %s, which is %.0f degrees from %s", shown_text,
                   acos(MAX(ov_dot(shown, up), -1)) / DEGREE, text);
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

gboolean ov_up_parse(OvVector *up, const char *text, GError **error)
{
    const char *axis = text + (*text == '+' || *text == '-');
    const double sign = *text == '-' ? -1 : 1;
    const int k = *axis && !axis[1] ? g_ascii_tolower(*axis) - 'x' : -1;
    g_autoptr(GArray) numbers = ov_text_numbers(text, NULL);

    *up = (OvVector){k == 0 ? sign : 0, k == 1 ? sign : 0, k == 2 ? sign : 0};
    if (numbers && numbers->len == 3)
        *up = *(const OvVector *)numbers->data;
    if (!isnormal(ov_length(*up)))
        return ov_fail(error, "expected an axis such as +z or -y, or a vector of 3 numbers; found '%.40s'",
                       text);
    *up = ov_unit(*up);
    return TRUE;
}

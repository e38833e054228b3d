/* A tracker that is lost writes the identity, repeats its last pose or wanders off, and then jumps back; or
 * it starts again from the identity. Frames with such poses may overlap no other, so depth cannot show them.
 * A lone jump is no fault: captures of several rooms have them. */
#include "geom/quantile.h"
#include "stages/import/agreement.h"
#include "stages/import/captures/check.h"

enum { LONGEST_EXCURSION = 100 };

/* A jump is so many usual steps, or fewer from a pose that repeats, and this much more, in metres plus
 * radians. */
static const double JUMP_STEPS = 2.5, STUCK_JUMP_STEPS = 1.5, JUMP_BEYOND = 0.3;
/* An excursion starts with a longer one, has at most this share of the frames, and ends near where it
 * started. */
static const double LEAP_STEPS = 10, LEAP_M = 3, EXCURSION_SHARE = 0.2, BACK_SHARE = 0.25;

typedef struct {
    OvScan *scan;
    size_t n;
    double usual_step;
} Track;

static const OvRigid *pose_at(const Track *track, size_t i)
{
    return &ov_scan_shot(track->scan, i)->frame.world_from_cam;
}

static double step_between(const Track *track, size_t i, size_t k)
{
    const OvRigid *a = pose_at(track, i), *b = pose_at(track, k);
    double shift = 0, turn = 0; /* |Ra - Rb|^2 = 8 sin^2(angle / 2) */

    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 4; column++)
            *(column < 3 ? &turn : &shift) += pow(a->m[row][column] - b->m[row][column], 2);
    return sqrt(shift) + 2 * asin(MIN(sqrt(turn / 8), 1));
}

static gboolean jumps_to(const Track *track, size_t i, double steps)
{
    return i > 0 && i < track->n && step_between(track, i - 1, i) > steps * track->usual_step + JUMP_BEYOND;
}

static void mark(const Track *track, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        ov_scan_shot(track->scan, i)->contradicts = TRUE;
}

/* Whether the track goes on from a stop at `first`, and not from where it was before it. */
static gboolean starts_again(const Track *track, size_t first, size_t end)
{
    return end < track->n && 2 * step_between(track, end - 1, end) < step_between(track, first - 1, end);
}

static void mark_stuck(const Track *track, const gboolean *is_identity)
{
    for (size_t first = 0, end; first < track->n; first = end) {
        for (end = first + 1; end < track->n && step_between(track, first, end) == 0;)
            end++;

        const double steps = end - first > 1 ? STUCK_JUMP_STEPS : JUMP_STEPS;

        if (jumps_to(track, end, steps))
            mark(track, is_identity[first] ? first : first + 1, end);
        else if (is_identity[first] && jumps_to(track, first, steps))
            mark(track, first, starts_again(track, first, end) ? track->n : end);
    }
}

static void mark_excursions(const Track *track)
{
    const size_t longest = MIN((size_t)(EXCURSION_SHARE * (double)track->n), LONGEST_EXCURSION);
    const double leap = MAX(LEAP_STEPS * track->usual_step, LEAP_M + G_PI);

    for (size_t first = 1; first < track->n; first++) {
        const double away = step_between(track, first - 1, first);

        if (away <= leap || ov_scan_shot(track->scan, first - 1)->contradicts)
            continue;
        if (longest && (first == 1 || first + 1 == track->n))
            mark(track, first == 1 ? 0 : first, first == 1 ? 1 : track->n);
        for (size_t end = first + 1; end < track->n && end <= first + longest; end++) {
            if (jumps_to(track, end, JUMP_STEPS) && step_between(track, first - 1, end) < BACK_SHARE * away) {
                mark(track, first, end);
                break;
            }
        }
    }
}

gboolean ov_check_track(OvScan *scan, const gboolean *is_identity, GError **error)
{
    enum { FEWEST_STEPS = 4 };
    Track track = {.scan = scan, scan->shots->len};
    g_autofree float *steps = g_new(float, track.n);
    size_t n_steps = 0, n_lost = 0, first_lost = 0;

    for (size_t i = 1; i < track.n; i++)
        n_steps += (steps[n_steps] = (float)step_between(&track, i - 1, i)) > 0;
    if (n_steps < FEWEST_STEPS)
        return TRUE;
    track.usual_step = ov_quantile(steps, n_steps, 0.5F);
    mark_stuck(&track, is_identity);
    mark_excursions(&track);
    for (size_t i = 0; i < track.n; i++)
        if (ov_scan_shot(scan, i)->contradicts && !n_lost++)
            first_lost = i;
    return (double)n_lost <= OV_MAX_CONTRADICTING * (double)track.n ||
           ov_fail(error,
                   "its tracking was lost, or started again, for %zu of %zu frames, first at frame %s; "
                   "import the parts apart (unchecked: frames in capture.yaml imports it as it is)",
                   n_lost, track.n, ov_scan_shot(scan, first_lost)->frame.name);
}

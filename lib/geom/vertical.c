#include "geom/vertical.h"

#include "base/random.h"

enum { TRIALS = 400, TRIAL_NORMALS = 2000, REFINEMENTS = 10 };

/* Sines of the angle within which a normal counts as along, or across, the direction. */
static const double TRIAL_TOLERANCE = 0.1, FIT_TOLERANCE = 0.15;
/* Far fewer normals lie along a direction by chance than across it. */
static const double ALONG_WEIGHT = 1.5;
static const double DAMPING = 0.002;

static const OvVector *normal_at(const GArray *normals, size_t i)
{
    return &g_array_index(normals, OvVector, i);
}

/* Falls from 1 to 0 as the squared sine of a normal's error rises to the tolerance's. */
static inline double closeness(double squared_sine, double tolerance)
{
    return MAX(1 - squared_sine / (tolerance * tolerance), 0);
}

static double rate(const GArray *normals, OvVector direction)
{
    double sum = 0;

    for (size_t i = 0; i < normals->len; i += normals->len / TRIAL_NORMALS + 1) {
        double cosine = ov_dot(*normal_at(normals, i), direction);

        sum += ALONG_WEIGHT * closeness(1 - cosine * cosine, TRIAL_TOLERANCE) +
               closeness(cosine * cosine, TRIAL_TOLERANCE);
    }
    return sum;
}

/* Tries floors' normals, and the lines in which two walls meet. */
static OvVector best_trial(const GArray *normals, OvVector guess, double max_angle)
{
    OvRandom random = ov_random(0, "vertical", 0);
    OvVector best = guess;
    double best_rating = rate(normals, guess);

    for (int tried = 0, draw = 0; tried < TRIALS && draw < 10 * TRIALS; draw++) {
        OvVector a = *normal_at(normals, ov_random_below(&random, normals->len));
        OvVector b = *normal_at(normals, ov_random_below(&random, normals->len));
        OvVector trial = draw % 2 ? a : ov_unit(ov_cross(a, b));

        trial = ov_scaled(trial, ov_dot(trial, guess) < 0 ? -1 : 1);
        if (ov_dot(trial, guess) <= cos(max_angle))
            continue;
        tried++;

        double rating = rate(normals, trial);

        if (rating > best_rating) {
            best_rating = rating;
            best = trial;
        }
    }
    return best;
}

/* One Gauss-Newton step in the plane across the direction, which also measures the old direction. */
static OvVertical refine(const GArray *normals, OvVector direction)
{
    const OvVector e = ov_across(direction), f = ov_cross(direction, e);
    const double share = 1.0 / normals->len;
    double ee = 0, ef = 0, ff = 0, pull_e = 0, pull_f = 0;
    OvVertical fit = {0};

    for (size_t i = 0; i < normals->len; i++) {
        OvVector normal = *normal_at(normals, i);
        double c = ov_dot(normal, direction), a = ov_dot(normal, e), b = ov_dot(normal, f);
        double along = share * pow(closeness(1 - c * c, FIT_TOLERANCE), 2);
        double across = share * pow(closeness(c * c, FIT_TOLERANCE), 2);

        *(c > 0 ? &fit.facing : &fit.opposed) += along > 0 ? share : 0;
        fit.support += along + across > 0 ? share : 0;
        ee += along + across * a * a;
        ef += across * a * b;
        ff += along + across * b * b;
        pull_e += (along - across) * c * a;
        pull_f += (along - across) * c * b;
    }
    fit.firmness = (ee + ff) / 2 - hypot((ee - ff) / 2, ef);
    ee += DAMPING;
    ff += DAMPING;
    fit.direction = ov_add_scaled(direction, e, (ff * pull_e - ef * pull_f) / (ee * ff - ef * ef));
    fit.direction =
        ov_unit(ov_add_scaled(fit.direction, f, (ee * pull_f - ef * pull_e) / (ee * ff - ef * ef)));
    return fit;
}

OvVertical ov_fit_vertical(const GArray *normals, OvVector guess, double max_angle)
{
    OvVertical fit = {.direction = normals->len ? best_trial(normals, guess, max_angle) : guess};

    for (int round = 0; normals->len && round < REFINEMENTS; round++)
        fit = refine(normals, fit.direction);
    return fit;
}

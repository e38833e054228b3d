/* The candidates for a capture's convention, scored by how well its frames then agree. Only convention.c and
 * units.c use them. */
#pragma once

#include "stages/import/agreement.h"
#include "stages/import/captures/convention.h"
#include "stages/import/captures/readings.h"

/* A ratio this near the best is not ruled out: real sensors are up to 4% off their trackers. */
static const double SAME_RATIO = 1.06;

typedef struct {
    OvConvention form; /* without units */
    double ratio;      /* units of depth in one of the poses' */
    OvAgreement agreement;
    double support, score;
    double error; /* 1 - closeness, on average; unlike the score it does not favour more overlap */
} Candidate;

typedef struct {
    const OvConvention *known, *usual;
    const GArray *views;
    GArray *small; /* the views, shrunk */
    Readings readings;
    gboolean one_plane; /* each view shows little else, so that wrong conventions agree too */
    GArray *candidates;
} Search;

Search ov_search_run(const OvConvention *known, const OvConvention *usual, const GArray *views);
void ov_search_clear(Search *search);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, ov_search_clear)

static inline Candidate *candidate_at(const Search *search, guint i)
{
    return &g_array_index(search->candidates, Candidate, i);
}

static inline gboolean is_near(double a, double b)
{
    return a < b * SAME_RATIO && b < a * SAME_RATIO;
}

/* With the depth's unit, if that is known, or else with the poses'. */
OvConvention ov_candidate_convention(const Search *search, const Candidate *candidate);

/* support = the sum over pairs of closeness * agreeing share^6, so that a few frames with wrong poses cost
 * only their own pairs. score = sqrt(support) / share of conflicts, since a wrong convention can make more
 * overlap than the right one. */
void ov_candidate_score(Candidate *candidate, const Search *search, gboolean neighbours_only);

gboolean ov_convention_allows(const OvConvention *known, const OvConvention *form);

/* NULL if `known` allows none. */
Candidate *ov_search_best(const Search *search, const OvConvention *known);

gboolean ov_candidate_convinces(const Candidate *candidate);

/* The form's best ratio of all. */
Candidate ov_search_fit_ratio(const Search *search, const OvConvention *form);

gboolean ov_candidate_rivals(const Search *search, const Candidate *candidate, const Candidate *best);

gboolean ov_refuse_known(const OvConvention *shown, const Candidate *best, const Candidate *allowed,
                         GError **error);

/* Gives units to a convention whose form is chosen, or fails with what the user must give. */
OV_CHECKED gboolean ov_find_units(OvConvention *convention, const Search *search, GError **error);

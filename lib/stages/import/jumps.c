/* A change-point test. A stretch's evidence is the log-likelihood ratio of two rates of disagreement, one for
 * the overlaps that cross its ends and one for all others, against a single rate. */
#include "stages/import/jumps.h"

#include <math.h>

/* A longer stretch is found only if it reaches an end of the recording. */
enum { LONGEST_STRETCH = 200, MOST_STRETCHES = 8, NEARBY = 3 };

/* Of the overlaps that cross, this share must disagree, and so many times the others' share. */
static const double MIN_RATE = 0.4, MIN_RATE_FACTOR = 3;
/* In nats. The frames beside a stretch go with it until they take the second from its evidence. */
static const double MIN_EVIDENCE = 14, CLEARING_EVIDENCE = 4;

typedef struct {
    double n, disagreeing;
} Tally;

typedef struct {
    guint n;
    const gboolean *counts; /* by frame: whether its overlaps do */
    GPtrArray *overlaps_of; /* by frame, a GArray of OvOverlap */
    gboolean *can_jump;     /* (n + 1): from the frame before to this one */
    gboolean *inside;
    Tally all, crossing;
} Cut;

typedef struct {
    guint first, end;
    double evidence;
} Stretch;

static double log_likelihood(Tally tally)
{
    const double bad = tally.disagreeing, good = tally.n - bad;

    return bad > 0 && good > 0 ? bad * log(bad / tally.n) + good * log(good / tally.n) : 0;
}

static Tally not_crossing(const Cut *cut)
{
    return (Tally){cut->all.n - cut->crossing.n, cut->all.disagreeing - cut->crossing.disagreeing};
}

static double evidence(const Cut *cut)
{
    return log_likelihood(cut->crossing) + log_likelihood(not_crossing(cut)) - log_likelihood(cut->all);
}

static gboolean stands_out(const Cut *cut)
{
    const Tally others = not_crossing(cut);

    return cut->crossing.disagreeing >
           cut->crossing.n * MAX(MIN_RATE, MIN_RATE_FACTOR * others.disagreeing / MAX(others.n, 1));
}

/* Moves these frames into the stretch, or out of it. */
static void toggle(Cut *cut, guint first, guint end)
{
    for (guint frame = first; frame < end; frame++) {
        const GArray *overlaps = cut->overlaps_of->pdata[frame];

        cut->inside[frame] = !cut->inside[frame];
        for (guint i = 0; i < overlaps->len; i++) {
            const OvOverlap *overlap = &g_array_index(overlaps, OvOverlap, i);
            const int change = cut->inside[overlap->a] != cut->inside[overlap->b] ? 1 : -1;

            if (cut->counts[overlap->a] && cut->counts[overlap->b]) {
                cut->crossing.n += change;
                cut->crossing.disagreeing += change * overlap->disagree;
            }
        }
    }
}

static Stretch find_stretch(Cut *cut)
{
    Stretch best = {.evidence = MIN_EVIDENCE};

    for (guint first = 0; first < cut->n; first++) {
        const guint last_end = first ? MIN(first + LONGEST_STRETCH, cut->n) : cut->n;

        if (!cut->can_jump[first])
            continue;
        for (guint end = first + 1; end <= last_end; end++) {
            toggle(cut, end - 1, end);
            if (cut->can_jump[end] && (first == 0 || 2 * (end - first) <= cut->n) && stands_out(cut) &&
                evidence(cut) > best.evidence)
                best = (Stretch){first, end, evidence(cut)};
        }
        toggle(cut, first, last_end);
    }
    /* Of the two sides of a single jump, the longer stays. */
    return 2 * (best.end - best.first) > cut->n ? (Stretch){best.end, cut->n, best.evidence} : best;
}

/* How many frames from `next` on, going by `step`, the overlaps do not clear. */
static guint count_doubtful(Cut *cut, const Stretch *stretch, gint64 next, int step)
{
    guint count = 0;

    toggle(cut, stretch->first, stretch->end);
    for (; next >= 0 && next < cut->n; next += step, count++) {
        toggle(cut, (guint)next, (guint)next + 1);
        if (evidence(cut) < stretch->evidence - CLEARING_EVIDENCE)
            break;
    }
    for (guint i = 0; i < cut->n; i++)
        toggle(cut, i, i + (guint)cut->inside[i]);
    return count;
}

/* Slow drift also makes late frames disagree with early ones, but leaves each agreeing with those nearby. */
static void find_possible_jumps(gboolean *can_jump, guint n, const OvOverlap *overlaps, guint n_overlaps)
{
    for (guint i = 0; i <= n; i++)
        can_jump[i] = TRUE;
    for (const OvOverlap *overlap = overlaps; overlap < overlaps + n_overlaps; overlap++)
        can_jump[overlap->b] &= overlap->a + 1 < overlap->b;
    for (const OvOverlap *overlap = overlaps; overlap < overlaps + n_overlaps; overlap++)
        for (guint i = overlap->a + 1;
             overlap->disagree && overlap->b - overlap->a <= NEARBY && i <= overlap->b; i++)
            can_jump[i] = TRUE;
}

void ov_drop_displaced(gboolean *keep, guint n, const GArray *overlaps)
{
    const OvOverlap *all = (const OvOverlap *)overlaps->data;
    g_autoptr(GPtrArray) overlaps_of = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autofree gboolean *can_jump = g_new(gboolean, n + 1), *inside = g_new0(gboolean, n),
                        *counts = g_memdup2(keep, n * sizeof *keep);

    find_possible_jumps(can_jump, n, all, overlaps->len);
    for (guint i = 0; i < n; i++)
        g_ptr_array_add(overlaps_of, g_array_new(FALSE, FALSE, sizeof(OvOverlap)));
    for (guint i = 0; i < overlaps->len; i++) {
        g_array_append_val(overlaps_of->pdata[all[i].a], all[i]);
        g_array_append_val(overlaps_of->pdata[all[i].b], all[i]);
    }
    for (int round = 0; round < MOST_STRETCHES; round++) {
        Cut cut = {.n = n, counts, overlaps_of, can_jump, inside};

        for (guint i = 0; i < overlaps->len; i++) {
            cut.all.n += counts[all[i].a] && counts[all[i].b];
            cut.all.disagreeing += counts[all[i].a] && counts[all[i].b] && all[i].disagree;
        }

        const Stretch stretch = find_stretch(&cut);

        if (stretch.first == stretch.end)
            break;
        if (stretch.first + 1 == stretch.end) { /* one frame may be only a little off, which is no jump */
            counts[stretch.first] = FALSE;
            continue;
        }

        const guint first = stretch.first - count_doubtful(&cut, &stretch, (gint64)stretch.first - 1, -1),
                    end = stretch.end + count_doubtful(&cut, &stretch, stretch.end, 1);

        for (guint i = first; i < end; i++)
            keep[i] = counts[i] = FALSE;
    }
}

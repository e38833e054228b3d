/* How well posed depth images agree: the one measure by which conventions are chosen and frames are judged.
 */
#pragma once

#include "base/error.h"
#include "geom/depth_view.h"

/* Views are shrunk to this for it. Fewer points than the second show nothing. */
enum { OV_AGREEMENT_SIDE = 64, OV_AGREEMENT_POINTS = 30 };

/* Counts of one view's points as another sees them. A point behind what is seen may be hidden by it, and
 * counts as neither. */
typedef struct {
    double agreeing;    /* within 3% of the depth measured there */
    double conflicting; /* over 6% in front of it, in free space */
    double far_off;     /* those of them that are over 15% in front */
    double closeness;   /* the sum over the agreeing of 1 - (error / 3%)^2 */
} OvAgreement;

/* Both ways, on a grid with `across` points along the longer side. Poses are camera-to-world. A conflict must
 * also be of over `slack_m`. */
OvAgreement ov_compare_views(const OvDepthView *a, const OvDepthView *b, double units_per_m, double slack_m,
                             int across);

static inline void ov_agreement_add(OvAgreement *sum, OvAgreement more)
{
    sum->agreeing += more.agreeing;
    sum->conflicting += more.conflicting;
    sum->far_off += more.far_off;
    sum->closeness += more.closeness;
}

/* 1 where the views do not overlap. */
static inline double ov_agreeing_share(OvAgreement agreement)
{
    return agreement.conflicting ? agreement.agreeing / (agreement.agreeing + agreement.conflicting) : 1;
}

#define OV_MIN_AGREEING 0.85      /* the share that a capture must reach */
#define OV_MAX_CONTRADICTING 0.34 /* the share of its frames that may be skipped for it */
#define OV_IF_FRAMES_DISAGREE                                                                                \
    "check that poses and depth images are in the same order, and intrinsics, distortion, depth_kind and "   \
    "camera_to_body in capture.yaml"

/* Sets `keep` (views->len) to whether each view fits the others. Fails, with
 * the figure, if too many do not, or if the rest agree badly. Takes time linear in the views, which are in
 * the order of their recording. */
OV_CHECKED gboolean ov_find_consensus(gboolean *keep, const GArray *views, double units_per_m,
                                      GError **error);

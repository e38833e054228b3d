#include "models/vote.h"

#include "geom/fit.h"
#include "geom/iou.h"

#include <math.h>

/* Only this many boxes of each view are looked at for each that may be kept, which bounds the time. */
enum { CANDIDATES_PER_BOX = 20 };

typedef struct {
    OvFound found;
    OvPrism prism;
    guint view;
    gboolean used;
} Candidate;

/* A weighted mean of boxes, each written in the form whose yaw is nearest the leader's. */
typedef struct {
    double weight, x, y, z, l, w, h, turn;
} Tally;

static void add_vote(Tally *tally, const OvFound *voter, float leader_yaw)
{
    const OvBox *box = &voter->box;
    const float turn = ov_quarter_yaw(box->yaw - leader_yaw);
    const gboolean swap = lroundf((box->yaw - leader_yaw - turn) / (float)G_PI_2) % 2 != 0;
    const double weight = (double)voter->score * voter->score;

    tally->weight += weight;
    tally->x += weight * box->x;
    tally->y += weight * box->y;
    tally->z += weight * box->z;
    tally->l += weight * (swap ? box->w : box->l);
    tally->w += weight * (swap ? box->l : box->w);
    tally->h += weight * box->h;
    tally->turn += weight * turn;
}

static OvBox mean_box(const Tally *tally, float leader_yaw)
{
    const double k = 1 / tally->weight;

    return (OvBox){(float)(k * tally->x),
                   (float)(k * tally->y),
                   (float)(k * tally->z),
                   (float)(k * tally->l),
                   (float)(k * tally->w),
                   (float)(k * tally->h),
                   leader_yaw + (float)(k * tally->turn)};
}

/* The box that `leader` stands for. Marks the candidates after it that it suppresses. */
static OvFound gather(Candidate *leader, const Candidate *end, float *best_of_view, guint views,
                      const OvVoteOptions *options)
{
    OvFound result = leader->found;
    Tally tally = {0};

    memset(best_of_view, 0, views * sizeof *best_of_view);
    for (Candidate *other = leader; other < end && other->found.label == result.label; other++) {
        const double iou = other->used ? 0 : ov_prism_iou(&leader->prism, &other->prism);

        if (other != leader && iou <= options->nms_iou)
            continue;
        other->used = TRUE;
        best_of_view[other->view] = MAX(best_of_view[other->view], other->found.score);
        if (options->vote_iou > 0 && iou >= options->vote_iou)
            add_vote(&tally, &other->found, result.box.yaw);
    }
    if (tally.weight > 0)
        result.box = mean_box(&tally, result.box.yaw);
    result.score = 0;
    for (guint v = 0; v < views; v++)
        result.score += best_of_view[v] / (float)views;
    return result;
}

static int by_score(const void *a, const void *b)
{
    const OvFound *x = a, *y = b;

    return (x->score < y->score) - (x->score > y->score);
}

static int by_label_then_score(const void *a, const void *b)
{
    const OvFound *x = &((const Candidate *)a)->found, *y = &((const Candidate *)b)->found;

    return x->label != y->label ? x->label - y->label : by_score(x, y);
}

static void keep_best(GArray *found, guint count)
{
    g_array_sort(found, by_score);
    g_array_set_size(found, MIN(found->len, count));
}

GArray *ov_vote(const GPtrArray *views, const OvVoteOptions *options)
{
    g_autoptr(GArray) candidates = g_array_sized_new(FALSE, FALSE, sizeof(Candidate), 1);
    g_autofree float *best_of_view = g_new(float, views->len);
    GArray *kept = g_array_new(FALSE, FALSE, sizeof(OvFound));

    for (guint v = 0; v < views->len; v++) {
        GArray *view = views->pdata[v];

        keep_best(view, CANDIDATES_PER_BOX * (guint)options->max_boxes);
        for (guint i = 0; i < view->len; i++) {
            const OvFound *found = &g_array_index(view, OvFound, i);
            const Candidate candidate = {*found, ov_prism(&found->box), v, FALSE};

            g_array_append_val(candidates, candidate);
        }
    }
    g_array_sort(candidates, by_label_then_score);

    Candidate *first = (Candidate *)candidates->data, *end = first + candidates->len;

    for (Candidate *leader = first; leader < end; leader++)
        if (!leader->used) {
            const OvFound result = gather(leader, end, best_of_view, views->len, options);

            g_array_append_val(kept, result);
        }
    keep_best(kept, (guint)options->max_boxes);
    return kept;
}

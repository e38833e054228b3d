#include "models/detector/vote.h"

#include "geom/box_tree.h"
#include "geom/mean.h"

/* Only this many boxes of each view are looked at for each that may be kept, which bounds the time. */
enum { CANDIDATES_PER_BOX = 20 };

typedef struct {
    OvFound found;
    OvPrism prism;
    guint view;
    gboolean used;
} Candidate;

/* The box that `leader` stands for. Marks the candidates after it that it suppresses. */
static OvFound gather(Candidate *leader, const Candidate *end, float *best_of_view, guint views,
                      const OvVoteOptions *options)
{
    OvFound result = leader->found;
    OvBoxSum votes = {0};

    memset(best_of_view, 0, views * sizeof *best_of_view);
    for (Candidate *other = leader; other < end && other->found.label == result.label; other++) {
        const double iou = other->used ? 0 : ov_prism_iou(&leader->prism, &other->prism);

        if (other != leader && iou <= options->nms_iou)
            continue;
        other->used = TRUE;
        best_of_view[other->view] = MAX(best_of_view[other->view], other->found.score);
        if (options->vote_iou > 0 && iou >= options->vote_iou)
            ov_box_sum_add(&votes, &other->found.box, (double)other->found.score * other->found.score);
    }
    if (votes.weight > 0)
        result.box = ov_box_sum_mean(&votes);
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
    g_array_sort(kept, by_score);
    return kept;
}

GArray *ov_join_tiles(const GPtrArray *tiles, double nms_iou)
{
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate)); /* a tile is their `view` */
    GArray *kept = g_array_new(FALSE, FALSE, sizeof(OvFound));

    for (guint t = 0; t < tiles->len; t++)
        for (guint i = 0; i < ((GArray *)tiles->pdata[t])->len; i++)
            g_array_append_vals(
                candidates, &(Candidate){g_array_index((GArray *)tiles->pdata[t], OvFound, i), .view = t}, 1);
    g_array_sort(candidates, by_score);

    Candidate *all = (void *)candidates->data;
    g_autofree OvBox *boxes = g_new(OvBox, candidates->len);
    g_autofree int32_t *near = g_new(int32_t, candidates->len);

    for (guint i = 0; i < candidates->len; i++)
        boxes[i] = all[i].found.box;
    g_autoptr(OvBoxTree) tree = ov_box_tree_new(boxes, candidates->len);

    for (guint i = 0; i < candidates->len; i++) {
        if (all[i].used)
            continue;
        g_array_append_val(kept, all[i].found);
        for (size_t k = tiles->len > 1 ? ov_box_tree_near(near, tree, &tree->prisms[i], 0) : 0; k-- > 0;) {
            Candidate *other = &all[near[k]];

            other->used |= other->view != all[i].view && other->found.label == all[i].found.label &&
                           ov_prism_iou(&tree->prisms[i], &tree->prisms[near[k]]) > nms_iou;
        }
    }
    return kept;
}

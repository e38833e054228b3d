#include "geom/transforms.h"

#include <math.h>

#define SAME_TIME_S 0.001
#define STILL_M 0.02
#define STILL_RADIANS 0.02

static void free_link(void *link)
{
    g_clear_pointer(&((OvLink *)link)->poses, g_array_unref);
    g_free(link);
}

OvTransformTree *ov_transform_tree_new(void)
{
    OvTransformTree *tree = g_new(OvTransformTree, 1);

    *tree = (OvTransformTree){ov_names_new(), g_ptr_array_new_with_free_func(free_link),
                              g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
    return tree;
}

void ov_transform_tree_free(OvTransformTree *tree)
{
    ov_names_free(tree->frames);
    g_ptr_array_unref(tree->links);
    g_ptr_array_unref(tree->parents);
    g_free(tree);
}

int ov_transform_frame(OvTransformTree *tree, const char *name)
{
    const int frame = ov_names_add(tree->frames, name);

    if ((guint)frame == tree->parents->len)
        g_ptr_array_add(tree->parents, g_ptr_array_new());
    return frame;
}

OvLink *ov_transform_link(OvTransformTree *tree, int parent, int child, int source, gboolean joined)
{
    OvLink *link = g_new(OvLink, 1);

    *link = (OvLink){.parent = parent, child, source};
    g_ptr_array_add(tree->links, link);
    if (joined)
        g_ptr_array_add(tree->parents->pdata[child], link);
    return link;
}

/* Breadth first, as a faulty tree may have loops and several parents. Sets reached_by[f] for each frame f
 * above the first. Of two links between the same frames, one that moves wins. */
static GArray *climb(OvLink **reached_by, const OvTransformTree *tree, int frame)
{
    GArray *order = g_array_append_val(g_array_new(FALSE, FALSE, sizeof(int)), frame);

    for (guint i = 0; i < order->len; i++) {
        const GPtrArray *links = tree->parents->pdata[g_array_index(order, int, i)];

        for (guint k = 0; k < links->len; k++) {
            OvLink *link = links->pdata[k], *known = reached_by[link->parent];

            if (link->parent == frame || (known && (known->child != link->child || !link->moves)))
                continue;
            if (!known)
                g_array_append_val(order, link->parent);
            reached_by[link->parent] = link;
        }
    }
    return order;
}

GArray *ov_transform_ancestors(const OvTransformTree *tree, int frame)
{
    g_autofree OvLink **reached_by = g_new0(OvLink *, tree->frames->n);

    return climb(reached_by, tree, frame);
}

gboolean ov_transform_path(GArray *path, const OvTransformTree *tree, int from, int to)
{
    g_autofree OvLink **up = g_new0(OvLink *, tree->frames->n), **down = g_new0(OvLink *, tree->frames->n);
    g_autoptr(GArray) above = climb(up, tree, from);
    const guint start = path->len;

    g_array_unref(climb(down, tree, to));
    for (guint i = 0; i < above->len; i++) {
        const int shared = g_array_index(above, int, i);

        if (shared != to && !down[shared])
            continue;
        for (int frame = shared; frame != from; frame = up[frame]->child)
            g_array_insert_vals(path, start, &(OvLinkStep){up[frame], FALSE}, 1);
        for (int frame = shared; frame != to; frame = down[frame]->child)
            g_array_append_vals(path, &(OvLinkStep){down[frame], TRUE}, 1);
        return TRUE;
    }
    return FALSE;
}

static gboolean interpolate(OvTimedPose *pose, const OvTimedPose *a, const OvTimedPose *b, double time,
                            double max_gap)
{
    const double t = (time - a->time) / (b->time - a->time);
    double dot = 0, square = 0;

    for (int k = 0; k < 4; k++)
        dot += a->xyzw[k] * b->xyzw[k];
    for (int k = 0; k < 3; k++) {
        square += (b->shift[k] - a->shift[k]) * (b->shift[k] - a->shift[k]);
        pose->shift[k] = a->shift[k] + t * (b->shift[k] - a->shift[k]);
    }

    /* q and -q are one rotation, and the angle between quaternions is half of that between rotations. */
    const double half = acos(fmin(fabs(dot), 1)), sine = sin(half);
    const double of_a = sine > 1e-6 ? sin((1 - t) * half) / sine : 1 - t;
    const double of_b = copysign(sine > 1e-6 ? sin(t * half) / sine : t, dot);

    for (int k = 0; k < 4; k++)
        pose->xyzw[k] = of_a * a->xyzw[k] + of_b * b->xyzw[k];
    return b->time - a->time <= max_gap + SAME_TIME_S ||
           (square < STILL_M * STILL_M && 2 * half < STILL_RADIANS);
}

static gboolean pose_at(OvTimedPose *pose, const OvLink *link, double time, double max_gap)
{
    if (!link->moves) {
        *pose = link->fixed;
        return TRUE;
    }

    const OvTimedPose *poses = (const OvTimedPose *)link->poses->data;
    const guint n = link->poses->len;
    guint after = 0; /* the first that is not earlier */

    for (guint end = n; after < end;) {
        const guint middle = after + (end - after) / 2;

        if (poses[middle].time < time)
            after = middle + 1;
        else
            end = middle;
    }
    if (after > 0 && after < n && poses[after].time > time &&
        interpolate(pose, &poses[after - 1], &poses[after], time, max_gap))
        return TRUE;
    *pose = poses[after < n && (after == 0 || poses[after].time - time <= time - poses[after - 1].time)
                      ? after
                      : after - 1];
    return fabs(pose->time - time) <= SAME_TIME_S;
}

gboolean ov_transform_at(OvRigid *to_from_from, const GArray *path, double time, double max_gap)
{
    *to_from_from = OV_RIGID_IDENTITY;
    for (guint i = 0; i < path->len; i++) {
        const OvLinkStep *step = &g_array_index(path, OvLinkStep, i);
        OvTimedPose pose;

        if (!pose_at(&pose, step->link, time, max_gap))
            return FALSE;

        const OvRigid upwards = ov_pose_from_quaternion(pose.xyzw, pose.shift);
        const OvRigid along = step->downwards ? ov_rigid_inverse(&upwards) : upwards;

        *to_from_from = ov_rigid_compose(&along, to_from_from);
    }
    return TRUE;
}

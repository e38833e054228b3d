/* Which boxes an edit is about. */
#include "geom/box_tree.h"
#include "store/edits.h"
#include "store/vocab.h"

#include <math.h>

/* Two boxes show one object if their IoU exceeds the first, or the second where they have the same name.
 * Discovery's objects overlap by less than the second. */
#define SAME_OBJECT_IOU 0.5
#define NEAR_IOU 0.25
#define SAME_NAME_BONUS 0.25
/* Sides count as at least this long, since a centimetre decides the IoU of two flat boxes. */
#define LEAST_SIDE_M 0.08F
/* Glass and black things leave few points, so a box need only come this near to some. */
#define SCANNED_WITHIN_M 0.25F
/* An origin that moved less, in metres or radians, was only rounded in the file. */
#define SAME_ORIGIN 1e-5

typedef struct {
    guint edit;
    int32_t row; /* from the scene's first */
    double quality;
} Pair;

/* The side that ends up nearest to vertical becomes the height. */
static OvBox moved_box(const OvBox *box, const OvRigid *new_from_old)
{
    const double c = cosf(box->yaw), s = sinf(box->yaw), axes[3][3] = {{c, s, 0}, {-s, c, 0}, {0, 0, 1}};
    const float sides[3] = {box->l, box->w, box->h};
    float centre[3] = {box->x, box->y, box->z};
    double turned[3][3] = {{0}};
    int up = 2;

    ov_rigid_apply(centre, new_from_old, centre);
    for (int axis = 0; axis < 3; axis++)
        for (int k = 0; k < 9; k++)
            turned[axis][k / 3] += new_from_old->m[k / 3][k % 3] * axes[axis][k % 3];
    for (int axis = 0; axis < 2; axis++)
        up = fabs(turned[axis][2]) > fabs(turned[up][2]) ? axis : up;
    const int along = (up + 1) % 3;

    return (OvBox){centre[0],
                   centre[1],
                   centre[2],
                   sides[along],
                   sides[(up + 2) % 3],
                   sides[up],
                   (float)atan2(turned[along][1], turned[along][0])};
}

void ov_edits_align(OvSceneEdits *edits, const OvScene *scene)
{
    /* Inverted twice, so that the same origin cancels exactly even if it is thousands of kilometres away. */
    const OvRigid source_from_new = ov_rigid_inverse(&scene->world_from_source);
    const OvRigid new_from_source = ov_rigid_inverse(&source_from_new);
    const OvRigid new_from_old = ov_rigid_compose(&new_from_source, &edits->source_from_world);
    double change = 0;

    for (int i = 0; edits->has_origin && i < 12; i++)
        change = MAX(change, fabs(new_from_old.m[i / 4][i % 4] - (i / 4 == i % 4)));
    for (guint i = 0; change > SAME_ORIGIN && i < edits->edits->len; i++) {
        OvEdit *edit = &g_array_index(edits->edits, OvEdit, i);

        edit->box = moved_box(&edit->box, &new_from_old);
        edit->new_box = moved_box(&edit->new_box, &new_from_old);
    }
    edits->source_from_world = source_from_new;
    edits->has_origin = TRUE;
}

static OvBox thickened(OvBox box)
{
    box.l = MAX(box.l, LEAST_SIDE_M);
    box.w = MAX(box.w, LEAST_SIDE_M);
    box.h = MAX(box.h, LEAST_SIDE_M);
    return box;
}

static gboolean is_named(const OvBoxes *boxes, size_t row, const OvEdit *edit)
{
    g_autofree char *own =
        ov_name_key(boxes->label[row] < 0 ? OV_UNNAMED : boxes->classes->name[boxes->label[row]]);
    g_autofree char *found = ov_name_key(edit->name), *wanted = ov_name_key(edit->new_name);

    return g_str_equal(own, found) || g_str_equal(own, wanted);
}

/* An edit looks where its object was found, and where it should be: a later version may find it there. An
 * object that is only near is taken by an edit that puts a found one back, never by one that could lose it.
 * All near pseudo-labels are taken, since discovery counts them as one object. */
static GArray *find_pairs(const OvSceneEdits *edits, const OvBoxes *boxes, size_t first, size_t count)
{
    g_autofree OvBox *places = g_new(OvBox, count + 1);
    g_autofree int32_t *near = g_new(int32_t, count + 1);
    const gboolean objects = ov_boxes_are_objects(boxes);
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(Pair));

    for (size_t i = 0; i < count; i++)
        places[i] = thickened(boxes->box[first + i]);
    g_autoptr(OvBoxTree) tree = ov_box_tree_new(places, count);

    for (guint i = 0; i < 2 * edits->edits->len; i++) {
        const OvEdit *edit = &g_array_index(edits->edits, OvEdit, i / 2);
        const gboolean as_found = i % 2 == 0, deletes = edit->kind == OV_EDIT_DELETE;
        const OvBox place = thickened(as_found || deletes ? edit->box : edit->new_box);
        const OvPrism prism = ov_prism(&place);

        for (size_t k = 0, n = ov_box_tree_near(near, tree, &prism, 0); k < n; k++) {
            const double iou = ov_prism_iou(&prism, &tree->prisms[near[k]]);

            if (iou <= NEAR_IOU)
                continue;
            const gboolean named = is_named(boxes, first + (size_t)near[k], edit);
            const Pair pair = {i / 2, near[k], iou + SAME_NAME_BONUS * named};

            if (named || iou > SAME_OBJECT_IOU || !objects ||
                (as_found && !deletes && edit->kind != OV_EDIT_ADD))
                g_array_append_val(pairs, pair);
        }
    }
    return pairs;
}

static int best_first(const void *left, const void *right)
{
    const Pair *a = left, *b = right;

    return a->quality != b->quality ? (a->quality < b->quality) - (a->quality > b->quality) : a->row - b->row;
}

static gboolean is_scanned(const OvBox *box, const OvPoints *points)
{
    return points->n > 0 && ov_box_count_points(box, *points->xyz, points->n, SCANNED_WITHIN_M) > 0;
}

OvEditMatch *ov_edits_match(const OvSceneEdits *edits, const OvBoxes *boxes, const char *scene,
                            const OvPoints *points)
{
    const OvEdit *all = (const OvEdit *)(void *)edits->edits->data;
    const gboolean one_each = ov_boxes_are_objects(boxes);
    OvEditMatch *match = g_new(OvEditMatch, 1);

    ov_boxes_find_scene(&match->first, &match->end, boxes, scene);
    const size_t count = match->end - match->first;
    g_autoptr(GArray) pairs = find_pairs(edits, boxes, match->first, count);
    g_autofree gboolean *has_row = g_new0(gboolean, edits->edits->len + 1);

    match->taker = g_new(int32_t, count + 1);
    match->fit = g_new(OvEditFit, edits->edits->len + 1);
    for (size_t i = 0; i < count; i++)
        match->taker[i] = -1;
    for (guint i = 0; i < edits->edits->len; i++)
        match->fit[i] = OV_EDIT_NO_OBJECT;
    g_array_sort(pairs, best_first);
    for (guint i = 0; i < pairs->len; i++) {
        const Pair *pair = &g_array_index(pairs, Pair, i);

        if (match->taker[pair->row] >= 0 || (one_each && has_row[pair->edit]))
            continue;
        has_row[pair->edit] = TRUE;
        match->taker[pair->row] = (int32_t)all[pair->edit].leader;
        match->fit[all[pair->edit].leader] = OV_EDIT_FITS;
    }
    for (guint i = 0; i < edits->edits->len; i++) {
        if (all[i].leader != i || match->fit[i] == OV_EDIT_FITS || all[i].kind == OV_EDIT_DELETE)
            continue;
        if (!is_scanned(&all[i].new_box, points))
            match->fit[i] = OV_EDIT_NO_POINTS;
        else if (all[i].kind == OV_EDIT_ADD)
            match->fit[i] = OV_EDIT_FITS;
    }
    return match;
}

void ov_edit_match_free(OvEditMatch *match)
{
    g_free(match->taker);
    g_free(match->fit);
    g_free(match);
}

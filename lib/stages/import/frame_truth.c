/* Where points have classes, this follows OV-3DET's ground truth: each class's points in a frame are
 * clustered, and a cluster's box stays if the whole scan has a like one. Where the ground truth is whole
 * boxes, a frame keeps those that it sees. */
#include "stages/import/frame_truth.h"

#include "geom/dbscan.h"
#include "geom/fit.h"
#include "geom/iou.h"
#include "geom/voxel.h"

#include <math.h>

/* OV-3DET's settings. */
enum { MIN_POINTS = 100, THINNED_POINTS = 30000, MERGED_POINTS_PER_FRAME = 10000 };
static const float CLUSTER_RADIUS_M = 0.1F, MIN_CLUSTER_SHARE = 0.1F;
static const double MIN_IOU_WITH_SCAN = 0.25;

/* A pixel takes the class of the mesh's nearest vertex, found through cells of this size. */
static const float LABEL_CELL_M = 0.04F;
static const float LEAST_SIZE_M = 1e-3F;

/* A whole box is seen if this share of the pixels falls in it, above the surface that it stands on. */
static const double MIN_SEEN_SHARE = 0.001;
static const float SEEN_MARGIN_M = 0.02F;
enum { SEEN_SAMPLES_ACROSS = 160 };

typedef struct {
    OvBox box;
    int32_t label;
} Found;

typedef struct {
    GArray *found;      /* of Found; NULL until the shot is looked at */
    GPtrArray *samples; /* as new_groups() */
} View;

typedef struct {
    int32_t label;
    float distance;
} Nearest;

struct OvFrameTruth {
    const OvScan *scan;
    const OvNames *classes;
    const OvLabelTable *label_table;
    gboolean whole_boxes;
    OvVoxels *cells; /* near the mesh; NULL where label images serve */
    GArray *nearest; /* of Nearest, by cell */
    View *views;     /* by shot */
};

/* For each class, a GArray of its points. */
static GPtrArray *new_groups(const OvFrameTruth *truth)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

    for (size_t c = 0; c < truth->classes->n; c++)
        g_ptr_array_add(groups, g_array_new(FALSE, FALSE, sizeof(float[3])));
    return groups;
}

static void spread_label(OvFrameTruth *truth, const float vertex[3], int32_t label)
{
    OvVoxelKey home = ov_voxel_key(vertex, 1 / LABEL_CELL_M);
    float off_centre[3];

    for (int k = 0; k < 3; k++)
        off_centre[k] = vertex[k] / LABEL_CELL_M - floorf(vertex[k] / LABEL_CELL_M) - 0.5F;
    for (int i = 0; i < 27; i++) {
        const int step[3] = {i / 9 - 1, i / 3 % 3 - 1, i % 3 - 1};
        guint cell = (guint)ov_voxels_add(truth->cells, ov_voxel_step(home, step[0], step[1], step[2]));
        Nearest here = {label, 0};

        for (int k = 0; k < 3; k++)
            here.distance += ((float)step[k] - off_centre[k]) * ((float)step[k] - off_centre[k]);
        if (cell == truth->nearest->len)
            g_array_append_val(truth->nearest, here);
        else if (here.distance < g_array_index(truth->nearest, Nearest, cell).distance)
            g_array_index(truth->nearest, Nearest, cell) = here;
    }
}

OvFrameTruth *ov_frame_truth_new(const OvScan *scan, const OvLabelTable *label_table)
{
    if (!scan->shots->len || (!scan->truth && !(label_table && ov_scan_shot(scan, 0)->label_file)))
        return NULL;

    OvFrameTruth *truth = g_new(OvFrameTruth, 1);

    *truth = (OvFrameTruth){.scan = scan,
                            .classes = scan->truth ? scan->truth->classes : label_table->classes,
                            .label_table = label_table,
                            .whole_boxes = scan->truth && !scan->point_label,
                            .cells = scan->point_label ? ov_voxels_new(scan->points->n) : NULL,
                            .nearest = g_array_new(FALSE, FALSE, sizeof(Nearest)),
                            .views = g_new0(View, scan->shots->len)};
    for (size_t i = 0; scan->point_label && i < scan->points->n; i++)
        spread_label(truth, scan->points->xyz[i], scan->point_label[i]);
    return truth;
}

void ov_frame_truth_free(OvFrameTruth *truth)
{
    for (size_t i = 0; i < truth->scan->shots->len; i++) {
        g_clear_pointer(&truth->views[i].found, g_array_unref);
        g_clear_pointer(&truth->views[i].samples, g_ptr_array_unref);
    }
    ov_voxels_free(truth->cells);
    g_array_unref(truth->nearest);
    g_free(truth->views);
    g_free(truth);
}

/* Thins `group` as it goes. */
static void box_clusters(GArray *found, GArray *group, int32_t label)
{
    float(*xyz)[3] = (float(*)[3])group->data;
    size_t stride = MAX(group->len / THINNED_POINTS, 1), n = 0;

    if (group->len < MIN_POINTS)
        return;
    for (size_t i = 0; i < group->len; i += stride)
        memmove(xyz[n++], xyz[i], sizeof *xyz);

    g_autofree int32_t *cluster = g_new(int32_t, n);
    size_t n_clusters = ov_dbscan(*xyz, n, CLUSTER_RADIUS_M, MIN_POINTS, cluster);
    g_autoptr(OvPoints) members = ov_points_new(n, FALSE);

    for (int32_t c = 0; c < (int32_t)n_clusters; c++) {
        size_t size = 0;

        for (size_t i = 0; i < n; i++)
            if (cluster[i] == c)
                memcpy(members->xyz[size++], xyz[i], sizeof *xyz);
        if (size <= MIN_POINTS || (float)size < MIN_CLUSTER_SHARE * (float)n)
            continue;

        float yaw = ov_principal_yaw(*members->xyz, size);

        g_array_append_vals(found, &(Found){ov_box_fit(*members->xyz, size, yaw, LEAST_SIZE_M), label}, 1);
    }
}

static void keep_seen_boxes(GArray *found, const OvBoxes *boxes, const OvFrame *frame, const float *depth_m)
{
    int stride = MAX(frame->depth.width / SEEN_SAMPLES_ACROSS, 1);
    g_autoptr(OvPoints) points = ov_frame_points(frame, depth_m, NULL, stride);
    double needed = MIN_SEEN_SHARE * frame->depth.width * frame->depth.height / (stride * stride);

    for (size_t i = 0; i < boxes->n; i++) {
        OvBox raised = boxes->box[i];

        raised.z += 2 * SEEN_MARGIN_M;
        if ((double)ov_box_count_points(&raised, *points->xyz, points->n, SEEN_MARGIN_M) >= needed)
            g_array_append_vals(found, &(Found){boxes->box[i], boxes->label[i]}, 1);
    }
}

/* Each point's class comes back as its colour: (low byte, high byte, 0). Other colours are no class. */
static OvPoints *points_with_labels(const OvFrameTruth *truth, const OvShot *shot, const float *depth_m,
                                    GError **error)
{
    int size[2];
    g_autofree int32_t *classes = ov_label_image_read(size, shot->label_file, truth->label_table, error);

    if (!classes)
        return NULL;

    g_autoptr(OvImage) image = ov_image_new(size[0], size[1]);

    for (size_t i = 0; i < (size_t)size[0] * (size_t)size[1]; i++)
        for (size_t k = 0; k < 3; k++)
            image->rgb[3 * i + k] = (uint8_t)((uint32_t)classes[i] >> 8 * k);
    return ov_frame_points(&shot->frame, depth_m, image, 1);
}

static int32_t label_of(const OvFrameTruth *truth, const OvPoints *points, size_t i)
{
    if (!truth->cells)
        return points->rgb[i][2] == 0 ? points->rgb[i][0] | points->rgb[i][1] << 8 : -1;

    int32_t cell = ov_voxels_find(truth->cells, ov_voxel_key(points->xyz[i], 1 / LABEL_CELL_M));

    return cell == OV_NO_VOXEL ? -1 : g_array_index(truth->nearest, Nearest, cell).label;
}

gboolean ov_frame_truth_look(OvFrameTruth *truth, size_t shot, const float *depth_m, GError **error)
{
    const OvShot *seen = ov_scan_shot(truth->scan, shot);
    View *view = &truth->views[shot];

    view->found = g_array_new(FALSE, FALSE, sizeof(Found));
    if (truth->whole_boxes) {
        keep_seen_boxes(view->found, truth->scan->truth, &seen->frame, depth_m);
        return TRUE;
    }

    g_autoptr(OvPoints) points = truth->cells ? ov_frame_points(&seen->frame, depth_m, NULL, 1)
                                              : points_with_labels(truth, seen, depth_m, error);
    g_autoptr(GPtrArray) groups = new_groups(truth);

    if (!points)
        return FALSE;
    view->samples = new_groups(truth);
    for (size_t i = 0, sampled = 0, stride = MAX(points->n / MERGED_POINTS_PER_FRAME, 1); i < points->n;
         i++) {
        int32_t label = label_of(truth, points, i);

        if (label >= 0)
            g_array_append_vals(groups->pdata[label], points->xyz[i], 1);
        if (label >= 0 && i == sampled)
            g_array_append_vals(view->samples->pdata[label], points->xyz[i], 1);
        sampled += i == sampled ? stride : 0;
    }
    for (guint c = 0; c < groups->len; c++)
        box_clusters(view->found, groups->pdata[c], (int32_t)c);
    return TRUE;
}

static GArray *box_whole_scan(const OvFrameTruth *truth)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Found));

    for (size_t c = 0; c < truth->classes->n; c++) {
        g_autoptr(GArray) merged = g_array_new(FALSE, FALSE, sizeof(float[3]));

        for (size_t i = 0; i < truth->scan->shots->len; i++) {
            const GArray *sample = truth->views[i].samples ? truth->views[i].samples->pdata[c] : NULL;

            if (sample)
                g_array_append_vals(merged, sample->data, sample->len);
        }
        box_clusters(found, merged, (int32_t)c);
    }
    return found;
}

static gboolean is_confirmed(const Found *found, const GArray *in_scan)
{
    for (guint i = 0; i < in_scan->len; i++) {
        const Found *other = &g_array_index(in_scan, Found, i);

        if (other->label == found->label && ov_box_iou(&other->box, &found->box) > MIN_IOU_WITH_SCAN)
            return TRUE;
    }
    return FALSE;
}

OvBoxes *ov_frame_truth_boxes(const OvFrameTruth *truth)
{
    g_autoptr(GArray) in_scan = box_whole_scan(truth);
    OvBoxes *boxes = ov_boxes_new(NULL, truth->classes);

    for (size_t i = 0; i < truth->scan->shots->len; i++) {
        const GArray *in_frame = truth->views[i].found;
        g_autofree char *name = ov_shot_scene_name(truth->scan, i);

        if (in_frame)
            ov_boxes_add_scene(boxes, name);
        for (guint k = 0; in_frame && k < in_frame->len; k++) {
            const Found *found = &g_array_index(in_frame, Found, k);

            if (truth->whole_boxes || is_confirmed(found, in_scan))
                ov_boxes_add(boxes, found->box, found->label, 1);
        }
    }
    return boxes;
}

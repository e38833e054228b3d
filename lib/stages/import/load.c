#include "stages/import/load.h"

#include "base/parallel.h"
#include "stages/import/frame_truth.h"
#include "stages/import/fuse.h"

typedef struct {
    OvScan *scan;
    const OvLoadOptions *options;
    OvFusion *fusion;    /* or NULL */
    OvFrameTruth *truth; /* or NULL */
    gboolean *has_depth; /* by shot */
} Loading;

static gboolean has_reading(const OvFrame *frame, const uint16_t *units)
{
    float limit = frame->max_depth_m > 0 ? frame->max_depth_m * frame->units_per_m : G_MAXFLOAT;

    for (size_t i = 0; i < (size_t)frame->depth.width * (size_t)frame->depth.height; i++)
        if (units[i] && (float)units[i] < limit)
            return TRUE;
    return FALSE;
}

/* Returns the shot's share of the fused points. */
static void *load_shot(size_t item, void *context, GError **error)
{
    Loading *loading = context;
    OvShot *shot = ov_scan_shot(loading->scan, item);
    g_autofree uint16_t *units = ov_shot_load_depth(shot, error);

    if (!units || !ov_shot_load_color(shot, error) ||
        (shot->quarter_turns && !ov_shot_turn_upright(shot, units, error)))
        return NULL;
    loading->has_depth[item] = has_reading(&shot->frame, units);
    if (!loading->has_depth[item] || (!loading->fusion && !loading->truth))
        return ov_points_new(0, FALSE);

    g_autofree float *depth_m = ov_frame_metres(&shot->frame, units);

    if (loading->fusion)
        return ov_fusion_sample(loading->fusion, shot, depth_m, error);
    return ov_frame_truth_look(loading->truth, item, depth_m, error) ? ov_points_new(0, FALSE) : NULL;
}

static gboolean take_shot(size_t item, void *sample, void *context, GError **error)
{
    Loading *loading = context;
    const OvLoadOptions *options = loading->options;
    OvShot *shot = ov_scan_shot(loading->scan, item);

    if (!loading->has_depth[item] || (loading->fusion && !((OvPoints *)sample)->n)) {
        loading->has_depth[item] = FALSE;
        ov_scan_skip(loading->scan, "frames without a depth reading", shot->frame.name);
        ov_shot_unload(shot);
        return TRUE;
    }
    if (loading->fusion)
        ov_fusion_add(loading->fusion, sample);
    if (!options->take)
        return TRUE;

    gboolean taken = options->take(item, options->context, error);

    ov_shot_unload(shot);
    return taken;
}

static gboolean load_shots(OvScan *scan, gboolean *has_depth, const OvLoadOptions *options, GError **error)
{
    gboolean is_room = !scan->is_frame && !options->by_frames, is_cut = !scan->is_frame && options->by_frames;
    g_autoptr(OvFusion) fusion = is_room && !scan->points ? ov_fusion_new(options->voxel_m) : NULL;
    g_autoptr(OvFrameTruth) truth =
        is_cut && options->with_truth ? ov_frame_truth_new(scan, options->label_table) : NULL;
    Loading loading = {scan, options, fusion, truth, has_depth};
    OvJob job = {NULL, load_shot, take_shot, (GDestroyNotify)ov_points_free, &loading};

    if (!ov_parallel(&job, 0, scan->shots->len, error))
        return FALSE;
    if (fusion)
        scan->points = ov_fusion_points(fusion);
    if (is_cut) {
        OvBoxes *by_frame = truth ? ov_frame_truth_boxes(truth) : NULL;

        g_clear_pointer(&scan->truth, ov_boxes_free);
        scan->truth = by_frame;
    }
    return TRUE;
}

gboolean ov_scan_load(OvScan *scan, const OvLoadOptions *options, GError **error)
{
    g_autofree gboolean *has_depth = g_new0(gboolean, scan->shots->len);

    for (size_t i = 0; i < scan->shots->len; i++) {
        OvShot *shot = ov_scan_shot(scan, i);

        if (*ov_shot_mark(shot)) {
            shot->frame.name = ov_scan_text(scan, "%s%s", shot->frame.name, ov_shot_mark(shot));
            shot->frame.path = ov_scan_text(scan, "%s/%s.jpg", scan->name, shot->frame.name);
        }
    }
    if (!load_shots(scan, has_depth, options, error))
        return FALSE;
    ov_scan_keep_shots(scan, has_depth);
    return TRUE;
}

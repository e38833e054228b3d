#include "formats/scan.h"

#include "geom/vector.h"

enum { MILLIMETRES = 1000 };

void ov_shot_unload(OvShot *shot)
{
    g_clear_pointer(&shot->color, g_bytes_unref);
    g_clear_pointer(&shot->depth, g_bytes_unref);
}

OvScan *ov_scan_new(const char *name)
{
    OvScan *scan = g_new(OvScan, 1);

    *scan = (OvScan){.world_from_source = OV_RIGID_IDENTITY,
                     .shots = g_array_new(FALSE, FALSE, sizeof(OvShot)),
                     .skips = g_array_new(FALSE, FALSE, sizeof(OvSkip)),
                     .text = g_string_chunk_new(1024),
                     .owned = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
    scan->name = g_string_chunk_insert(scan->text, name);
    return scan;
}

void ov_scan_free(OvScan *scan)
{
    if (!scan)
        return;
    for (size_t i = 0; i < scan->shots->len; i++)
        ov_shot_unload(ov_scan_shot(scan, i));
    g_array_unref(scan->shots);
    g_array_unref(scan->skips);
    g_clear_pointer(&scan->points, ov_points_free);
    g_clear_pointer(&scan->truth, ov_boxes_free);
    g_free(scan->point_label);
    g_string_chunk_free(scan->text);
    g_ptr_array_unref(scan->owned);
    g_free(scan);
}

const char *ov_scan_text(OvScan *scan, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    return g_string_chunk_insert(scan->text, text);
}

void *ov_scan_own(OvScan *scan, void *data, GDestroyNotify free_data)
{
    g_ptr_array_add(scan->owned, g_bytes_new_with_free_func(NULL, 0, free_data, data));
    return data;
}

OvShot *ov_scan_add_shot(OvScan *scan)
{
    OvShot shot = {.frame = {.world_from_cam = OV_RIGID_IDENTITY,
                             .color_from_depth = OV_RIGID_IDENTITY,
                             .units_per_m = MILLIMETRES},
                   .depth_gain = 1};

    g_array_append_val(scan->shots, shot);
    return ov_scan_shot(scan, scan->shots->len - 1);
}

char *ov_shot_scene_name(const OvScan *scan, size_t shot)
{
    return g_strjoin("/", scan->name, scan->is_frame ? NULL : ov_scan_shot(scan, shot)->frame.name, NULL);
}

void ov_scan_keep_shots(OvScan *scan, const gboolean *keep)
{
    guint kept = 0;

    for (size_t i = 0; i < scan->shots->len; i++) {
        if (keep[i])
            *ov_scan_shot(scan, kept++) = *ov_scan_shot(scan, i);
        else
            ov_shot_unload(ov_scan_shot(scan, i));
    }
    g_array_set_size(scan->shots, kept);
}

void ov_scan_skip(OvScan *scan, const char *what, const char *frame)
{
    OvSkip skip = {what,
                   frame && !scan->is_frame ? ov_scan_text(scan, "%s/%s", scan->name, frame) : scan->name};

    g_array_append_val(scan->skips, skip);
}

void ov_scan_annotate(OvScan *scan)
{
    g_clear_pointer(&scan->truth, ov_boxes_free);
    g_clear_pointer(&scan->point_label, g_free);
    scan->truth = ov_boxes_new(NULL, NULL);
    ov_boxes_add_scene(scan->truth, scan->name);
}

void ov_scan_add_box(OvScan *scan, OvBox box, const char *label)
{
    if (ov_box_is_valid(&box))
        ov_boxes_add(scan->truth, box, label && *label ? ov_names_add(scan->truth->classes, label) : -1, 1);
    else
        ov_scan_skip(scan, "boxes without a finite, positive size", NULL);
}

void ov_scan_drop_lost(OvScan *scan)
{
    g_autofree gboolean *valid = g_new(gboolean, scan->shots->len);

    for (size_t i = 0; i < scan->shots->len; i++) {
        const OvFrame *frame = &ov_scan_shot(scan, i)->frame;
        const gboolean contradicts = ov_scan_shot(scan, i)->contradicts;

        valid[i] = !contradicts && ov_rigid_is_valid(&frame->world_from_cam);
        if (!valid[i])
            ov_scan_skip(scan,
                         contradicts ? "frames that contradict the others, as where tracking was lost"
                                     : "frames with an invalid pose",
                         frame->name);
    }
    ov_scan_keep_shots(scan, valid);
}

OV_VECTORISED static void move_points(float (*xyz)[3], size_t n, OvRigid rigid)
{
    for (size_t i = 0; i < n; i++)
        ov_rigid_apply(xyz[i], &rigid, xyz[i]);
}

void ov_scan_place(OvScan *scan, const OvRigid *world_from_source)
{
    scan->world_from_source = *world_from_source;
    for (size_t i = 0; i < scan->shots->len; i++) {
        OvRigid *pose = &ov_scan_shot(scan, i)->frame.world_from_cam;

        *pose = ov_rigid_compose(world_from_source, pose);
    }
    if (scan->points)
        move_points(scan->points->xyz, scan->points->n, *world_from_source);
}

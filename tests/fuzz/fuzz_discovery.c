/* The geometry of discovery on arbitrary numbers. The first byte chooses points to segment, boxes to fuse and
 * pair, or a depth image with a detection to lift. */
#include "stages/discover/common/complete.h"
#include "stages/discover/common/fuse.h"
#include "stages/discover/lift/pixels.h"
#include "stages/discover/match/pair.h"
#include "stages/discover/propose/segment.h"

#include <string.h>

static void segment(const float *numbers, size_t count)
{
    g_autoptr(OvPoints) points = ov_points_new(count / 3, FALSE);

    if (points->n > 0)
        memcpy(points->xyz, numbers, points->n * sizeof *points->xyz);
    g_autoptr(OvFloors) floors = ov_floors_of_points(*points->xyz, points->n);

    g_array_unref(ov_segment(points, floors, NULL, &(OvProtocol){0}));
}

static void match(const float *numbers, size_t count)
{
    g_autoptr(GArray) labels = ov_labels_new();

    for (size_t i = 0; i + 8 <= count; i += 8) {
        OvLabel label = {.score = numbers[i + 7], .frame = i % 3, .truncated = i % 5 > 0};

        memcpy(&label.box, numbers + i, sizeof label.box);
        if (ov_box_is_valid(&label.box))
            g_array_append_val(labels, label);
    }
    g_autoptr(GArray) proposals = g_array_copy(labels);

    ov_fuse_views(labels, count % 2);
    g_assert(ov_pair_by_class(labels, proposals, count % 3, &(OvPairRule){0.1, 0.1}, NULL) &&
             ov_demote_runner_ups(labels, NULL));
}

static void lift(const float *numbers, size_t count)
{
    enum { SIDE = 16 };
    const OvCamera camera = {SIDE, SIDE, SIDE, SIDE, SIDE / 2.0f, SIDE / 2.0f};
    const OvFrame frame = {.world_from_cam = {{{1, 0, 0, 0}, {0, 0, 1, 0}, {0, -1, 0, 0}}},
                           .color_from_depth = OV_RIGID_IDENTITY,
                           .color = camera,
                           .depth = camera};
    OvDetection detection = {0};
    OvClass kind = {.rests = count % 6};
    OvEvidence evidence;
    OvBox box;

    if (count < 8)
        return;
    g_autoptr(OvView) view = ov_view_new(&frame, g_new(float, SIDE *SIDE));

    memcpy(detection.box, numbers, sizeof detection.box);
    memcpy(kind.size, numbers + 4, sizeof kind.size);
    for (size_t i = 0; i < SIDE * SIDE; i++)
        view->depth[i] = fabsf(numbers[7 + i % (count - 7)]);

    g_autoptr(OvPoints) points = ov_frame_points(&frame, view->depth, NULL, 1);
    g_autoptr(OvFloors) floors = ov_floors_of_points(*points->xyz, points->n);
    const OvRoomLayout layout = ov_layout_of_view(view, floors);

    if (ov_evidence_gather(&evidence, view, &layout, &detection))
        ov_complete(&evidence, &kind);
    ov_lift_literal(&box, view, &detection, false);
    ov_lift_clustered(&box, view, &detection, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 1 + sizeof(float))
        return 0;
    const size_t count = (size - 1) / sizeof(float);
    g_autofree float *numbers = g_memdup2(data + 1, size - 1);

    /* Files hold only finite numbers. */
    for (size_t i = 0; i < count; i++)
        numbers[i] = isfinite(numbers[i]) ? numbers[i] : 1;
    (data[0] % 3 == 0 ? segment : data[0] % 3 == 1 ? match : lift)(numbers, count);
    return 0;
}

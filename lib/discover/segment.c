/* Clusters are found at a coarse scale and again, inside each, at finer ones. Each is also cut at its widest
 * level layer, into the furniture and the things on it. */
#include "discover/segment.h"

#include "discover/layout.h"
#include "discover/room.h"
#include "discover/shell.h"
#include "discover/slabs.h"
#include "geom/fit.h"
#include "geom/voxel.h"

#include <string.h>

enum { MIN_POINTS = 12, LAYERS = 64, FLOOR_POINTS = 20000 };

static const float THIN_M = 0.035f;
static const float COARSEST_M = 0.1f;
static const float FINEST_M = 0.04f;
static const float LAYER_M = 0.04f;
/* A top holds this many times the points of the layers over it. */
static const float TOP_CONTRAST = 2;
static const float MAX_CUTS = 3;
static const float LARGEST_M = 5;
/* A part that ends this near to the floor stands on it. */
static const float STANDING_M = 0.15f;
/* The walls' yaw is kept unless another makes the footprint this much smaller. */
static const float OWN_YAW_GAIN = 0.75f;
/* A part with this many points scores a half. */
static const float TYPICAL_POINTS = 60;
static const float DUPLICATE_IOU = 0.7f;
static const float LOWEST_QUANTILE = 0.005f;
static const float HANGING_M = 0.9f;

/* Points are in the room's frame: x and y along the walls, z from the floor. */
typedef struct {
    const OvProtocol *shape;
    float yaw, floor_z;
    GArray *proposals;
} Room;

static void add_box(Room *room, OvBox box, float score)
{
    const float origin[3] = {0, 0, room->floor_z}, c = cosf(room->yaw), s = sinf(room->yaw);
    OvLabel proposal = {.box = box, .label = -1, .score = score, .frame = -1};

    proposal.box.x = c * box.x - s * box.y;
    proposal.box.y = s * box.x + c * box.y;
    proposal.box.z += origin[2];
    proposal.box.yaw = room->shape->axis_aligned ? 0 : box.yaw + room->yaw;
    if (ov_box_is_valid(&proposal.box))
        g_array_append_val(room->proposals, proposal);
}

static OvBox down_to_floor(OvBox box)
{
    box.h = box.z + box.h / 2;
    box.z = box.h / 2;
    return box;
}

static void propose(Room *room, const float *xyz, size_t count)
{
    OvBox box = ov_box_fit(xyz, count, room->shape->axis_aligned ? -room->yaw : 0, OV_MIN_SIZE_M);
    const float bottom = box.z - box.h / 2, score = (float)count / ((float)count + TYPICAL_POINTS);

    if (MAX(box.l, box.w) > LARGEST_M)
        return;
    if (!room->shape->axis_aligned) {
        const OvBox own = ov_box_fit(xyz, count, ov_min_area_yaw(xyz, count), OV_MIN_SIZE_M);

        box = own.l * own.w < OWN_YAW_GAIN * box.l * box.w ? own : box;
    }
    add_box(room, bottom < STANDING_M ? down_to_floor(box) : box, bottom < STANDING_M ? score : score / 2);
    /* Its legs may be hidden. */
    if (!room->shape->seen_extent && bottom >= STANDING_M && bottom < HANGING_M)
        add_box(room, down_to_floor(box), score / 2);
}

/* The height just over the part's strongest level top, or NAN if it has none. */
static float find_top(const float *xyz, size_t count)
{
    float layers[LAYERS] = {0}, most = MIN_POINTS, top = NAN;

    for (size_t i = 0; i < count; i++)
        layers[(int)CLAMP(xyz[3 * i + 2] / LAYER_M, 0, LAYERS - 1)]++;
    for (int k = 1; k + 2 < LAYERS; k++) {
        const float lead = layers[k - 1] + layers[k] - TOP_CONTRAST * (layers[k + 1] + layers[k + 2]);

        if (lead > most) {
            most = lead;
            top = (float)(k + 1) * LAYER_M;
        }
    }
    return top;
}

/* Moves the points under a height to the front, and returns how many there are. */
static size_t partition(float (*xyz)[3], size_t count, float z)
{
    size_t below = 0;

    for (size_t i = 0; i < count; i++) {
        if (xyz[i][2] < z) {
            float point[3];

            memcpy(point, xyz[i], sizeof point);
            memmove(xyz[i], xyz[below], sizeof point);
            memcpy(xyz[below++], point, sizeof point);
        }
    }
    return below;
}

/* Points that are still to be clustered. */
typedef struct {
    size_t first, count;
    float cell;
    int cuts;
} Part;

/* Sorts the points by cluster. Returns where each cluster ends; free it with g_free(). */
static size_t *sort_by_cluster(size_t *clusters, float *xyz, size_t count, float cell)
{
    g_autofree int32_t *cluster = g_new(int32_t, count);
    g_autofree float *copy = g_memdup2(xyz, 3 * count * sizeof *xyz);

    *clusters = ov_cluster_points(xyz, count, cell, cluster);
    size_t *next = g_new0(size_t, *clusters + 1);

    for (size_t i = 0; i < count; i++)
        next[cluster[i] + 1]++;
    for (size_t c = 1; c < *clusters; c++)
        next[c] += next[c - 1];
    for (size_t i = 0; i < count; i++)
        memcpy(xyz + 3 * next[cluster[i]]++, copy + 3 * i, 3 * sizeof *xyz);
    return next;
}

/* Proposes each cluster of the part, and queues what may be found inside it. */
static void split(Room *room, float *xyz, Part part, GArray *queue)
{
    size_t clusters;
    g_autofree size_t *ends = sort_by_cluster(&clusters, xyz + 3 * part.first, part.count, part.cell);

    for (size_t c = 0, start = 0; c < clusters; start = ends[c++]) {
        const size_t first = part.first + start, count = ends[c] - start;
        float *points = xyz + 3 * first;

        if (count < MIN_POINTS)
            continue;
        propose(room, points, count);
        if (part.cell > FINEST_M) {
            const Part finer = {first, count, FINEST_M, 0};

            g_array_append_val(queue, finer);
            continue;
        }
        const float top = (float)part.cuts < MAX_CUTS ? find_top(points, count) : NAN;
        const size_t below = isnan(top) ? 0 : partition((float(*)[3])points, count, top);
        const Part halves[] = {{first, below, part.cell, part.cuts + 1},
                               {first + below, count - below, part.cell, part.cuts + 1}};

        if (below > 0 && count - below >= MIN_POINTS)
            g_array_append_vals(queue, halves, G_N_ELEMENTS(halves));
    }
}

/* Where no floor shows, the lowest points stand in for it. */
static float floor_of(const float *xyz, size_t count)
{
    const float floor_z = ov_room_floor(xyz, count);

    if (!isnan(floor_z))
        return floor_z;
    g_autofree float *heights = g_new(float, count);

    for (size_t i = 0; i < count; i++)
        heights[i] = xyz[3 * i + 2];
    return ov_quantile(heights, count, LOWEST_QUANTILE);
}

GArray *ov_segment(OvPoints *points, const OvProtocol *shape)
{
    Room room = {.shape = shape, .proposals = ov_labels_new()};

    if (points->n == 0)
        return room.proposals;
    float *xyz = *points->xyz;
    const size_t count = ov_thin_points(xyz, points->n, THIN_M);

    room.floor_z = floor_of(xyz, count);
    room.yaw = ov_room_yaw(xyz, count);
    const float c = cosf(room.yaw), s = sinf(room.yaw);

    for (float *p = xyz; p < xyz + 3 * count; p += 3) {
        const float x = p[0];

        p[0] = c * x + s * p[1];
        p[1] = c * p[1] - s * x;
        p[2] -= room.floor_z;
    }

    g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(Part));
    const Part all = {0, ov_remove_shell(xyz, count), COARSEST_M, 0};

    if (all.count > 0)
        g_array_append_val(queue, all);
    for (guint k = 0; k < queue->len; k++)
        split(&room, xyz, g_array_index(queue, Part, k), queue);
    ov_labels_suppress(room.proposals, DUPLICATE_IOU, false);
    return room.proposals;
}

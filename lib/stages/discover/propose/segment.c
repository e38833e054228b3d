/* Clusters are found at a coarse scale, and again inside each at a fine one. A cluster that fills its box
 * badly is cut in two and clustered again, which parts things that touch or stand on one another. */
#include "stages/discover/propose/segment.h"

#include "geom/fit.h"
#include "geom/voxel.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/room.h"
#include "stages/discover/common/slabs.h"
#include "stages/discover/propose/cut.h"
#include "stages/discover/propose/shell.h"

#include <math.h>
#include <string.h>

enum { MIN_POINTS = 12, MAX_CUTS = 10 };

/* Points are in the room's frame: x and y along the walls, z from the floor. That is the tile's frame, turned
 * by yaw and raised by floor_z. */
typedef struct {
    const OvProtocol *shape;
    const OvFloors *floors;
    const OvTile *tile;
    float yaw, floor_z;
    GArray *proposals;
} Room;

/* The spacing to which points are thinned: a little under the gap, so that a surface stays one cluster. */
static float voxel_m(void)
{
    return 0.875f * ov_tuned.fine_cluster_m;
}

/* Returns whether the tile answers for that place. */
static bool to_world(float world[3], const Room *room, const float point[3])
{
    const float c = cosf(room->yaw), s = sinf(room->yaw);
    const float in_tile[3] = {c * point[0] - s * point[1], s * point[0] + c * point[1],
                              point[2] + room->floor_z};
    const bool owned = ov_tile_offset(world, room->tile, room->floors, in_tile[0], in_tile[1]);

    for (int k = 0; k < 3; k++)
        world[k] += in_tile[k];
    return owned;
}

static void add_box(Room *room, const float *xyz, size_t count, OvBox box, float score)
{
    float centre[3];
    const bool owned = to_world(centre, room, (float[]){box.x, box.y, box.z});
    const float yaw = room->shape->axis_aligned ? 0 : box.yaw + room->yaw;
    OvProposal proposal = {.box = {centre[0], centre[1], centre[2], box.l, box.w, box.h, yaw},
                           .score = score,
                           .n_points = count};

    if (!owned || !ov_box_is_valid(&proposal.box))
        return;
    proposal.xyz = g_new(float, 3 * count);
    for (size_t i = 0; i < 3 * count; i += 3)
        to_world(proposal.xyz + i, room, xyz + i);
    proposal.seen = ov_box_fit(proposal.xyz, count, proposal.box.yaw, OV_MIN_SIZE_M);
    g_array_append_val(room->proposals, proposal);
}

static OvBox down_to_floor(OvBox box)
{
    box.h = box.z + box.h / 2;
    box.z = box.h / 2;
    return box;
}

/* Returns false, and proposes nothing, if the points are too long or too broad to be one object. */
static bool propose(Room *room, const float *xyz, size_t count, float plausibility)
{
    OvBox box = ov_box_fit(xyz, count, room->shape->axis_aligned ? -room->yaw : 0, OV_MIN_SIZE_M);
    const float bottom = box.z - box.h / 2,
                score = plausibility * (float)count / ((float)count + ov_tuned.half_score_points);

    if (MAX(box.l, box.w) > ov_tuned.largest_object_m || sqrtf(box.l * box.w) > ov_tuned.largest_object_m / 2)
        return false;
    if (!room->shape->axis_aligned) {
        const OvBox own = ov_box_fit(xyz, count, ov_min_area_yaw(xyz, count), OV_MIN_SIZE_M);

        box = own.l * own.w < ov_tuned.own_yaw_footprint * box.l * box.w ? own : box;
    }
    add_box(room, xyz, count, bottom < ov_tuned.standing_m ? down_to_floor(box) : box,
            bottom < ov_tuned.standing_m ? score : score / 2);
    /* Its legs may be hidden. */
    if (!room->shape->seen_extent && bottom >= ov_tuned.standing_m && bottom < ov_tuned.furniture_reach_m)
        add_box(room, xyz, count, down_to_floor(box), score / 2);
    return true;
}

/* Points that are still to be clustered. */
typedef struct {
    size_t first, count;
    float cell;
    int cuts; /* since it was first small enough to be an object */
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
        const OvCut cut = ov_best_cut(points, count, MIN_POINTS);
        const bool proposed =
            propose(room, points, count, cut.share * powf(ov_tuned.cut_score_decay, (float)part.cuts));
        const int cuts = part.cuts + proposed;

        if (part.cell > ov_tuned.fine_cluster_m) {
            const Part finer = {first, count, ov_tuned.fine_cluster_m, 0};

            g_array_append_val(queue, finer);
        } else if (!proposed || (cut.share < ov_tuned.cut_volume_share && part.cuts < MAX_CUTS)) {
            const size_t before = ov_cut_points(points, count, cut);
            const Part halves[] = {{first, before, part.cell, cuts},
                                   {first + before, count - before, part.cell, cuts}};

            g_array_append_vals(queue, halves, G_N_ELEMENTS(halves));
        }
    }
}

/* Moves the points that no covered point is near to the front, and returns how many there are. */
static size_t keep_uncovered(float *xyz, size_t count, const OvPoints *covered, const Room *room)
{
    const float c = cosf(room->yaw), s = sinf(room->yaw), cells_per_m = 1 / voxel_m();
    g_autoptr(OvVoxels) voxels = ov_voxels_new(0);
    size_t kept = 0;

    for (size_t i = 0; i < covered->n; i++) {
        const float *p = covered->xyz[i];

        ov_voxels_add(voxels,
                      ov_voxel_key((float[]){c * p[0] + s * p[1], c * p[1] - s * p[0], p[2] - room->floor_z},
                                   cells_per_m));
    }
    for (const float *p = xyz; p < xyz + 3 * count; p += 3) {
        const OvVoxelKey key = ov_voxel_key(p, cells_per_m);
        bool near = false;

        for (int k = 0; k < 27 && !near; k++)
            near = ov_voxels_find(voxels, ov_voxel_step(key, k / 9 - 1, k / 3 % 3 - 1, k % 3 - 1)) !=
                   OV_NO_VOXEL;
        if (!near)
            memmove(xyz + 3 * kept++, p, 3 * sizeof *xyz);
    }
    return kept;
}

static void segment_tile(Room room, OvPoints *points, const OvPoints *covered)
{
    float *xyz = *points->xyz;
    const size_t count = ov_thin_points(xyz, points->n, voxel_m());

    /* Where no floor shows, the lowest points stand in for it. */
    room.floor_z = room.tile->floorless ? ov_height_quantile(xyz, count, OV_STRAY_SHARE) : 0;
    room.yaw = ov_room_yaw(xyz, count);
    const float c = cosf(room.yaw), s = sinf(room.yaw);

    for (float *p = xyz; p < xyz + 3 * count; p += 3) {
        const float x = p[0];

        p[0] = c * x + s * p[1];
        p[1] = c * p[1] - s * x;
        p[2] -= room.floor_z;
    }

    g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(Part));
    Part all = {0, ov_remove_shell(xyz, count), ov_tuned.coarse_cluster_m, 0};

    if (covered)
        all.count = keep_uncovered(xyz, all.count, covered, &room);
    if (all.count > 0)
        g_array_append_val(queue, all);
    for (guint k = 0; k < queue->len; k++)
        split(&room, xyz, g_array_index(queue, Part, k), queue);
}

GArray *ov_segment(const OvPoints *points, const OvFloors *floors, const OvPoints *covered,
                   const OvProtocol *shape)
{
    g_autoptr(OvSurvey) survey = ov_survey_new(points, floors);
    g_autoptr(OvSurvey) of_covered = covered ? ov_survey_new(covered, floors) : NULL;
    GArray *proposals = ov_proposals_new();

    for (guint t = 0; t < survey->tiles->len; t++) {
        const OvTile *tile = &g_array_index(survey->tiles, OvTile, t);
        g_autoptr(OvPoints) own = ov_survey_tile_points(survey, tile);
        g_autoptr(OvPoints) own_covered = covered ? ov_survey_tile_points(of_covered, tile) : NULL;
        g_autoptr(GArray) found = ov_proposals_new();
        gsize count;

        if (own->n > 0)
            segment_tile((Room){.shape = shape, .floors = floors, .tile = tile, .proposals = found}, own,
                         own_covered);
        ov_proposals_suppress(found, ov_tuned.duplicate_iou);
        g_autofree OvProposal *kept = g_array_steal(found, &count);

        g_array_append_vals(proposals, kept, (guint)count);
    }
    if (survey->tiles->len > 1)
        ov_proposals_suppress(proposals, ov_tuned.duplicate_iou);
    return proposals;
}

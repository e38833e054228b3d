#include "stages/discover/propose/instances.h"

#include "base/parallel.h"
#include "geom/fit.h"
#include "geom/nms.h"
#include "stages/discover/common/complete.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/seen.h"
#include "stages/discover/propose/objectness.h"

#include <math.h>
#include <string.h>

/* From this many views on, votes have removed stray points, and the back of an object has often been seen. */
enum { MANY_VIEWS = 3 };

typedef struct {
    const OvScene *scene;
    OvDetections *regions;
    const OvProtocol *shape;
    const OvFragments *fragments;
    GArray *proposals;       /* one for each instance */
    const OvFragment **best; /* by instance: its best view */
    GSList **to_complete;    /* by keyframe: the numbers of the instances whose best view it is */
} Scene;

/* Ranks the members as views to name and to complete the instance from: large, close, confident and not
 * truncated. Returns the best. */
static const OvFragment *choose_views(OvProposal *proposal, const OvInstance *instance,
                                      const OvFragments *fragments)
{
    const size_t count = instance->members->len;
    const int32_t *members = ov_numbers(instance->members);
    g_autofree float *values = g_new(float, count);
    g_autofree int32_t *order = g_new(int32_t, count);

    for (size_t m = 0; m < count; m++) {
        const OvFragment *member = ov_fragment_at(fragments, members[m]);

        values[m] =
            (float)member->points->len * member->weight / member->depth * (member->truncated ? 0.5f : 1);
    }
    ov_rank_scores(values, count, order);
    proposal->views = (int32_t)count;
    for (size_t k = 0; k < MIN(count, OV_BEST_VIEWS); k++) {
        const OvFragment *member = ov_fragment_at(fragments, members[order[k]]);

        proposal->view_frames[k] = (int32_t)ov_keyframe_at(fragments, member->keyframe)->frame;
        memcpy(proposal->view_boxes[k], member->box2d, sizeof *proposal->view_boxes);
    }
    return ov_fragment_at(fragments, members[order[0]]);
}

/* Around all the points. Most things stand square to the walls, so their own yaw must save some area. */
static OvBox fit_all(const OvProposal *proposal, float wall_yaw, bool axis_aligned, float min_side)
{
    const float *xyz = proposal->xyz;
    const size_t count = proposal->n_points;
    const OvBox square = ov_box_fit(xyz, count, axis_aligned ? 0 : wall_yaw, min_side);
    const OvBox own = axis_aligned ? square : ov_box_fit(xyz, count, ov_min_area_yaw(xyz, count), min_side);

    return own.l * own.w < ov_tuned.own_yaw_footprint * square.l * square.w ? own : square;
}

static OvBox fit_seen(const OvProposal *proposal, const Scene *job, const OvFragment *best)
{
    const OvKeyframe *keyframe = ov_keyframe_at(job->fragments, best->keyframe);
    const float min_side = ov_min_side(best->depth);
    const bool aligned = job->shape->axis_aligned;
    OvBox box = proposal->views >= MANY_VIEWS
                    ? fit_all(proposal, keyframe->layout.wall_yaw, aligned, min_side)
                    : ov_tight_box(proposal->xyz, proposal->n_points, aligned, min_side);

    /* Its lowest points were removed with the floor. */
    const OvRoomLayout layout = ov_layout_at(&keyframe->layout, (float[]){box.x, box.y, box.z});
    const float gap = ov_layout_height(&layout, box.z - box.h / 2);

    if (layout.floor_seen && gap > 0 && gap < ov_tuned.standing_m) {
        box.h += gap;
        box.z -= gap / 2;
    }
    return box;
}

/* Without a class, only its height above the floor says whether an instance stands on it. */
static void *complete_frame(size_t item, void *context, GError **error)
{
    const Scene *job = context;
    const OvKeyframe *keyframe = ov_keyframe_at(job->fragments, (int32_t)item);

    if (!job->to_complete[item])
        return context;
    g_autoptr(OvSceneDetections) regions =
        ov_detections_get_frame(job->regions, job->scene->name, keyframe->listed, error);
    g_autoptr(OvView) view = regions ? ov_view_read(job->scene, keyframe->frame, error) : NULL;

    if (!view)
        return NULL;
    for (const GSList *next = job->to_complete[item]; next; next = next->next) {
        const size_t i = GPOINTER_TO_SIZE(next->data);
        OvProposal *proposal = ov_proposal_at(job->proposals, i);
        const OvBox *seen = &proposal->seen;
        OvEvidence evidence;

        if (!ov_evidence_gather(&evidence, view, &keyframe->layout,
                                &regions->frames->detections[job->best[i]->region]))
            continue;
        const bool stands = ov_layout_height(&evidence.layout, seen->z - seen->h / 2) <
                            ov_tuned.hidden_base * MAX(seen->l, seen->w);
        OvBox box =
            ov_complete(&evidence, &(OvClass){.rests = stands ? OV_RESTS_FLOOR : OV_RESTS_UNKNOWN}).box;

        box.l *= stands ? 1 + ov_tuned.standing_margin : 1;
        box.w *= stands ? 1 + ov_tuned.standing_margin : 1;
        if (ov_box_is_valid(&box))
            proposal->box = job->shape->axis_aligned ? ov_box_aligned(&box) : box;
    }
    return context;
}

/* Completes the instances with few views, each in its best. */
static gboolean complete_all(Scene *job, GError **error)
{
    const size_t keyframes = job->fragments->keyframes->len;
    const OvJob completion = {NULL, complete_frame, NULL, NULL, job};
    g_autofree GSList **lists = job->to_complete = g_new0(GSList *, keyframes);

    for (size_t i = 0; i < job->proposals->len; i++) {
        const OvProposal *proposal = ov_proposal_at(job->proposals, i);
        GSList **list = &lists[job->best[i]->keyframe];

        if (proposal->views < MANY_VIEWS && proposal->score >= ov_tuned.min_objectness)
            *list = g_slist_prepend(*list, GSIZE_TO_POINTER(i));
    }
    const gboolean done = ov_parallel(&completion, 0, keyframes, error);

    for (size_t k = 0; k < keyframes; k++)
        g_slist_free(lists[k]);
    return done;
}

static void add_proposal(const Scene *job, const OvInstance *instance)
{
    const size_t count = instance->points->len;
    OvProposal proposal = {.n_points = count, .xyz = g_new(float, 3 * count)};
    const OvFragment *best = choose_views(&proposal, instance, job->fragments);

    for (size_t i = 0; i < count; i++)
        memcpy(proposal.xyz + 3 * i, job->fragments->cloud->points->xyz[ov_numbers(instance->points)[i]],
               sizeof(float[3]));
    proposal.box = proposal.seen = fit_seen(&proposal, job, best);
    job->best[job->proposals->len] = best;
    g_array_append_val(job->proposals, proposal);
}

GArray *ov_instances_propose(const OvScene *scene, OvDetections *regions, const char *regions_path,
                             const OvProtocol *shape, GError **error)
{
    g_autoptr(OvFragments) fragments = ov_fragments_lift(scene, regions, regions_path, error);

    if (!fragments)
        return NULL;
    g_autoptr(GArray) instances = ov_group_fragments(fragments);
    g_autoptr(GArray) proposals = ov_proposals_new();
    g_autofree const OvFragment **best = g_new(const OvFragment *, instances->len);
    Scene job = {scene, regions, shape, fragments, proposals, best, NULL};

    for (size_t i = 0; i < instances->len; i++)
        add_proposal(&job, &g_array_index(instances, OvInstance, i));
    ov_score_instances(proposals, instances, fragments);
    return shape->seen_extent || complete_all(&job, error) ? g_steal_pointer(&proposals) : NULL;
}

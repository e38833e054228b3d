#include "stages/discover/propose/instances.h"

#include "base/parallel.h"
#include "geom/fit.h"
#include "geom/iou.h"
#include "geom/nms.h"
#include "geom/quantile.h"
#include "stages/discover/common/complete.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/seen.h"
#include "stages/discover/propose/consensus.h"
#include "stages/discover/propose/tune.h"

#include <math.h>
#include <string.h>

typedef struct {
    const OvScene *scene;
    const OvProtocol *shape;
    const OvFragments *fragments;
    const GArray *instances;
    GArray *proposals;       /* one for each instance */
    const OvFragment **best; /* by instance: its best view */
} Scene;

static const OvInstance *instance_at(const Scene *job, size_t index)
{
    return &g_array_index(job->instances, OvInstance, index);
}

/* Ranks the members as views to name and to complete it from: large, confident and not truncated. */
static const OvFragment *choose_views(OvProposal *proposal, const Scene *job, const OvInstance *instance)
{
    const size_t count = instance->members->len;
    const int32_t *members = ov_numbers(instance->members);
    g_autofree float *values = g_new(float, count);
    g_autofree int32_t *order = g_new(int32_t, count);

    for (size_t m = 0; m < count; m++) {
        const OvFragment *member = ov_fragment_at(job->fragments, members[m]);

        values[m] = (float)member->points->len * sqrtf(MAX(member->region->score, 0)) / member->depth *
                    (member->truncated ? 0.5f : 1);
    }
    ov_rank_scores(values, count, order);
    proposal->views = (int32_t)count;
    for (size_t k = 0; k < MIN(count, OV_BEST_VIEWS); k++) {
        const OvFragment *member = ov_fragment_at(job->fragments, members[order[k]]);

        proposal->view_frames[k] = (int32_t)ov_keyframe_at(job->fragments, member->keyframe)->frame;
        memcpy(proposal->view_boxes[k], member->region->box, sizeof *proposal->view_boxes);
    }
    return ov_fragment_at(job->fragments, members[order[0]]);
}

static OvBox fit_seen(const OvProposal *proposal, const Scene *job, const OvFragment *best)
{
    const OvKeyframe *keyframe = ov_keyframe_at(job->fragments, best->keyframe);
    OvBox box =
        ov_tight_box(proposal->xyz, proposal->n_points, job->shape->axis_aligned, ov_min_side(best->depth));
    if (proposal->views > 1) {
        box.l += T(grow, 0);
        box.w += T(grow, 0);
        box.h += T(grow, 0);
    }
    const float top = box.z + box.h / 2, gap = top - box.h - keyframe->floor_z;

    if (keyframe->floor_seen && gap > 0 && gap < T(standing, 0.12)) {
        box.h += gap;
        box.z = top - box.h / 2;
    }
    return box;
}

static void describe(OvProposal *proposal, const Scene *job, const OvInstance *instance)
{
    float *d = proposal->debug, total = 0;

    d[0] = instance->support;
    d[1] = instance->exposure;
    d[2] = instance->agreement;
    d[3] = instance->found;
    d[4] = instance->duplicates;
    for (size_t m = 0; m < instance->members->len; m++) {
        const OvFragment *f = ov_fragment_at(job->fragments, ov_numbers(instance->members)[m]);
        const float w = (float)f->points->len;
        const float v[] = {f->region->quality, f->depth,   f->pixels,    f->kept,    f->outline,
                           f->level,           f->upright, f->truncated, f->on_floor};

        total += w;
        d[5] = MAX(d[5], f->region->score);
        for (int k = 0; k < 9; k++)
            d[6 + k] += w * v[k];
    }
    for (int k = 0; k < 9; k++)
        d[6 + k] /= total;
    d[15] = (float)instance->points->len;
    proposal->score =
        instance->support / (instance->exposure + (job->fragments->keyframes->len > 1 ? T(prior, 2) : 0));
}

/* For each instance, how it overlaps those that score more. */
static void compare_instances(const Scene *job)
{
    const size_t count = job->instances->len;
    g_autofree float *scores = g_new(float, count);
    g_autofree int32_t *order = g_new(int32_t, count), *owner = g_new0(int32_t, job->fragments->cloud->n);
    g_autofree float *shared = g_new0(float, count + 1);

    for (size_t i = 0; i < count; i++)
        scores[i] = ov_proposal_at(job->proposals, i)->score;
    ov_rank_scores(scores, count, order);
    for (size_t k = 0; k < count; k++) {
        const GArray *points = instance_at(job, (size_t)order[k])->points;
        float *d = ov_proposal_at(job->proposals, (size_t)order[k])->debug;

        for (size_t i = 0; i < points->len; i++)
            shared[owner[ov_numbers(points)[i]]]++;
        d[16] = 1 - shared[0] / (float)points->len;
        shared[0] = 0;
        for (size_t i = 0; i < points->len; i++) {
            int32_t *other = &owner[ov_numbers(points)[i]];

            if (*other && shared[*other] > 0) {
                const float n = (float)instance_at(job, (size_t)*other - 1)->points->len, s = shared[*other];

                d[17] = MAX(d[17], s / (float)points->len);
                d[18] = MAX(d[18], s / (n + (float)points->len - s));
                shared[*other] = 0;
            }
            if (!*other)
                *other = order[k] + 1;
        }
    }
}

/* Completes the instances whose best view is this keyframe. */
static void *complete_frame(size_t item, void *context, GError **error)
{
    const Scene *job = context;
    const OvKeyframe *keyframe = ov_keyframe_at(job->fragments, (int32_t)item);
    g_autoptr(OvView) view = NULL;

    for (size_t i = 0; i < job->proposals->len; i++) {
        OvProposal *proposal = ov_proposal_at(job->proposals, i);
        OvEvidence evidence;

        if ((size_t)job->best[i]->keyframe != item)
            continue;
        if (!view && !(view = ov_view_read(job->scene, keyframe->frame, error)))
            return NULL;
        const float bottom = proposal->seen.z - proposal->seen.h / 2 - keyframe->floor_z;
        const float large = MAX(proposal->seen.l, proposal->seen.w);

        proposal->debug[19] = bottom;
        if (T(complete, 1) > 0 &&
            ov_evidence_gather(&evidence, view, &keyframe->layout, job->best[i]->region)) {
            const OvFit fit = ov_complete(
                &evidence,
                &(OvClass){.rests = bottom < T(rests, 0.6) * large ? OV_RESTS_FLOOR : OV_RESTS_UNKNOWN});

            proposal->box = job->shape->axis_aligned ? ov_box_aligned(&fit.box) : fit.box;
            proposal->debug[20] = fit.energy;
        }
    }
    return context;
}

GArray *ov_instances_propose(const OvScene *scene, OvDetections *regions, const char *regions_path,
                             const OvProtocol *shape, GError **error)
{
    g_autoptr(OvSceneDetections) found = ov_detections_get(regions, scene->name, error);
    g_autoptr(OvFragments) fragments = found ? ov_fragments_lift(scene, found, regions_path, error) : NULL;

    if (!fragments)
        return NULL;
    g_autoptr(GArray) instances = ov_group_fragments(fragments, ov_detections_info(regions)->vector_width);
    g_autoptr(GArray) proposals = ov_proposals_new();
    g_autofree const OvFragment **best = g_new(const OvFragment *, instances->len);
    Scene job = {scene, shape, fragments, instances, proposals, best};

    for (size_t i = 0; i < instances->len; i++) {
        const OvInstance *instance = instance_at(&job, i);
        OvProposal proposal = {.n_points = instance->points->len,
                               .xyz = g_new(float, 3 * (size_t)instance->points->len)};

        for (size_t p = 0; p < proposal.n_points; p++)
            memcpy(proposal.xyz + 3 * p, fragments->cloud->xyz[ov_numbers(instance->points)[p]],
                   3 * sizeof(float));
        best[i] = choose_views(&proposal, &job, instance);
        proposal.box = proposal.seen = fit_seen(&proposal, &job, best[i]);
        describe(&proposal, &job, instance);
        proposal.debug[19] =
            proposal.seen.z - proposal.seen.h / 2 - ov_keyframe_at(fragments, best[i]->keyframe)->floor_z;
        g_array_append_val(proposals, proposal);
    }
    compare_instances(&job);
    if (!shape->seen_extent &&
        !ov_parallel(&(OvJob){NULL, complete_frame, NULL, NULL, &job}, 0, fragments->keyframes->len, error))
        return NULL;
    return g_steal_pointer(&proposals);
}

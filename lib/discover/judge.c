#include "discover/judge.h"

#include "discover/complete.h"
#include "discover/room.h"

#include <math.h>
#include <string.h>

/* The lifted box was fitted to this very evidence and the proposal was not, so a confident one gets a start.
 */
static const float PROPOSAL_CREDIT = 0.5f;
/* A label's log-odds rise by this times the pair's IoU and the proposal's score. */
static const float AGREEMENT_GAIN = 0.5f;

static bool has_detection(const OvLabel *label, const OvScene *scene)
{
    return scene && label->frame >= 0 && (size_t)label->frame < scene->n_frames &&
           label->box2d[2] > label->box2d[0];
}

static void judge_in_view(OvLabel *label, const OvView *view, const OvLayout *layout, const OvClass *kind)
{
    OvDetection detection = {0};
    OvEvidence evidence;

    memcpy(detection.box, label->box2d, sizeof detection.box);
    if (ov_evidence_gather(&evidence, view, layout, &detection) &&
        ov_misfit(&evidence, kind, &label->proposal) - PROPOSAL_CREDIT * label->score3d <
            ov_misfit(&evidence, kind, &label->lifted))
        label->box = label->proposal;
}

static gboolean judge_frame(GArray *labels, const OvScene *scene, size_t frame, float floor_z,
                            const OvVocab *vocab, GError **error)
{
    g_autoptr(OvView) view = NULL;
    OvLayout layout = {0};

    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);

        if (!ov_label_is_paired(label) || !has_detection(label, scene) || (size_t)label->frame != frame)
            continue;
        if (!view) {
            view = ov_view_read(scene, frame, error);
            if (!view)
                return FALSE;
            layout = ov_layout_of_view(view, floor_z);
        }
        judge_in_view(label, view, &layout, &vocab->classes[label->label]);
    }
    return TRUE;
}

gboolean ov_judge_pairs(GArray *labels, const OvScene *scene, const OvVocab *vocab, GError **error)
{
    float floor_z = NAN;

    if (scene && !ov_scene_floor(&floor_z, scene, error))
        return FALSE;
    for (size_t frame = 0; scene && frame < scene->n_frames; frame++)
        if (!judge_frame(labels, scene, frame, floor_z, vocab, error))
            return FALSE;
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);

        if (!ov_label_is_paired(label))
            continue;
        if (!has_detection(label, scene) && label->score3d > label->score)
            label->box = label->proposal;
        label->score = ov_scale_odds(label->score, expf(AGREEMENT_GAIN * label->iou * label->score3d));
    }
    return TRUE;
}

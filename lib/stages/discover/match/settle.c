#include "stages/discover/match/settle.h"

#include "stages/discover/common/complete.h"
#include "stages/discover/common/constants.h"

#include <string.h>

/* What an unpaired label has, in place of IoU times objectness. */
static const float LEAST_OBJECTNESS = 0.03f;

void ov_settle_with_instances(GArray *labels)
{
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);
        const float objectness = LEAST_OBJECTNESS + label->iou * CLAMP(label->score3d, 0, 1);

        if (ov_label_is_paired(label))
            label->box =
                ov_box_between(&label->box, &label->proposal, ov_tuned.instance_box_share * label->iou);
        label->score = ov_scale_odds(label->score,
                                     powf(objectness / ov_tuned.objectness_even, ov_tuned.objectness_power));
    }
}

static bool has_detection(const OvLabel *label, const OvScene *scene)
{
    return scene && label->frame >= 0 && (size_t)label->frame < scene->n_frames &&
           label->box2d[2] > label->box2d[0];
}

/* The lifted box was fitted to this very evidence and the proposal was not, so a confident proposal is
 * forgiven some energy. So is a consensus, which has other views behind it. */
static void choose_box(OvLabel *label, const OvView *view, const OvRoomLayout *layout, OvClass kind)
{
    const float credit =
        ov_tuned.proposal_credit * label->score3d - ov_tuned.vote_credit * logf((float)label->votes);
    OvDetection detection = {0};
    OvEvidence evidence;

    /* The lifted box holds what backproject learnt of a size that the vocabulary lacks. */
    if (!ov_class_has_size(&kind))
        memcpy(kind.size, (float[]){label->lifted.l, label->lifted.w, label->lifted.h}, sizeof kind.size);
    memcpy(detection.box, label->box2d, sizeof detection.box);
    if (ov_evidence_gather(&evidence, view, layout, &detection) &&
        ov_box_energy(&evidence, &kind, &label->proposal) - credit <
            ov_box_energy(&evidence, &kind, &label->lifted))
        label->box = label->proposal;
}

static gboolean choose_boxes(GArray *labels, const OvScene *scene, const OvVocab *vocab, GError **error)
{
    g_autofree bool *has_pair = g_new0(bool, scene->n_frames);
    bool paired = false;

    for (size_t i = 0; i < labels->len; i++)
        if (ov_label_is_paired(ov_label_at(labels, i)) && has_detection(ov_label_at(labels, i), scene))
            paired = has_pair[ov_label_at(labels, i)->frame] = true;
    if (!paired)
        return TRUE;
    g_autoptr(OvFloors) floors = ov_scene_floors(scene, NULL, error);

    if (!floors)
        return FALSE;
    for (size_t frame = 0; frame < scene->n_frames; frame++) {
        if (!has_pair[frame])
            continue;
        g_autoptr(OvView) view = ov_view_read(scene, frame, error);

        if (!view)
            return FALSE;
        const OvRoomLayout layout = ov_layout_of_view(view, floors);

        for (size_t i = 0; i < labels->len; i++) {
            OvLabel *label = ov_label_at(labels, i);

            if ((size_t)label->frame == frame && ov_label_is_paired(label) && has_detection(label, scene))
                choose_box(label, view, &layout, vocab->classes[label->label]);
        }
    }
    return TRUE;
}

gboolean ov_settle_with_boxes(GArray *labels, const OvScene *scene, const OvVocab *vocab, GError **error)
{
    if (scene && !choose_boxes(labels, scene, vocab, error))
        return FALSE;
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);

        if (!ov_label_is_paired(label))
            continue;
        if (!has_detection(label, scene) && label->score3d > label->score)
            label->box = label->proposal;
        label->score =
            ov_scale_odds(label->score, expf(ov_tuned.score_agreement * label->iou * label->score3d));
    }
    return TRUE;
}

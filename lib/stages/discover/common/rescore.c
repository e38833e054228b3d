#include "stages/discover/common/rescore.h"

#include "stages/discover/common/complete.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/room.h"

#include <math.h>
#include <string.h>

typedef struct {
    GArray *labels;
    const OvScene *scene;
    const OvVocab *vocab;
    float floor_z;
    int *visible_in; /* (labels->len) */
} Rescoring;

static bool has_detection(const OvLabel *label, const OvScene *scene)
{
    return scene && label->frame >= 0 && (size_t)label->frame < scene->n_frames &&
           label->box2d[2] > label->box2d[0];
}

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

static gboolean rescore_in_frame(const Rescoring *rescoring, size_t frame, GError **error)
{
    g_autoptr(OvView) view = ov_view_read(rescoring->scene, frame, error);
    OvRoomLayout layout = {.floor_z = NAN};

    for (size_t i = 0; view && i < rescoring->labels->len; i++) {
        OvLabel *label = ov_label_at(rescoring->labels, i);

        rescoring->visible_in[i] += ov_view_shows(view, &label->box);
        if ((size_t)label->frame != frame || !ov_label_is_paired(label) ||
            !has_detection(label, rescoring->scene))
            continue;
        if (isnan(layout.floor_z))
            layout = ov_layout_of_view(view, rescoring->floor_z);
        choose_box(label, view, &layout, rescoring->vocab->classes[label->label]);
    }
    return view != NULL;
}

/* Only frames that gave a label count: the 2D detector may never have looked at the others. */
static gboolean rescore_in_scene(Rescoring *rescoring, GError **error)
{
    g_autofree bool *used = g_new0(bool, rescoring->scene->n_frames);
    bool paired = false;

    for (size_t i = 0; i < rescoring->labels->len; i++) {
        const OvLabel *label = ov_label_at(rescoring->labels, i);

        if (has_detection(label, rescoring->scene))
            used[label->frame] = true;
        paired |= ov_label_is_paired(label);
    }
    if (!paired && rescoring->scene->n_frames == 1)
        return TRUE;
    if (paired && !ov_scene_floor(&rescoring->floor_z, rescoring->scene, error))
        return FALSE;
    for (size_t frame = 0; frame < rescoring->scene->n_frames; frame++)
        if (used[frame] && !rescore_in_frame(rescoring, frame, error))
            return FALSE;
    return TRUE;
}

gboolean ov_rescore_labels(GArray *labels, const OvScene *scene, const OvVocab *vocab, GError **error)
{
    g_autofree int *visible_in = g_new0(int, labels->len);

    if (scene && !rescore_in_scene(&(Rescoring){labels, scene, vocab, NAN, visible_in}, error))
        return FALSE;
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);

        if (visible_in[i] > 1)
            label->score =
                ov_scale_odds(label->score, powf((float)(1 + visible_in[i]) / 2, -ov_tuned.visibility_power));
        if (!ov_label_is_paired(label))
            continue;
        if (!has_detection(label, scene) && label->score3d > label->score)
            label->box = label->proposal;
        label->score =
            ov_scale_odds(label->score, expf(ov_tuned.score_agreement * label->iou * label->score3d));
    }
    return TRUE;
}

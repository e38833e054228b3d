#include "stages/discover/match/naming.h"

#include "stages/discover/common/constants.h"
#include "stages/discover/common/energy.h"

bool ov_has_name_scores(const OvBoxes *proposals)
{
    return ov_boxes_column(proposals, OV_CROPS, 1) &&
           ov_boxes_column(proposals, OV_CLASS_SCORES, proposals->classes->n);
}

/* The proposal's probability for each of the file's classes; NULL if SigLIP did not look at it. */
static const float *scores_of(const OvNaming *naming, int32_t proposal_row)
{
    const OvBoxes *named = naming->named;
    size_t first, end;

    ov_boxes_find_scene(&first, &end, named, naming->scene);
    const size_t row = first + (size_t)proposal_row, width = named->classes->n;

    return proposal_row >= 0 && ov_boxes_column(named, OV_CROPS, 1)[row] > 0
               ? ov_boxes_column(named, OV_CLASS_SCORES, width) + row * width
               : NULL;
}

void ov_weigh_by_names(GArray *labels, const OvNaming *naming)
{
    g_autofree size_t *column = g_new0(size_t, (size_t)naming->vocab->n); /* from 1 */

    for (size_t c = 0; c < naming->named->classes->n; c++)
        if (naming->class_map[c] >= 0)
            column[naming->class_map[c]] = c + 1;
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);
        const float *scores = scores_of(naming, label->proposal_row);

        if (!scores || !column[label->label])
            continue;
        label->name_score = CLAMP(scores[column[label->label] - 1], FLT_MIN, 1);
        label->score =
            ov_scale_odds(label->score, powf((label->name_score + ov_tuned.name_floor) / ov_tuned.name_even,
                                             ov_tuned.name_power * label->iou));
    }
}

static float chance(const OvLabel *label, const OvClass *kind)
{
    const float size_penalty = ov_class_has_size(kind) ? ov_size_penalty(&label->box, kind) : 1;
    const float odds = ov_tuned.unpaired_odds * powf(label->name_score, ov_tuned.unpaired_name_power) *
                       powf(CLAMP(label->score3d, 0, 1), ov_tuned.unpaired_objectness_power) *
                       expf(-ov_tuned.unpaired_size * size_penalty);

    return odds / (1 + odds);
}

static gint64 pair_key(const OvLabel *label)
{
    return (gint64)label->proposal_row * OV_VOCAB_MAX_CLASSES + label->label;
}

void ov_label_named_proposals(GArray *labels, const GArray *proposals, const OvNaming *naming)
{
    g_autoptr(GHashTable) paired = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < labels->len; i++)
        g_hash_table_add(paired, GSIZE_TO_POINTER(pair_key(ov_label_at(labels, i))));
    for (size_t p = 0; p < proposals->len; p++) {
        const OvLabel *proposal = ov_label_at(proposals, p);
        const float *scores = scores_of(naming, proposal->proposal_row);

        for (size_t c = 0; scores && c < naming->named->classes->n; c++) {
            OvLabel label = *proposal;

            label.label = naming->class_map[c];
            label.name_score = MIN(scores[c], 1);
            if (label.label < 0 || label.name_score < ov_tuned.unpaired_min_name ||
                g_hash_table_contains(paired, GSIZE_TO_POINTER(pair_key(&label))))
                continue;
            label.score2d = 0;
            label.votes = 0;
            label.score = chance(&label, &naming->vocab->classes[label.label]);
            g_array_append_val(labels, label);
        }
    }
}

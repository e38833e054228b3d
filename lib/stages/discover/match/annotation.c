#include "stages/discover/match/annotation.h"

#include "geom/iou.h"
#include "stages/discover/common/constants.h"
#include "stages/discover/common/energy.h"

enum { PASSED_OVER = -2 };

int *ov_annotation_map(OvVocab *vocab, const OvBoxes *base, bool vocab_says)
{
    int *map = g_new(int, base->classes->n + 1);

    for (size_t c = 0; c < base->classes->n; c++) {
        const int by_truth = ov_vocab_find_truth(vocab, base->classes->name[c]);

        map[c] = by_truth >= 0 ? by_truth : ov_vocab_find(vocab, base->classes->name[c]);
        if (vocab_says && (map[c] < 0 || !vocab->classes[map[c]].base))
            map[c] = PASSED_OVER;
    }
    for (size_t row = 0; row < base->n && !vocab_says; row++)
        if (base->label[row] >= 0 && map[base->label[row]] >= 0)
            vocab->classes[map[base->label[row]]].base = TRUE;
    return map;
}

GArray *ov_annotation_of_scene(const OvBoxes *base, const char *scene, const int *class_map)
{
    if (!base || ov_names_find(base->scenes, scene) < 0)
        return NULL;
    GArray *annotation = ov_labels_of_scene(base, scene, class_map);

    for (size_t k = 0; k < annotation->len; k++)
        if (ov_label_at(annotation, k)->label == PASSED_OVER)
            ov_label_at(annotation, k)->score = OV_DROPPED;
    ov_labels_sweep(annotation);
    return annotation;
}

static bool is_confirmed(const OvLabel *label, const GArray *annotation)
{
    for (size_t k = 0; k < annotation->len; k++) {
        const OvLabel *known = ov_label_at(annotation, k);

        if (known->label == label->label &&
            ov_box_intersection(&known->box, &label->box) >
                ov_tuned.base_containment * MIN(ov_box_volume(&known->box), ov_box_volume(&label->box)))
            return true;
    }
    return false;
}

static void relabel(OvLabel *label, const OvVocab *vocab)
{
    const char *parent = vocab->classes[label->label].mid;
    float least = INFINITY;

    for (int c = 0; parent && c < vocab->n; c++) {
        const OvClass *kind = &vocab->classes[c];

        if (kind->base || !ov_class_has_size(kind) || g_strcmp0(kind->mid, parent) != 0)
            continue;
        const float penalty = ov_size_penalty(&label->box, kind);

        if (penalty < least) {
            least = penalty;
            label->label = c;
        }
    }
    label->score =
        isfinite(least) ? ov_scale_odds(label->score, ov_tuned.relabelled_odds * expf(-least)) : OV_DROPPED;
}

size_t ov_relabel_false_base(GArray *labels, const GArray *annotation, const OvVocab *vocab)
{
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);

        if (vocab->classes[label->label].base && !is_confirmed(label, annotation))
            relabel(label, vocab);
    }
    return ov_labels_sweep(labels);
}

size_t ov_drop_annotated(GArray *labels, const GArray *annotation, const OvVocab *vocab, double max_iou)
{
    for (size_t i = 0; i < labels->len; i++) {
        OvLabel *label = ov_label_at(labels, i);
        const OvPrism found = ov_prism(&label->box);
        bool known = vocab->classes[label->label].base;

        for (size_t k = 0; k < annotation->len && !known; k++) {
            const OvPrism annotated = ov_prism(&ov_label_at(annotation, k)->box);

            known = ov_prism_iou(&annotated, &found) > max_iou;
        }
        if (known)
            label->score = OV_DROPPED;
    }
    return ov_labels_sweep(labels);
}

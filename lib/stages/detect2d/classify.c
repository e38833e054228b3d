#include "stages/detect2d/classify.h"

#include "base/log.h"
#include "models/pretrained/classifier.h"
#include "stages/detect2d/encoder.h"

/* The columns that come from a softmax over the table alone. */
static void name_by_table(OvBoxes *named, size_t at, const OvClassifier *classifier, const double *e)
{
    const size_t things = (size_t)classifier->table->things;
    double sum = 0, background = 0, best = 0;

    for (size_t row = 0; row + 1 < classifier->rows; row++) { /* the last row is the catch-all */
        sum += e[row];
        background += row < things ? 0 : e[row];
        if (row < things && !classifier->related[row] && e[row] > best) {
            best = e[row];
            ov_boxes_column(named, OV_OTHER_CLASS, 1)[at] = (float)row;
        }
    }
    ov_boxes_column(named, OV_OTHER_SCORE, 1)[at] = (float)(best / sum);
    ov_boxes_column(named, OV_BACKGROUND_SCORE, 1)[at] = (float)(background / sum);
}

static void name_row(OvBoxes *named, size_t at, const OvClassifier *classifier, const float *vector)
{
    float *scores = ov_boxes_column(named, OV_CLASS_SCORES, classifier->classes) + at * classifier->classes;
    g_autofree double *e = ov_classifier_exponentials(classifier, vector);

    for (size_t c = 0; c < classifier->classes; c++)
        scores[c] = ov_classifier_score(classifier, e, c);
    named->label[at] = ov_best_class(scores, classifier->classes);
    name_by_table(named, at, classifier, e);
}

/* Leaves the boxes with the vocabulary's classes, no labels, and empty columns for the scores. */
static void clear_names(OvBoxes *boxes, const OvVocab *vocab)
{
    const char *columns[] = {OV_CLASS_SCORES, OV_OTHER_CLASS, OV_OTHER_SCORE, OV_BACKGROUND_SCORE};

    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        ov_boxes_remove_column(boxes, columns[i]);
        ov_boxes_add_column(boxes, columns[i], i == 0 ? (size_t)vocab->n : 1, i == 1);
    }
    ov_names_free(boxes->classes);
    boxes->classes = ov_names_new();
    for (int c = 0; c < vocab->n; c++)
        ov_names_add(boxes->classes, vocab->classes[c].name);
    for (size_t row = 0; row < boxes->n; row++)
        boxes->label[row] = -1;
}

gboolean ov_classify_proposals(const char *out, OvBoxes *embedded, const char *path,
                               const OvDetect2dOptions *options, GError **error)
{
    g_autoptr(OvVocab) vocab = ov_vocab_read(options->vocab, error);
    g_autoptr(OvCheckpoint) checkpoint = vocab ? ov_checkpoint_open_siglip(options->siglip, error) : NULL;
    g_auto(OvClassifier) classifier = {0};
    size_t named = 0;

    if (!checkpoint)
        return FALSE;

    const float *vectors = ov_boxes_column(embedded, OV_VECTOR, (size_t)checkpoint->joint_width);
    const float *crops = ov_boxes_column(embedded, OV_CROPS, 1);

    if (!vectors || !crops || !g_str_equal(embedded->encoder, checkpoint->identity))
        return ov_fail(error, "%s: expected vectors from %s; give --siglip the model that embedded it", path,
                       checkpoint->name);
    if (!ov_classifier_open(&classifier, checkpoint, vocab, options->template, options->cache, error))
        return FALSE;
    clear_names(embedded, vocab);
    for (size_t row = 0; row < embedded->n; row++) {
        if (crops[row] > 0) {
            name_row(embedded, row, &classifier, vectors + row * classifier.width);
            named++;
        }
    }
    ov_boxes_remove_column(embedded, OV_VECTOR);
    g_clear_pointer(&embedded->encoder, g_free);
    if (!ov_boxes_write(embedded, out, error))
        return FALSE;
    ov_note("named the %zu of %zu proposals that have crops", named, embedded->n);
    return TRUE;
}

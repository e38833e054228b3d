#include "models/pretrained/classifier.h"

#include "geom/vector.h"
#include "models/pretrained/siglip.h"
#include "models/pretrained/text_cache.h"

#include <math.h>

/* Of text vectors: "telly" and "tv" have 0.94, "horse" and "dog" 0.90. */
#define SYNONYM_COSINE 0.93F

void ov_classifier_clear(OvClassifier *classifier)
{
    ov_class_table_free(classifier->table);
    g_free(classifier->texts);
    g_free(classifier->distractors);
    g_free(classifier->related);
}

OV_VECTORISED static float dot(const float *a, const float *b, size_t width)
{
    float sum = 0;

#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < width; i++)
        sum += a[i] * b[i];
    return sum;
}

/* For a class that the table lacks, the name of the row that means the same, if there is one. */
static char *synonym(const OvClassifier *classifier, size_t c)
{
    const size_t width = classifier->width;
    const float *text = classifier->texts + (classifier->rows + c) * width;
    float best = SYNONYM_COSINE;
    char *name = NULL;

    for (size_t row = 0; row + 1 < classifier->rows; row++) {
        const float cosine = dot(text, classifier->texts + row * width, width);

        if (cosine > best) {
            best = cosine;
            name = classifier->table->rows->classes[row].name;
        }
    }
    return name;
}

static void find_distractors(OvClassifier *classifier, const OvVocab *vocab, bool by_cosine)
{
    const size_t rows = classifier->rows;
    g_autofree bool *of_synonym = g_new(bool, rows);

    classifier->distractors = g_new(bool, classifier->classes *rows);
    classifier->related = g_new0(bool, rows);
    for (size_t c = 0; c < classifier->classes; c++) {
        const OvClass *entry = &vocab->classes[c];
        const bool unknown = ov_class_table_find(classifier->table, entry) < 0;
        const OvClass same = {.name = unknown && by_cosine ? synonym(classifier, c) : NULL};
        bool *distractors = classifier->distractors + c * rows;

        ov_class_table_distractors(distractors, classifier->table, entry);
        if (same.name)
            ov_class_table_distractors(of_synonym, classifier->table, &same);
        for (size_t row = 0; row < rows; row++) {
            distractors[row] &= !same.name || of_synonym[row];
            classifier->related[row] |= !distractors[row];
        }
    }
}

gboolean ov_classifier_open(OvClassifier *classifier, const OvCheckpoint *checkpoint, const OvVocab *vocab,
                            const char *template, const char *cache, GError **error)
{
    if (!(classifier->table = ov_class_table_read(error)))
        return FALSE;

    g_auto(GStrv) fixed = ov_vocab_words(classifier->table->rows), asked = ov_vocab_words(vocab);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    float log_scale;

    for (char **word = fixed; *word; word++)
        g_strv_builder_add(builder, *word);
    for (char **word = asked; *word; word++)
        g_strv_builder_add(builder, *word);

    g_auto(GStrv) words = g_strv_builder_end(builder);

    ov_stored_take(&log_scale, ov_checkpoint_tensor(checkpoint, "logit_scale"));
    classifier->scale = exp((double)log_scale);
    classifier->rows = (size_t)classifier->table->rows->n;
    classifier->classes = (size_t)vocab->n;
    classifier->width = (size_t)checkpoint->joint_width;
    if (!(classifier->texts = ov_text_vectors(checkpoint, template, words, cache, error)))
        return FALSE;
    find_distractors(classifier, vocab, g_str_equal(checkpoint->identity, OV_MEASURED_SIGLIP));
    return TRUE;
}

double *ov_classifier_exponentials(const OvClassifier *classifier, const float *vector)
{
    const size_t names = classifier->rows + classifier->classes, width = classifier->width;
    double *e = g_new(double, names);

    for (size_t i = 0; i < names; i++)
        e[i] =
            exp(classifier->scale * (double)CLAMP(dot(vector, classifier->texts + i * width, width), -1, 1));
    return e;
}

float ov_classifier_score(const OvClassifier *classifier, const double *e, size_t c)
{
    const bool *distractors = classifier->distractors + c * classifier->rows;
    double sum = e[classifier->rows + c];

    for (size_t row = 0; row < classifier->rows; row++)
        sum += distractors[row] ? e[row] : 0;
    return (float)(e[classifier->rows + c] / sum);
}

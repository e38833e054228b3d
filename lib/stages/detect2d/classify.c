#include "stages/detect2d/classify.h"

#include "base/log.h"
#include "geom/vector.h"
#include "models/pretrained/siglip.h"
#include "models/pretrained/text_cache.h"
#include "stages/detect2d/encoder.h"
#include "store/class_table.h"

#include <math.h>

/* Of text vectors: "telly" and "tv" have 0.94, "horse" and "dog" 0.90. */
#define SYNONYM_COSINE 0.93F

/* The names are the table's rows, and then the vocabulary's classes. */
typedef struct {
    OvClassTable *table;
    size_t rows, classes, width;
    float *texts;      /* (rows + classes, width) */
    bool *distractors; /* (classes, rows) */
    bool *related;     /* (rows): it is not a distractor of every class */
    double scale;      /* of a cosine */
} Classifier;

static void classifier_clear(Classifier *classifier)
{
    ov_class_table_free(classifier->table);
    g_free(classifier->texts);
    g_free(classifier->distractors);
    g_free(classifier->related);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Classifier, classifier_clear)

OV_VECTORISED static float dot(const float *a, const float *b, size_t width)
{
    float sum = 0;

#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < width; i++)
        sum += a[i] * b[i];
    return sum;
}

/* For a class that the table lacks, the name of the row that means the same, if there is one. */
static char *synonym(const Classifier *classifier, size_t c)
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

static void find_distractors(Classifier *classifier, const OvVocab *vocab, bool by_cosine)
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

static gboolean classifier_open(Classifier *classifier, const OvCheckpoint *checkpoint, const OvVocab *vocab,
                                const OvDetect2dOptions *options, GError **error)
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
    if (!(classifier->texts = ov_text_vectors(checkpoint, options->template, words, options->cache, error)))
        return FALSE;
    find_distractors(classifier, vocab, g_str_equal(checkpoint->identity, OV_MEASURED_SIGLIP));
    return TRUE;
}

/* With e = exp(logit): the class's e over itself plus its distractors'. No other class plays a part. */
static float class_score(const Classifier *classifier, const double *e, size_t c)
{
    const bool *distractors = classifier->distractors + c * classifier->rows;
    double sum = e[classifier->rows + c];

    for (size_t row = 0; row < classifier->rows; row++)
        sum += distractors[row] ? e[row] : 0;
    return (float)(e[classifier->rows + c] / sum);
}

/* The columns that come from a softmax over the table alone. */
static void name_by_table(OvBoxes *named, size_t at, const Classifier *classifier, const double *e)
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

static void name_row(OvBoxes *named, size_t at, const Classifier *classifier, const float *vector)
{
    const size_t names = classifier->rows + classifier->classes, width = classifier->width;
    float *scores = ov_boxes_column(named, OV_CLASS_SCORES, classifier->classes) + at * classifier->classes;
    g_autofree double *e = g_new(double, names);

    for (size_t i = 0; i < names; i++)
        e[i] =
            exp(classifier->scale * (double)CLAMP(dot(vector, classifier->texts + i * width, width), -1, 1));
    for (size_t c = 0; c < classifier->classes; c++)
        scores[c] = class_score(classifier, e, c);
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
    g_auto(Classifier) classifier = {0};
    size_t named = 0;

    if (!checkpoint)
        return FALSE;

    const float *vectors = ov_boxes_column(embedded, OV_VECTOR, (size_t)checkpoint->joint_width);
    const float *crops = ov_boxes_column(embedded, OV_CROPS, 1);

    if (!vectors || !crops || !g_str_equal(embedded->encoder, checkpoint->identity))
        return ov_fail(error, "%s: expected vectors from %s; give --siglip the model that embedded it", path,
                       checkpoint->name);
    if (!classifier_open(&classifier, checkpoint, vocab, options, error))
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

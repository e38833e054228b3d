#include "stages/detect2d/objectness.h"

#include "models/pretrained/text_cache.h"
#include "stages/detect2d/cache.h"
#include "store/class_table.h"

#include <math.h>
#include <string.h>

#define KIND "objectness"
/* Rises whenever the same regions and prompts would give another objectness. */
#define CACHE_VERSION 1

/* Most objects answer to one of these, whether or not the table has their names. */
static const char *const GENERAL_PROMPTS[] = {
    "object",    "thing",       "furniture", "piece of furniture", "appliance",     "fixture", "decoration",
    "container", "electronics", "textile",   "household item",     "personal item", NULL};
/* Such a prompt's logit is about this much lower than that of the object's own name. */
static const float GENERAL_LIFT = 2;

struct OvFixedNames {
    /* The prompts are the table's things, its background, and the general ones. These are where each end. */
    int things, rows, prompts;
    float *texts;      /* (prompts, joint_width) */
    bool *distractors; /* (asked classes, rows) */
    OvCache cache;
};

void ov_fixed_names_free(OvFixedNames *names)
{
    if (!names)
        return;
    g_free(names->texts);
    g_free(names->distractors);
    ov_cache_clear(&names->cache);
    g_free(names);
}

static GStrv all_prompts(const OvClassTable *table)
{
    g_autoptr(GStrvBuilder) prompts = g_strv_builder_new();
    g_auto(GStrv) words = ov_vocab_words(table->rows);

    for (char **word = words; *word; word++)
        g_strv_builder_add(prompts, *word);
    for (const char *const *word = GENERAL_PROMPTS; *word; word++)
        g_strv_builder_add(prompts, *word);
    return g_strv_builder_end(prompts);
}

static gboolean open_cache(OvFixedNames *names, const OvImageEncoder *encoder, GStrv prompts,
                           const OvDetect2dOptions *options, GError **error)
{
    g_autofree char *joined = g_strjoinv("\n", prompts);
    g_autofree char *key = g_strdup_printf("%s\n%s\n%d\n%s", encoder->identity,
                                           options->template ? options->template : "", names->things, joined);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    g_autofree char *name = g_strdup_printf(KIND "-%.16s-v%d", digest, CACHE_VERSION);

    return ov_cache_open(&names->cache, options->cache, name, error);
}

OvFixedNames *ov_fixed_names_new(const OvImageEncoder *encoder, const OvDetect2dOptions *options,
                                 GError **error)
{
    g_autoptr(OvClassTable) table = ov_class_table_read(error);

    if (!table)
        return NULL;

    g_auto(GStrv) prompts = all_prompts(table);
    const size_t asked = encoder->classes->n, rows = (size_t)table->rows->n;
    OvFixedNames *names = g_new(OvFixedNames, 1);

    *names = (OvFixedNames){table->things, (int)rows, (int)g_strv_length(prompts),
                            .distractors = g_new(bool, asked *rows)};
    for (size_t i = 0; i < asked; i++)
        ov_class_table_distractors(names->distractors + i * rows, table, &encoder->vocab->classes[i]);
    if (!open_cache(names, encoder, prompts, options, error) ||
        !(names->texts =
              ov_text_vectors(encoder->checkpoint, options->template, prompts, options->cache, error)))
        g_clear_pointer(&names, ov_fixed_names_free);
    return names;
}

static float sigmoid(float logit)
{
    return 1 / (1 + expf(-logit));
}

static float highest(const float *logits, int first, int end)
{
    return logits[first + ov_best_class(logits + first, (size_t)(end - first))];
}

/* The mean of two logits ranks objects better than either: the best name's, and the best general prompt's. */
static float objectness_of(const OvFixedNames *names, const float *logits)
{
    return sigmoid(
        (highest(logits, 0, names->things) + highest(logits, names->rows, names->prompts) + GENERAL_LIFT) /
        2);
}

float *ov_objectness(OvFixedNames *names, const OvFrameImage *image, const OvRegions *regions, GError **error)
{
    const size_t n = (size_t)regions->n;
    g_autofree char *entry = ov_cache_entry(&names->cache, image->digest);
    g_autofree float *objectness = ov_cache_read_floats(&names->cache, entry, KIND, n);

    if (objectness)
        return g_steal_pointer(&objectness);

    g_autofree float *logits = ov_regions_logits(regions, names->texts, names->prompts);

    objectness = g_new(float, n);
    for (size_t i = 0; i < n; i++)
        objectness[i] = objectness_of(names, logits + i * (size_t)names->prompts);
    return ov_cache_write_floats(entry, KIND, objectness, n, error) ? g_steal_pointer(&objectness) : NULL;
}

/* A soft maximum: the score whose odds are the root of the sum of the distractors' squared odds. */
static float distractor_score(const bool *distractors, const double *squared_odds, int rows)
{
    double sum = 0;

    for (int row = 0; row < rows; row++)
        sum += distractors[row] ? squared_odds[row] : 0;
    return (float)(1 / (1 + 1 / sqrt(sum)));
}

void ov_score_against_fixed_names(OvDetection *detections, const int32_t *sources, size_t n,
                                  const OvFixedNames *names, const OvRegions *regions)
{
    g_autofree int32_t *distinct = g_new(int32_t, n);
    g_autofree double *squared_odds = g_new(double, (size_t)names->rows);
    int count = 0;

    for (size_t i = 0; i < n; i++)
        if (i == 0 || sources[i] != sources[i - 1])
            distinct[count++] = sources[i];
    g_autoptr(OvRegions) picked = ov_regions_pick(regions, distinct, count);
    g_autofree float *all = ov_regions_logits(picked, names->texts, names->prompts);

    for (size_t k = 0, i = 0; k < (size_t)count; k++) {
        const float *logits = all + k * (size_t)names->prompts, objectness = objectness_of(names, logits);

        for (int row = 0; row < names->rows; row++)
            squared_odds[row] = exp(2 * (double)logits[row]);
        for (; i < n && sources[i] == distinct[k]; i++) {
            detections[i].distractor_score =
                distractor_score(names->distractors + (size_t)detections[i].label * (size_t)names->rows,
                                 squared_odds, names->rows);
            detections[i].objectness = objectness;
        }
    }
}

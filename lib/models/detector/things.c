#include "models/detector/things.h"

#include "geom/vector.h"
#include "models/pretrained/classifier.h"

#include <float.h>
#include <math.h>

static const float LENGTH_TOLERANCE = 0.1F, TAIL_MAX = 1e4F;
/* Less likely prototypes add nothing to a score. */
static const float NEGLIGIBLE_CHANCE = 1e-3F;
/* Calibration: added to OWL's logits, which are too low. */
static const float LOGIT_LIFT = 1;
/* Divides SigLIP's logits, which are overconfident. */
static const float SIGLIP_TEMPERATURE = 2;
/* A score is raised to this power, since a share of a softmax over hundreds of names is otherwise too small
 * to compete with the training classes' scores. */
static const float SIGLIP_POWER = 0.5F;
/* A class whose text embedding is this close to a training class's is found better by the classification
 * head. */
static const float SYNONYM_COSINE = 0.8F;

typedef struct {
    int label;     /* among the asked names */
    float size[3]; /* as in OvClass */
} Name;

struct OvNewNames {
    size_t n, prototypes;
    Name *name;
    float *chance; /* (prototypes, n) P(class | prototype) */
    float power;   /* of the scores */
};

void ov_prototypes_free(OvPrototypes *prototypes)
{
    if (!prototypes)
        return;
    ov_regions_free(prototypes->vectors);
    g_free(prototypes->siglip);
    g_free(prototypes);
}

void ov_thing_to_row(float *row, const OvRegions *things, int index)
{
    ov_region_get_vector(row, things, index);
    row[things->width + OV_THING_SHIFT] = things->regions[index].shift;
    row[things->width + OV_THING_SCALE] = things->regions[index].scale;
}

gboolean ov_thing_from_row(OvRegions *things, int index, const float *row)
{
    const float shift = row[things->width + OV_THING_SHIFT], scale = row[things->width + OV_THING_SCALE];
    float squares = 0;

    for (int i = 0; i < things->width; i++)
        squares += row[i] * row[i];
    if (!(fabsf(squares - 1) < LENGTH_TOLERANCE && fabsf(shift) < TAIL_MAX && scale >= 0 && scale < TAIL_MAX))
        return FALSE;
    ov_region_set_vector(things, index, row);
    things->regions[index].shift = shift;
    things->regions[index].scale = scale;
    return TRUE;
}

OvExample ov_things_example(const OvExample *example)
{
    static const guint8 nothing_is_background[] = {FALSE};
    OvExample view = *example;

    view.n_objects = example->n_things;
    view.objects = example->things;
    view.complete = example->things_complete ? NULL : nothing_is_background;
    return view;
}

/* Returns the log of the sum of the logits' exponentials. */
static float softmax(float *chances, const float *logits, int count)
{
    float highest = logits[0], sum = 0;

    for (int k = 1; k < count; k++)
        highest = MAX(highest, logits[k]);
    for (int k = 0; k < count; k++)
        sum += chances[k] = expf(logits[k] - highest);
    for (int k = 0; k < count; k++)
        chances[k] /= sum;
    return highest + logf(sum);
}

float ov_prototype_loss(const float *logits, float *gradients, int prototypes, int target, float weight)
{
    const float log_sum = softmax(gradients, logits, prototypes);

    gradients[target] -= 1;
    for (int k = 0; k < prototypes; k++)
        gradients[k] *= weight;
    return weight * (log_sum - logits[target]);
}

static float sigmoid(float logit)
{
    return 1 / (1 + expf(-logit));
}

static gboolean has_synonym(const float *vector, const OvClassLevel *trained, size_t width)
{
    for (size_t c = 0; c < (size_t)trained->n; c++) {
        float cosine = 0;

#pragma omp simd reduction(+ : cosine)
        for (size_t i = 0; i < width; i++)
            cosine += vector[i] * trained->vectors[c * width + i];
        if (cosine >= SYNONYM_COSINE)
            return TRUE;
    }
    return FALSE;
}

static void score_by_owl(OvNewNames *names, const OvRegions *prototypes, const OvClassLevel *asked)
{
    g_autofree float *logits = ov_regions_logits(prototypes, asked->vectors, asked->n);

    for (size_t k = 0; k < names->prototypes; k++)
        for (size_t j = 0; j < names->n; j++)
            names->chance[k * names->n + j] =
                sigmoid(logits[k * (size_t)asked->n + (size_t)names->name[j].label] + LOGIT_LIFT);
}

static gboolean score_by_siglip(OvNewNames *names, const OvPrototypes *prototypes, const char *siglip,
                                const OvVocab *asked, GError **error)
{
    const OvRegions *vectors = prototypes->vectors;
    g_autoptr(OvCheckpoint) checkpoint = ov_checkpoint_open_siglip(siglip, error);
    g_autofree float *mean = g_new(float, (size_t)vectors->width);
    g_auto(OvClassifier) classifier = {0};

    if (!checkpoint)
        return FALSE;
    if (!g_str_equal(checkpoint->identity, prototypes->siglip) || checkpoint->joint_width != vectors->width)
        return ov_fail(error, "%s: the zero-shot head was trained with another SigLIP; give that to --siglip",
                       checkpoint->name);
    if (!ov_classifier_open(&classifier, checkpoint, asked, NULL, NULL, error))
        return FALSE;
    for (size_t k = 0; k < names->prototypes; k++) {
        ov_region_get_vector(mean, vectors, (int)k);
        for (int d = 0; d < vectors->width; d++)
            mean[d] *= vectors->regions[k].scale / SIGLIP_TEMPERATURE;

        g_autofree double *e = ov_classifier_exponentials(&classifier, mean);

        for (size_t j = 0; j < names->n; j++)
            names->chance[k * names->n + j] =
                ov_classifier_score(&classifier, e, (size_t)names->name[j].label);
    }
    return TRUE;
}

gboolean ov_new_names(OvNewNames **result, const OvPrototypes *prototypes, const char *siglip,
                      const OvClassLevel *trained, const OvClasses *asked, const gboolean *is_new,
                      GError **error)
{
    const OvClassLevel *all = &asked->levels[OV_LEVEL_CLASS];
    const size_t width = (size_t)asked->width;
    g_autoptr(OvNewNames) names = g_new(OvNewNames, 1);

    *names = (OvNewNames){.prototypes = (size_t)prototypes->vectors->n,
                          .name = g_new(Name, (size_t)all->n),
                          .power = prototypes->siglip ? SIGLIP_POWER : 1};
    for (int label = 0; label < all->n; label++) {
        const float *size = asked->vocab->classes[label].size;

        if (is_new[label] && !has_synonym(all->vectors + (size_t)label * width, trained, width))
            names->name[names->n++] = (Name){label, {size[0], size[1], size[2]}};
    }
    if (names->n == 0)
        return TRUE;
    names->chance = g_new(float, names->prototypes * names->n);
    if (!prototypes->siglip)
        score_by_owl(names, prototypes->vectors, all);
    else if (!score_by_siglip(names, prototypes, siglip, asked->vocab, error))
        return FALSE;
    *result = g_steal_pointer(&names);
    return TRUE;
}

size_t ov_new_names_count(const OvNewNames *names)
{
    return names ? names->n : 0;
}

void ov_new_names_free(OvNewNames *names)
{
    if (!names)
        return;
    g_free(names->name);
    g_free(names->chance);
    g_free(names);
}

/* Sets each new name's logit at one row of the zero-shot head. `chances` (prototypes) is scratch space. */
OV_VECTORISED static void score_row(float *logits, float *chances, const OvNewNames *names,
                                    const OvRows *things, size_t row)
{
    const float is_thing = sigmoid(things->logits[OV_LEVEL_CLASS][row]);
    const size_t n = names->n;

    softmax(chances, things->extra + row * names->prototypes, (int)names->prototypes);
    memset(logits, 0, n * sizeof *logits);
    for (size_t k = 0; k < names->prototypes; k++) {
        const float chance = chances[k];

        if (chance > NEGLIGIBLE_CHANCE)
            for (size_t j = 0; j < n; j++)
                logits[j] += is_thing * chance * names->chance[k * n + j];
    }
    for (size_t j = 0; j < n; j++) {
        const float score = powf(logits[j], names->power);

        logits[j] = logf(score / MAX(1 - score, FLT_EPSILON));
    }
}

/* 1 for a box of the typical size, or if there is none; 0.6 where one side is off by a factor of two. */
static float size_fit(const OvBox *box, const float size[3])
{
    if (size[0] <= 0)
        return 1;

    const float longer = logf(MAX(box->l, box->w) / MAX(size[0], size[1]));
    const float shorter = logf(MIN(box->l, box->w) / MIN(size[0], size[1])), height = logf(box->h / size[2]);

    return expf(-(longer * longer + shorter * shorter + height * height));
}

void ov_new_names_decode(const OvNewNames *names, const OvPreset *preset, const void *net, const void *inputs,
                         OvRows *layers, int n_layers, float min_score, GArray *found)
{
    OvRows *trained = &layers[0], things = layers[n_layers - 1];
    const size_t asked = (size_t)trained->names[OV_LEVEL_CLASS];
    g_autofree float *chances = g_new(float, names->prototypes);
    g_autofree float *logits = g_new(float, (size_t)things.rows * names->n);
    const guint first = found->len;

    for (size_t row = 0; row < (size_t)things.rows; row++) {
        score_row(logits + row * names->n, chances, names, &things, row);
        for (size_t j = 0; j < names->n; j++)
            trained->logits[OV_LEVEL_CLASS][row * asked + (size_t)names->name[j].label] = -INFINITY;
    }
    things.logits[OV_LEVEL_CLASS] = logits;
    things.names[OV_LEVEL_CLASS] = (int)names->n;
    preset->decode(net, inputs, 0, &things, 1, min_score, found);
    for (guint i = first; i < found->len; i++) {
        OvFound *one = &g_array_index(found, OvFound, i);
        const Name *name = &names->name[one->label];

        one->label = name->label;
        one->score *= powf(size_fit(&one->box, name->size), names->power);
    }
    preset->decode(net, inputs, 0, layers, n_layers - 1, min_score, found);
}

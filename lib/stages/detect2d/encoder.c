#include "stages/detect2d/encoder.h"

#include "models/pretrained/text.h"
#include "models/pretrained/text_cache.h"
#include "models/pretrained/vision.h"
#include "stages/detect2d/cache.h"
#include "store/classes.h"

#include <math.h>
#include <string.h>

/* The one model on which int8 is known to keep label AP. */
#define MEASURED_MODEL "owlvit:3d693b342726661b"
/* Rises whenever the same model, settings and image would give other regions. */
#define CACHE_VERSION 1

typedef struct OvImageEncoderState {
    GMutex lock;
    OvVision *vision; /* loaded for the first image that the cache lacks */
    int patches;
    bool int8;
    OvCache cache;
    int computed;
} State;

void ov_image_encoder_free(OvImageEncoder *encoder)
{
    if (!encoder)
        return;

    State *state = encoder->state;

    ov_vision_free(state->vision);
    ov_device_pool_free(encoder->pool);
    g_mutex_clear(&state->lock);
    ov_cache_clear(&state->cache);
    g_free(state);
    ov_checkpoint_free(encoder->checkpoint);
    ov_vocab_free(encoder->vocab);
    ov_names_free(encoder->classes);
    g_free(encoder->identity);
    g_free(encoder->texts);
    g_free(encoder);
}

/* A classes file's own vectors, if they are what the model would give; else NULL. */
static float *stored_texts(const OvCheckpoint *checkpoint, const OvDetect2dOptions *options)
{
    g_autoptr(OvClasses) classes =
        ov_h5_is_hdf5(options->vocab) ? ov_classes_read(options->vocab, NULL) : NULL;

    if (!classes || !g_str_equal(classes->encoder, checkpoint->identity) ||
        classes->width != checkpoint->joint_width ||
        !g_str_equal(classes->prompt_template, options->template ? options->template : OV_DEFAULT_TEMPLATE))
        return NULL;
    return g_steal_pointer(&classes->levels[OV_LEVEL_CLASS].vectors);
}

static gboolean embed_classes(OvImageEncoder *encoder, const OvDetect2dOptions *options, GError **error)
{
    const OvVocab *vocab = encoder->vocab;
    g_auto(GStrv) words = ov_vocab_words(vocab);

    for (int i = 0; i < vocab->n; i++)
        ov_names_add(encoder->classes, vocab->classes[i].name);
    return (encoder->texts = stored_texts(encoder->checkpoint, options)) ||
           (encoder->texts =
                ov_text_vectors(encoder->checkpoint, options->template, words, options->cache, error));
}

static gboolean choose_settings(OvImageEncoder *encoder, const OvDetect2dOptions *options, GError **error)
{
    const OvCheckpoint *checkpoint = encoder->checkpoint;
    const OvTowerShape *shape = &checkpoint->vision;
    State *state = encoder->state;

    state->int8 =
        g_str_equal(checkpoint->identity, MEASURED_MODEL) && ov_detect2d_int8(encoder->pool, options);
    state->patches = MAX(options->patches, OV_PATCHES_STANDARD);
    if (checkpoint->family == OV_CLIP && state->patches != OV_PATCHES_STANDARD)
        return ov_misuse(error, "--patches: CLIP always sees its whole grid");

    g_autofree char *arithmetic = ov_detect2d_arithmetic(encoder->pool, state->int8);

    encoder->identity =
        g_strdup_printf("%s-heads%d-act%d-eps%g-patches%d-%s-v%d", checkpoint->identity, shape->heads,
                        shape->act, (double)shape->eps, state->patches, arithmetic, CACHE_VERSION);
    return TRUE;
}

OvImageEncoder *ov_image_encoder_new(const OvDetect2dOptions *options, GError **error)
{
    g_autoptr(OvImageEncoder) encoder = g_new0(OvImageEncoder, 1);
    State *state = encoder->state = g_new0(State, 1);

    g_mutex_init(&state->lock);
    encoder->classes = ov_names_new();
    if ((options->vocab && !(encoder->vocab = ov_vocab_read(options->vocab, error))) ||
        !(encoder->checkpoint = ov_checkpoint_open(options->model, error)) ||
        !(encoder->pool = ov_detect2d_pool(options, error)) || !choose_settings(encoder, options, error) ||
        !ov_cache_open(&state->cache, options->cache, encoder->identity, error) ||
        (encoder->vocab && !embed_classes(encoder, options, error)))
        return NULL;
    if (!options->cache) /* here, the loading has all threads */
        state->vision = ov_vision_new(encoder->checkpoint, ov_device_pool_main(encoder->pool), state->int8);
    return g_steal_pointer(&encoder);
}

static OvVisionOutput *run_vision(OvImageEncoder *encoder, const OvPatches *patches, GError **error)
{
    State *state = encoder->state;
    g_autoptr(GMutexLocker) turn = g_mutex_locker_new(&state->lock);

    if (!state->vision)
        state->vision = ov_vision_new(encoder->checkpoint, ov_device_pool_main(encoder->pool), state->int8);
    state->computed++;
    g_clear_pointer(&turn, g_mutex_locker_free);

    g_autoptr(OvDeviceLease) lease = ov_device_pool_take(encoder->pool, error);

    return lease ? ov_vision_run(state->vision, lease->tape, patches, error) : NULL;
}

OvRegions *ov_encode_image(OvImageEncoder *encoder, const OvImage *image, GError **error)
{
    const int most = encoder->state->patches;
    g_autoptr(OvPatches) patches = most == OV_PATCHES_STANDARD
                                       ? ov_patches_standard(encoder->checkpoint, image)
                                       : ov_patches_within(encoder->checkpoint, image, most);
    g_autoptr(OvVisionOutput) output = run_vision(encoder, patches, error);

    return output ? ov_vision_regions(encoder->state->vision, output, patches, error) : NULL;
}

static void *read_entry(const char *path, const void *checkpoint)
{
    return ov_regions_read(path, ((const OvCheckpoint *)checkpoint)->joint_width, NULL);
}

OvRegions *ov_encode_frame(OvImageEncoder *encoder, OvFrameImage *image, GError **error)
{
    OvCache *cache = &encoder->state->cache;
    g_autofree char *entry = ov_cache_entry(cache, image->digest);
    g_autoptr(OvRegions) regions = ov_cache_read(cache, entry, read_entry, encoder->checkpoint);

    if (regions)
        return g_steal_pointer(&regions);

    const OvImage *pixels = ov_frame_image_pixels(image, error);

    if (!pixels || !(regions = ov_encode_image(encoder, pixels, error)) ||
        (entry && !(ov_cache_make_room(entry, error) && ov_regions_write(regions, entry, error))))
        return NULL;
    return g_steal_pointer(&regions);
}

int32_t ov_best_class(const float *scores, size_t classes)
{
    size_t best = 0;

    for (size_t k = 1; k < classes; k++)
        if (scores[k] > scores[best])
            best = k;
    return (int32_t)best;
}

void ov_keep_best_scores(float *scores, size_t classes, size_t kept)
{
    if (classes <= kept)
        return;

    g_autofree float *rest = g_memdup2(scores, classes * sizeof *scores);

    memset(scores, 0, classes * sizeof *scores);
    for (size_t rank = 0; rank < kept; rank++) {
        const int32_t best = ov_best_class(rest, classes);

        scores[best] = rest[best];
        rest[best] = -1;
    }
}

static void softmax(float *logits, size_t classes)
{
    const float highest = logits[ov_best_class(logits, classes)];
    float sum = 0;

    for (size_t k = 0; k < classes; k++)
        sum += logits[k] = expf(logits[k] - highest);
    for (size_t k = 0; k < classes; k++)
        logits[k] /= sum;
}

float *ov_image_encoder_scores(const OvImageEncoder *encoder, const OvRegions *regions)
{
    const size_t classes = encoder->classes->n;
    float *scores = ov_regions_logits(regions, encoder->texts, (int)classes);

    if (encoder->checkpoint->family == OV_CLIP)
        softmax(scores, classes);
    else
        for (size_t i = 0; i < (size_t)regions->n * classes; i++)
            scores[i] = 1 / (1 + expf(-scores[i]));
    return scores;
}

void ov_image_encoder_report(const OvImageEncoder *encoder)
{
    const State *state = encoder->state;

    ov_detect2d_report(encoder->checkpoint->name, encoder->pool, state->int8, state->computed,
                       state->cache.hits);
    ov_cache_report(&state->cache);
}

#include "stages/detect2d/encoder.h"

#include "base/log.h"
#include "models/pretrained/text.h"
#include "models/pretrained/vision.h"
#include "nn/pool.h"
#include "stages/detect2d/cache.h"
#include "store/classes.h"

#include <math.h>
#include <string.h>

/* The one model on which int8 is known to keep label AP. */
#define MEASURED_MODEL "owlvit:3d693b342726661b"

typedef struct OvImageEncoderState {
    OvDevicePool *pool;
    OvDevice *device; /* the pool's main one */
    GMutex lock;
    OvVision *vision; /* loaded for the first image that the cache lacks */
    int patches;
    bool int8;
    OvRegionCache cache;
    int computed;
} State;

void ov_image_encoder_free(OvImageEncoder *encoder)
{
    if (!encoder)
        return;

    State *state = encoder->state;

    ov_vision_free(state->vision);
    ov_device_pool_free(state->pool);
    g_mutex_clear(&state->lock);
    g_free(state->cache.folder);
    g_free(state);
    ov_checkpoint_free(encoder->checkpoint);
    ov_names_free(encoder->classes);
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

static gboolean embed_classes(OvImageEncoder *encoder, const OvVocab *vocab, const OvDetect2dOptions *options,
                              GError **error)
{
    g_auto(GStrv) words = ov_vocab_words(vocab);

    for (int i = 0; i < vocab->n; i++)
        ov_names_add(encoder->classes, vocab->classes[i].name);
    if ((encoder->texts = stored_texts(encoder->checkpoint, options)))
        return TRUE;

    g_autoptr(OvTextEncoder) text_encoder =
        ov_text_encoder_new(encoder->checkpoint, "cpu", options->template, error);

    encoder->texts = g_new(float, (size_t)vocab->n *(size_t)encoder->checkpoint->joint_width);
    return text_encoder && ov_text_encode(encoder->texts, text_encoder, words, error);
}

static const char *arithmetic(const State *state)
{
    const bool bfloat16 = g_str_equal(ov_device_precision(state->device), "bfloat16");

    if (!state->int8)
        return bfloat16 ? "bfloat16" : "float32";
    return bfloat16 ? "int8-bfloat16" : "int8";
}

static gboolean open_device(State *state, const OvCheckpoint *checkpoint, const OvDetect2dOptions *options,
                            GError **error)
{
    const bool measured = g_str_equal(checkpoint->identity, MEASURED_MODEL);
    const bool automatic = !options->device.precision || g_str_equal(options->device.precision, "auto");
    OvDeviceOptions device = options->device;

    if (automatic && options->exact)
        device.precision = "float32";
    if (!(state->pool = ov_device_pool_new(&device, error)))
        return FALSE;
    state->device = ov_device_pool_main(state->pool);
    state->int8 = measured && automatic && !options->exact && !ov_device_is_gpu(state->device);
    state->patches = MAX(options->patches, OV_PATCHES_STANDARD);
    if (checkpoint->family == OV_CLIP && state->patches != OV_PATCHES_STANDARD)
        return ov_misuse(error, "--patches: CLIP always sees its whole grid");
    return TRUE;
}

static gboolean open_cache(State *state, const OvCheckpoint *checkpoint, const char *root, GError **error)
{
    g_autofree char *settings =
        g_strdup_printf("patches%d-%s-%s", state->patches, ov_device_is_gpu(state->device) ? "gpu" : "cpu",
                        arithmetic(state));

    return ov_region_cache_open(&state->cache, root, checkpoint, settings, error);
}

OvImageEncoder *ov_image_encoder_new(const OvDetect2dOptions *options, GError **error)
{
    g_autoptr(OvImageEncoder) encoder = g_new0(OvImageEncoder, 1);
    State *state = encoder->state = g_new0(State, 1);

    g_mutex_init(&state->lock);
    encoder->classes = ov_names_new();

    g_autoptr(OvVocab) vocab = ov_vocab_read(options->vocab, error);

    if (!vocab || !(encoder->checkpoint = ov_checkpoint_open(options->model, error)) ||
        !open_device(state, encoder->checkpoint, options, error) ||
        (options->cache && !open_cache(state, encoder->checkpoint, options->cache, error)) ||
        !embed_classes(encoder, vocab, options, error))
        return NULL;
    if (!options->cache) /* here, the loading has all threads */
        state->vision = ov_vision_new(encoder->checkpoint, state->device, state->int8);
    return g_steal_pointer(&encoder);
}

static OvVisionOutput *run_vision(OvImageEncoder *encoder, const OvPatches *patches, GError **error)
{
    State *state = encoder->state;
    g_autoptr(GMutexLocker) turn = g_mutex_locker_new(&state->lock);

    if (!state->vision)
        state->vision = ov_vision_new(encoder->checkpoint, state->device, state->int8);
    state->computed++;
    g_clear_pointer(&turn, g_mutex_locker_free);

    g_autoptr(OvDeviceLease) lease = ov_device_pool_take(state->pool, error);

    return lease ? ov_vision_run(state->vision, lease->tape, patches, error) : NULL;
}

OvRegions *ov_look_at_image(OvImageEncoder *encoder, const OvImage *image, GError **error)
{
    const int most = encoder->state->patches;
    g_autoptr(OvPatches) patches = most == OV_PATCHES_STANDARD
                                       ? ov_patches_standard(encoder->checkpoint, image)
                                       : ov_patches_within(encoder->checkpoint, image, most);
    g_autoptr(OvVisionOutput) output = run_vision(encoder, patches, error);

    return output ? ov_vision_regions(encoder->state->vision, output, patches, error) : NULL;
}

OvRegions *ov_look_at_frame(OvImageEncoder *encoder, const OvScene *scene, size_t frame, GError **error)
{
    g_autoptr(GBytes) bytes = ov_scene_color_bytes(scene, frame, error);

    if (!bytes)
        return NULL;

    OvRegionCache *cache = &encoder->state->cache;
    g_autofree char *entry = cache->folder ? ov_region_cache_entry(cache, bytes) : NULL;
    g_autoptr(OvRegions) regions = entry ? ov_region_cache_read(cache, entry) : NULL;

    if (regions)
        return g_steal_pointer(&regions);

    g_autoptr(OvImage) image = ov_image_decode(bytes, error);

    if (!image) {
        ov_scene_fail_in(error, scene, frame);
        return NULL;
    }
    regions = ov_look_at_image(encoder, image, error);
    return regions && (!entry || ov_region_cache_write(regions, entry, error)) ? g_steal_pointer(&regions)
                                                                               : NULL;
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

    ov_note("%s ran on %d images (%s, %s); %d came from the cache", encoder->checkpoint->name,
            state->computed, state->device->name, arithmetic(state), state->cache.hits);
    if (state->cache.damaged)
        ov_note("%d entries of the cache were damaged, and have been replaced", state->cache.damaged);
}

#include "stages/detect2d/encoder.h"

#include "base/log.h"
#include "base/parallel.h"
#include "models/pretrained/text.h"
#include "models/pretrained/vision.h"
#include "stages/detect2d/cache.h"
#include "store/classes.h"

#include <math.h>
#include <omp.h>
#include <string.h>

/* The one model on which int8 is known to keep label AP. */
#define MEASURED_MODEL "owlvit:3d693b342726661b"

/* A device and its tape, which one thread at a time may use. */
typedef struct {
    OvDevice *device;
    OvTape *tape;
    GMutex taken;
} Seat;

/* A GPU has a few seats, at which the threads take turns while the others prepare their images. On a CPU each
 * thread has one, and a lone image gets the main seat, which uses all threads. */
typedef struct OvImageEncoderState {
    Seat main;
    Seat *seats; /* (n_seats), made as they are needed */
    int n_seats;
    OvDeviceOptions seat_options;
    GMutex lock;
    OvVision *vision; /* loaded for the first image that the cache lacks */
    int patches;
    bool int8;
    OvRegionCache cache;
    int computed;
} State;

static void seat_clear(Seat *seat)
{
    g_clear_pointer(&seat->tape, ov_tape_free);
    g_clear_pointer(&seat->device, ov_device_close);
}

static gboolean seat_open(Seat *seat, const OvDeviceOptions *options, int threads, GError **error)
{
    if (!seat->device && (seat->device = ov_device_open(options, threads, error)))
        seat->tape = ov_tape_new(seat->device, OV_INFERENCE);
    return seat->device != NULL;
}

void ov_image_encoder_free(OvImageEncoder *encoder)
{
    if (!encoder)
        return;

    State *state = encoder->state;

    ov_vision_free(state->vision);
    for (int i = 0; i < state->n_seats; i++)
        seat_clear(&state->seats[i]);
    seat_clear(&state->main);
    g_mutex_clear(&state->lock);
    g_free(state->seats);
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
    const bool bfloat16 = g_str_equal(ov_device_precision(state->main.device), "bfloat16");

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
    if (!seat_open(&state->main, &device, ov_threads(), error))
        return FALSE;

    const bool on_gpu = ov_device_is_gpu(state->main.device);

    state->seat_options = device;
    state->seat_options.device = on_gpu ? "cuda" : "cpu";
    state->n_seats = on_gpu ? OV_GPU_SEATS : ov_threads();
    state->seats = g_new0(Seat, (size_t)state->n_seats);
    state->int8 = measured && automatic && !options->exact && !on_gpu;
    state->patches = MAX(options->patches, OV_PATCHES_STANDARD);
    if (checkpoint->family == OV_CLIP && state->patches != OV_PATCHES_STANDARD)
        return ov_misuse(error, "--patches: CLIP always sees its whole grid");
    return TRUE;
}

static gboolean open_cache(State *state, const OvCheckpoint *checkpoint, const char *root, GError **error)
{
    g_autofree char *settings =
        g_strdup_printf("patches%d-%s-%s", state->patches,
                        ov_device_is_gpu(state->main.device) ? "gpu" : "cpu", arithmetic(state));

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
        state->vision = ov_vision_new(encoder->checkpoint, state->main.device, state->int8);
    return g_steal_pointer(&encoder);
}

static OvVisionOutput *run_at_a_seat(OvImageEncoder *encoder, const OvPatches *patches, GError **error)
{
    State *state = encoder->state;
    g_autoptr(GMutexLocker) turn = g_mutex_locker_new(&state->lock);

    if (!state->vision)
        state->vision = ov_vision_new(encoder->checkpoint, state->main.device, state->int8);
    state->computed++;
    if (!omp_in_parallel() || state->main.device->failure)
        return ov_vision_run(state->vision, state->main.tape, patches, error);
    g_clear_pointer(&turn, g_mutex_locker_free);

    Seat *seat = &state->seats[omp_get_thread_num() % state->n_seats];

    turn = g_mutex_locker_new(&seat->taken);

    return seat_open(seat, &state->seat_options, 1, error)
               ? ov_vision_run(state->vision, seat->tape, patches, error)
               : NULL;
}

OvRegions *ov_look_at_image(OvImageEncoder *encoder, const OvImage *image, GError **error)
{
    const int most = encoder->state->patches;
    g_autoptr(OvPatches) patches = most == OV_PATCHES_STANDARD
                                       ? ov_patches_standard(encoder->checkpoint, image)
                                       : ov_patches_within(encoder->checkpoint, image, most);
    g_autoptr(OvVisionOutput) output = run_at_a_seat(encoder, patches, error);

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
            state->computed, state->main.device->name, arithmetic(state), state->cache.hits);
    if (state->cache.damaged)
        ov_note("%d entries of the cache were damaged, and have been replaced", state->cache.damaged);
}

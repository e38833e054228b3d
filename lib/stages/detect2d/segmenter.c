#include "stages/detect2d/segmenter.h"

#include "models/pretrained/sam/sam.h"
#include "nn/staging.h"
#include "stages/detect2d/cache.h"

#include <math.h>
#include <string.h>

/* The one model on which int8 is known to keep the masks. */
#define MEASURED_MODEL "sam2:f97cefc72dd2cc3a"
#define KIND "masks"
#define FORMAT_VERSION 1
/* Rises whenever the same model, settings, image and boxes would give other masks. */
#define CACHE_VERSION 1
/* A mask's longer side. It is drawn from 128 x 128 logits, so more pixels would add no detail. */
#define MAX_MASK_SIDE 640.0

struct OvSegmenter {
    OvSamCheckpoint *checkpoint;
    OvSamOptions options;
    OvDevicePool *pool;
    OvCache cache;
    GMutex lock; /* over the next two */
    OvSam *sam;
    int computed;
};

/* What a frame asks for. */
typedef struct {
    size_t n;
    float (*boxes)[4]; /* as shares of the image */
    int width, height; /* of the masks */
    float *quality;    /* (n), to be filled */
} Request;

OvSegmenter *ov_segmenter_new(OvDevicePool *pool, const OvDetect2dOptions *options, GError **error)
{
    OvSamCheckpoint *checkpoint = ov_sam_checkpoint_open(options->mask_model, error);

    if (!checkpoint)
        return NULL;

    const bool int8 = g_str_equal(checkpoint->identity, MEASURED_MODEL) && ov_detect2d_int8(pool, options);
    g_autofree char *arithmetic = ov_detect2d_arithmetic(pool, int8);
    g_autofree char *name = g_strdup_printf("%s-%s-%s-v%d", checkpoint->identity,
                                            options->exact ? "whole" : "near", arithmetic, CACHE_VERSION);
    OvSegmenter *segmenter = g_new(OvSegmenter, 1);

    *segmenter = (OvSegmenter){checkpoint, {.int8 = int8, .whole_image = options->exact}, .pool = pool};
    g_mutex_init(&segmenter->lock);
    if (!ov_cache_open(&segmenter->cache, options->cache, name, error))
        g_clear_pointer(&segmenter, ov_segmenter_free);
    return segmenter;
}

void ov_segmenter_free(OvSegmenter *segmenter)
{
    if (!segmenter)
        return;
    ov_sam_free(segmenter->sam);
    ov_sam_checkpoint_free(segmenter->checkpoint);
    ov_cache_clear(&segmenter->cache);
    g_mutex_clear(&segmenter->lock);
    g_free(segmenter);
}

/* ---- The cache ---- */

static char *entry_of(const OvSegmenter *segmenter, const OvFrameImage *image, const Request *request)
{
    g_autoptr(GChecksum) key = g_checksum_new(G_CHECKSUM_SHA256);

    g_checksum_update(key, (const guchar *)image->digest, -1);
    g_checksum_update(key, (const guchar *)request->boxes, (gssize)(request->n * sizeof *request->boxes));
    return ov_cache_entry(&segmenter->cache, g_checksum_get_string(key));
}

static gboolean fills_mask(const char *rle, const Request *request)
{
    OvMask mask = {request->width, request->height, .rle = rle, strlen(rle)};
    g_autofree uint32_t *runs = g_new(uint32_t, mask.rle_length + 1);

    return ov_mask_decode(&mask, runs, NULL) && mask.n_runs > 0 && ov_mask_is_valid(&mask);
}

static void *read_entry(const char *path, const void *context)
{
    const Request *request = context;
    g_autoptr(OvH5) file = ov_h5_open(path, KIND, FORMAT_VERSION, NULL);
    size_t length, width;

    if (!file || !ov_h5_read_rows(request->quality, file, "quality", OV_H5_F32, 0, request->n, 0, NULL) ||
        !ov_h5_shape(&length, &width, NULL, file, "rle", NULL))
        return NULL;

    g_autofree char *text = ov_h5_read(file, "rle", OV_H5_U8, length, 0, NULL);
    g_auto(GStrv) masks = text && length && !text[length - 1] ? g_strsplit(text, " ", -1) : NULL;
    gboolean whole = masks && g_strv_length(masks) == request->n;

    for (size_t i = 0; whole && i < request->n; i++)
        whole = fills_mask(masks[i], request);
    return whole ? g_steal_pointer(&masks) : NULL;
}

static GStrv read_cache(OvSegmenter *segmenter, const OvFrameImage *image, const Request *request)
{
    g_autofree char *path = entry_of(segmenter, image, request);

    return ov_cache_read(&segmenter->cache, path, read_entry, request);
}

static gboolean write_cache(const OvSegmenter *segmenter, const OvFrameImage *image, const Request *request,
                            GStrv masks, GError **error)
{
    g_autofree char *path = entry_of(segmenter, image, request);

    if (!path)
        return TRUE;

    g_autoptr(OvH5) file =
        ov_cache_make_room(path, error) ? ov_h5_create(path, KIND, FORMAT_VERSION, error) : NULL;
    g_autofree char *text = g_strjoinv(" ", masks);

    if (!file)
        return FALSE;
    ov_h5_write(file, "quality", OV_H5_F32, request->quality, request->n, 0);
    ov_h5_write(file, "rle", OV_H5_U8, text, strlen(text) + 1, 0);
    return ov_h5_commit(file, error);
}

/* ---- The model ---- */

static const OvSam *loaded_model(OvSegmenter *segmenter, GError **error)
{
    g_mutex_lock(&segmenter->lock);
    if (!segmenter->sam)
        segmenter->sam = ov_sam_new(segmenter->checkpoint, ov_device_pool_main(segmenter->pool),
                                    segmenter->options, error);
    segmenter->computed++;

    const OvSam *sam = segmenter->sam;

    g_mutex_unlock(&segmenter->lock);
    return sam;
}

static GStrv run_model(OvSegmenter *segmenter, OvFrameImage *image, const Request *request, GError **error)
{
    const OvImage *pixels = ov_frame_image_pixels(image, error);
    const OvSam *sam = pixels ? loaded_model(segmenter, error) : NULL;

    if (!sam)
        return NULL;

    float *input = ov_sam_input(pixels);
    g_autoptr(OvDeviceLease) lease = ov_device_pool_take(segmenter->pool, error);
    g_auto(GStrv) masks = g_new0(char *, request->n + 1);
    const OvSamMasks out = {request->width, request->height, masks, request->quality};
    const gboolean done =
        lease && ov_sam_segment(&out, sam, lease->tape, input, request->boxes[0], (int)request->n, error);

    ov_staging_free(input);
    return done ? g_steal_pointer(&masks) : NULL;
}

GStrv ov_segment_detections(OvSegmenter *segmenter, OvFrameImage *image, OvDetection *detections, size_t n,
                            size_t wanted, GError **error)
{
    if (wanted == 0)
        return g_new0(char *, 1);

    const OvCamera *camera = &image->scene->frames[image->frame].color;
    const double scale = MIN(MAX_MASK_SIDE / MAX(camera->width, camera->height), 1);
    g_autofree float *boxes = g_new(float, 4 * n), *quality = g_new(float, n);
    Request request = {n, (void *)boxes, (int)ceil(camera->width * scale), (int)ceil(camera->height * scale),
                       quality};

    for (size_t i = 0; i < 4 * n; i++)
        boxes[i] = detections[i / 4].box[i % 4] / (float)(i % 2 ? camera->height : camera->width);

    g_auto(GStrv) masks = wanted < n ? read_cache(segmenter, image, &request) : NULL;

    request.n = wanted;
    if (!masks && !(masks = read_cache(segmenter, image, &request)) &&
        !((masks = run_model(segmenter, image, &request, error)) &&
          write_cache(segmenter, image, &request, masks, error)))
        return NULL;
    for (size_t i = 0; i < wanted; i++) {
        detections[i].mask = (OvMask){request.width, request.height, .rle = masks[i], strlen(masks[i])};
        detections[i].quality = quality[i];
    }
    return g_steal_pointer(&masks);
}

void ov_segmenter_report(const OvSegmenter *segmenter)
{
    ov_detect2d_report(segmenter->checkpoint->name, segmenter->pool, segmenter->options.int8,
                       segmenter->computed, segmenter->cache.hits);
    ov_cache_report(&segmenter->cache);
}

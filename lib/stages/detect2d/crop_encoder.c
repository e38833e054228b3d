#include "stages/detect2d/crop_encoder.h"

#include "models/pretrained/regions.h"
#include "models/pretrained/siglip.h"
#include "stages/detect2d/cache.h"
#include "stages/detect2d/device.h"
#include "stages/detect2d/frame_image.h"
#include "stages/detect2d/sightings.h"

#define BATCH 8
/* Rises whenever the same model, settings and crop would give another vector. */
#define CACHE_VERSION 1

struct OvCropEncoder {
    const OvCheckpoint *checkpoint;
    int grid;
    OvDevicePool *pool;
    bool int8;
    GMutex lock;
    OvSiglip *siglip; /* loaded for the first crop that the cache lacks */
    OvCache cache;
    int asked, computed;
};

void ov_crop_encoder_free(OvCropEncoder *encoder)
{
    if (!encoder)
        return;
    ov_siglip_free(encoder->siglip);
    ov_device_pool_free(encoder->pool);
    g_mutex_clear(&encoder->lock);
    ov_cache_clear(&encoder->cache);
    g_free(encoder);
}

/* At 160 pixels, 5/7 of its side, the measured model names as well as at 224; at 128 it all but fails. */
static gboolean choose_grid(OvCropEncoder *encoder, int crop_size, GError **error)
{
    const OvCheckpoint *checkpoint = encoder->checkpoint;
    const int least = (5 * checkpoint->grid + 6) / 7;
    const int usual = g_str_equal(checkpoint->identity, OV_MEASURED_SIGLIP) ? least : checkpoint->grid;

    encoder->grid = crop_size == OV_UNSET ? usual : crop_size / checkpoint->patch;
    return crop_size == OV_UNSET || ov_option_range("--crop-size", crop_size, least * checkpoint->patch,
                                                    2 * checkpoint->grid * checkpoint->patch, error);
}

OvCropEncoder *ov_crop_encoder_new(const OvCheckpoint *checkpoint, const OvDetect2dOptions *options,
                                   GError **error)
{
    g_autoptr(OvCropEncoder) encoder = g_new0(OvCropEncoder, 1);
    const OvTowerShape *shape = &checkpoint->vision;

    g_mutex_init(&encoder->lock);
    encoder->checkpoint = checkpoint;
    if (!choose_grid(encoder, options->crop_size, error) ||
        !(encoder->pool = ov_detect2d_pool(options, error)))
        return NULL;
    encoder->int8 =
        g_str_equal(checkpoint->identity, OV_MEASURED_SIGLIP) && ov_detect2d_int8(encoder->pool, options);

    g_autofree char *arithmetic = ov_detect2d_arithmetic(encoder->pool, encoder->int8);
    g_autofree char *name =
        g_strdup_printf("%s-heads%d-act%d-eps%g-grid%d-%s-v%d", checkpoint->identity, shape->heads,
                        shape->act, (double)shape->eps, encoder->grid, arithmetic, CACHE_VERSION);

    return ov_cache_open(&encoder->cache, options->cache, g_strdelimit(name, ":", '-'), error)
               ? g_steal_pointer(&encoder)
               : NULL;
}

static const OvSiglip *loaded(OvCropEncoder *encoder)
{
    g_autoptr(GMutexLocker) turn = g_mutex_locker_new(&encoder->lock);

    if (!encoder->siglip)
        encoder->siglip = ov_siglip_new(encoder->checkpoint, ov_device_pool_main(encoder->pool),
                                        encoder->grid, encoder->int8);
    return encoder->siglip;
}

/* Gives vectors to n of the crops, from `first` on. */
static gboolean encode_batch(OvRegions *crops, int first, int n, OvCropEncoder *encoder, const OvImage *image,
                             GError **error)
{
    g_autoptr(GPtrArray) batch = g_ptr_array_new_with_free_func((GDestroyNotify)ov_patches_free);
    g_autofree float *vectors = g_new(float, (size_t)(n * crops->width));
    const OvSiglip *siglip = loaded(encoder);

    for (int i = 0; i < n; i++) {
        g_autoptr(OvImage) part = ov_crop(image, crops->regions[first + i].box);

        g_ptr_array_add(batch, ov_patches_stretched(encoder->checkpoint, part, encoder->grid, encoder->grid));
    }

    g_autoptr(OvDeviceLease) lease = ov_device_pool_take(encoder->pool, error);

    if (!lease || !ov_siglip_run(vectors, siglip, lease->tape, (OvPatches **)batch->pdata, n, error))
        return FALSE;
    for (int i = 0; i < n; i++)
        ov_region_set_vector(crops, first + i, vectors + (size_t)i * (size_t)crops->width);
    g_atomic_int_add(&encoder->computed, n);
    return TRUE;
}

static gboolean encode_from(OvRegions *crops, int first, OvCropEncoder *encoder, OvFrameImage *image,
                            GError **error)
{
    const OvImage *pixels = ov_frame_image_pixels(image, error);

    for (; pixels && first < crops->n; first += BATCH)
        if (!encode_batch(crops, first, MIN(BATCH, crops->n - first), encoder, pixels, error))
            return FALSE;
    return pixels != NULL;
}

/* The rectangle's place among the crops, which it joins if it is new. */
static int place_of(OvRegions *crops, const float rectangle[4])
{
    for (int i = 0; i < crops->n; i++) {
        const float *box = crops->regions[i].box;

        if (box[0] == rectangle[0] && box[1] == rectangle[1] && box[2] == rectangle[2] &&
            box[3] == rectangle[3])
            return i;
    }
    crops->regions = g_renew(OvRegion, crops->regions, (size_t)crops->n + 1);
    crops->bytes = g_realloc_n(crops->bytes, (size_t)crops->n + 1, (size_t)crops->width);
    crops->regions[crops->n] = (OvRegion){.box = {rectangle[0], rectangle[1], rectangle[2], rectangle[3]}};
    return crops->n++;
}

static void *read_entry(const char *path, const void *width)
{
    return ov_regions_read(path, *(const int *)width, NULL);
}

/* An image's entry in the cache holds all crops so far, as regions whose boxes are in pixels. */
float *ov_encode_crops(OvCropEncoder *encoder, const OvScene *scene, size_t frame, const float *rectangles,
                       int n, GError **error)
{
    g_autoptr(OvFrameImage) image = ov_frame_image_new(scene, frame, error);

    if (!image)
        return NULL;

    const int width = encoder->checkpoint->joint_width;
    g_autofree char *entry = ov_cache_entry(&encoder->cache, image->digest);
    g_autoptr(OvRegions) crops = ov_cache_read(&encoder->cache, entry, read_entry, &width);
    g_autofree int *places = g_new(int, (size_t)n);
    const int known = crops ? crops->n : 0;

    if (!crops)
        crops = ov_regions_new(0, width);
    for (int i = 0; i < n; i++)
        places[i] = place_of(crops, rectangles + (size_t)4 * (size_t)i);
    if (crops->n > known &&
        (!encode_from(crops, known, encoder, image, error) ||
         (entry && !(ov_cache_make_room(entry, error) && ov_regions_write(crops, entry, error)))))
        return NULL;

    float *vectors = g_new(float, (size_t)n *(size_t)width);

    for (int i = 0; i < n; i++)
        ov_region_get_vector(vectors + (size_t)i * (size_t)width, crops, places[i]);
    g_atomic_int_add(&encoder->asked, n);
    return vectors;
}

void ov_crop_encoder_report(const OvCropEncoder *encoder)
{
    ov_detect2d_report(encoder->checkpoint->name, encoder->pool, encoder->int8, encoder->computed,
                       encoder->asked - encoder->computed);
    ov_cache_report(&encoder->cache);
}

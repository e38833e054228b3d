#include "models/pretrained/hub.h"
#include "models/pretrained/sam/sam.h"

enum { SAMPLES = 256, SAMPLE_BYTES = 256, DIGEST_DIGITS = 16 };

void ov_sam_checkpoint_free(OvSamCheckpoint *checkpoint)
{
    if (!checkpoint)
        return;
    ov_safetensors_free(checkpoint->file);
    g_free(checkpoint->name);
    g_free(checkpoint->path);
    g_free(checkpoint->identity);
    g_free(checkpoint);
}

/* Adds the backbone's part to `digest`. */
static gboolean read_config(OvHieraShape *shape, GChecksum *digest, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, OV_HUB_CONFIG, NULL);
    g_autoptr(json_t) config = ov_json_read(path, error);

    if (!config)
        return FALSE;

    const char *type = json_string_value(json_object_get(config, "model_type"));
    json_t *backbone = json_object_get(json_object_get(config, "vision_config"), "backbone_config");

    if (g_strcmp0(type, "sam2") != 0 && g_strcmp0(type, "sam2_video") != 0)
        return ov_fail(error, "%s: expected sam2 or sam2_video as model_type, found %s", path,
                       type ? type : "none");
    if (!ov_hiera_shape_read(shape, backbone, error))
        return ov_fail_in(error, "%s", path);
    for (const OvHieraBlockShape *block = shape->blocks; block < shape->blocks + shape->n_blocks; block++)
        g_checksum_update(digest, (const guchar[]){(guchar)block->heads, (guchar)block->window}, 2);
    return TRUE;
}

/* Reading all of the file would take longer than a run that finds its masks in the cache. */
static gboolean sample_weights(GChecksum *digest, const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);

    if (!file)
        return FALSE;

    const guchar *bytes = (const guchar *)g_mapped_file_get_contents(file);
    const size_t size = g_mapped_file_get_length(file), sample = MIN(size, SAMPLE_BYTES);

    for (size_t i = 0; i <= SAMPLES; i++)
        g_checksum_update(digest, bytes + (size - sample) * i / SAMPLES, (gssize)sample);
    return TRUE;
}

OvSamCheckpoint *ov_sam_checkpoint_open(const char *model, GError **error)
{
    g_autoptr(OvSamCheckpoint) checkpoint = g_new0(OvSamCheckpoint, 1);
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);

    checkpoint->name = g_strdup(model ? model : OV_DEFAULT_SAM);

    g_autofree char *folder = ov_hub_folder(checkpoint->name, NULL, error);

    if (!folder || !read_config(&checkpoint->shape, digest, folder, error))
        return NULL;
    checkpoint->path = g_build_filename(folder, OV_HUB_WEIGHTS, NULL);
    if (!(checkpoint->file = ov_safetensors_open(checkpoint->path, error)) ||
        !sample_weights(digest, checkpoint->path, error))
        return NULL;
    checkpoint->identity = g_strdup_printf("sam2:%.*s", DIGEST_DIGITS, g_checksum_get_string(digest));
    return g_steal_pointer(&checkpoint);
}

/* What an import would take, told without reading any scan. */
#include "base/parallel.h"
#include "stages/import/import.h"

#include <stdio.h>

enum { SCANS_PER_BLOCK = 16 };

typedef struct {
    const OvImportOptions *options;
    const OvSource *source;
    GChecksum *digest; /* NULL to print the files instead */
    OvNames *printed;
} Listing;

/* Block 0 holds the files that the scans share. */
static void *find_inputs(size_t block, void *context, GError **error)
{
    const Listing *listing = context;
    const OvSource *source = listing->source;
    g_autoptr(OvInputs) inputs = ov_inputs_new();

    if (block == 0) {
        ov_inputs_take(inputs, g_strdup(source->split_file));
        ov_inputs_take(inputs, g_strdup(listing->options->index));
        ov_inputs_take(inputs, g_strdup(source->options.capture));
        ov_inputs_take(inputs, ov_import_boxes_path(source, listing->options));
        return source->layout->shared_inputs(inputs, source, error) ? g_steal_pointer(&inputs) : NULL;
    }
    for (size_t i = (block - 1) * SCANS_PER_BLOCK; i < MIN(block * SCANS_PER_BLOCK, source->n_chosen); i++)
        if (!source->layout->inputs(inputs, source, source->chosen[i], error))
            return NULL;
    return g_steal_pointer(&inputs);
}

static gboolean take_inputs(size_t block G_GNUC_UNUSED, void *result, void *context,
                            GError **error G_GNUC_UNUSED)
{
    const Listing *listing = context;
    const OvInputs *inputs = result;

    if (listing->digest)
        ov_inputs_digest(listing->digest, inputs, listing->source->root);
    else
        for (guint i = 0; i < inputs->files->len; i++)
            ov_names_add(listing->printed, g_array_index(inputs->files, OvInput, i).path);
    return TRUE;
}

gboolean ov_import_list(const char *source_path, OvListing what, const OvImportOptions *options,
                        GError **error)
{
    g_autoptr(OvSource) source = ov_source_open(source_path, &options->source, error);
    g_autoptr(OvNames) absent = ov_names_new(), files = ov_names_new();
    g_autoptr(GChecksum) digest = what == OV_LIST_DIGEST ? g_checksum_new(G_CHECKSUM_SHA256) : NULL;
    OvJob job = {NULL, find_inputs, take_inputs, (GDestroyNotify)ov_inputs_free,
                 &(Listing){options, source, digest, files}};

    if (!source || !ov_source_choose(source, options->split, options->shard, absent, error))
        return FALSE;

    size_t n_blocks = 1 + (source->n_chosen + SCANS_PER_BLOCK - 1) / SCANS_PER_BLOCK;

    if (what != OV_LIST_SCANS && !ov_parallel(&job, 0, n_blocks, error))
        return FALSE;
    for (size_t i = 0; digest && i < source->n_chosen; i++) {
        const char *name = source->scans->name[source->chosen[i]];

        g_checksum_update(digest, (const guchar *)name, (gssize)strlen(name) + 1);
    }
    if (digest)
        puts(g_checksum_get_string(digest));
    for (size_t i = 0; i < files->n; i++)
        puts(files->name[i]);
    for (size_t i = 0; what != OV_LIST_INPUTS && i < source->n_chosen; i++)
        puts(source->scans->name[source->chosen[i]]);
    return TRUE;
}

#include "models/pretrained/vision.h"

#include "models/pretrained/tower.h"
#include "store/classes.h"

#include <math.h>

#define BIAS_EPSILON 1e-4F
#define BOX_LAYERS 3

struct OvVision {
    const OvCheckpoint *checkpoint;
    OvTower *tower;
    const OvFrozen *embedding, *projection;
    const OvParam *class_token, *positions;
    OvLayer first_norm, last_norm;
    float clip_scale;
    /* OWL's alone */
    OvLayer merged_norm;
    const OvFrozen *shift, *scale, *box[BOX_LAYERS];
};

struct OvVisionOutput {
    int n;
    float *vectors;       /* (n, joint_width) */
    float *shift, *scale; /* (n), or NULL from CLIP */
    float (*box)[4];      /* likewise */
};

static void add_owl_heads(OvVision *vision)
{
    static const char *const BOX[BOX_LAYERS] = {"box_head.dense0", "box_head.dense1", "box_head.dense2"};

    vision->merged_norm = ov_tower_add_norm(vision->tower, "layer_norm");
    vision->projection = ov_tower_add_linear(vision->tower, "class_head.dense0", false);
    vision->shift = ov_tower_add_linear(vision->tower, "class_head.logit_shift", false);
    vision->scale = ov_tower_add_linear(vision->tower, "class_head.logit_scale", false);
    for (int i = 0; i < BOX_LAYERS; i++)
        vision->box[i] = ov_tower_add_linear(vision->tower, BOX[i], false);
}

OvVision *ov_vision_new(const OvCheckpoint *checkpoint, OvDevice *device, bool int8)
{
    OvVision *vision = g_new0(OvVision, 1);
    OvTower *tower = vision->tower = ov_tower_new(checkpoint, &checkpoint->vision, device);

    vision->checkpoint = checkpoint;
    vision->embedding = ov_tower_add_linear(tower, "vision_model.embeddings.patch_embedding", false);
    vision->class_token = ov_tower_add_table(tower, "vision_model.embeddings.class_embedding");
    vision->positions = ov_tower_add_table(tower, "vision_model.embeddings.position_embedding.weight");
    vision->first_norm = ov_tower_add_norm(tower, ov_checkpoint_first_norm(checkpoint));
    vision->last_norm = ov_tower_add_norm(tower, "vision_model.post_layernorm");
    if (checkpoint->family == OV_CLIP) {
        vision->projection = ov_tower_add_linear(tower, "visual_projection", false);
        ov_stored_take(&vision->clip_scale, ov_checkpoint_tensor(checkpoint, "logit_scale"));
    } else {
        add_owl_heads(vision);
    }
    ov_tower_load(tower, int8);
    ov_tower_finish(tower);
    return vision;
}

void ov_vision_free(OvVision *vision)
{
    if (vision)
        ov_tower_free(vision->tower);
    g_free(vision);
}

void ov_vision_output_free(OvVisionOutput *output)
{
    if (!output)
        return;
    g_free(output->vectors);
    g_free(output->shift);
    g_free(output->scale);
    g_free(output->box);
    g_free(output);
}

/* The class token's row, then the patches'. */
static OvTensor *encode(const OvVision *vision, OvTape *tape, const OvPatches *patches)
{
    const int n = patches->rows * patches->cols, side = vision->checkpoint->patch;
    g_autofree int32_t *places = g_new0(int32_t, (size_t)n + 1);

    for (int i = 0; i < n; i++)
        places[1 + i] = 1 + i / patches->cols * vision->checkpoint->grid + i % patches->cols;

    OvTensor *x = ov_input_staged(tape, patches->values, n, 3 * side * side);

    x = ov_linear_frozen(tape, x, vision->embedding, (OvLinearOptions){0});
    x = ov_concat_rows(tape, ov_to_activation(tape, ov_param(tape, vision->class_token)), x);
    x = ov_add(tape, x, ov_gather(tape, ov_param(tape, vision->positions), places, n + 1));
    x = ov_tower_norm(vision->tower, tape, x, vision->first_norm);
    x = ov_tower_run(vision->tower, tape, x, NULL);
    return ov_tower_norm(vision->tower, tape, x, vision->last_norm);
}

static OvTensor *take_rows(OvTape *tape, OvTensor *x, int first, int count)
{
    g_autofree int32_t *index = g_new(int32_t, (size_t)count);

    for (int i = 0; i < count; i++)
        index[i] = first + i;
    return ov_gather(tape, x, index, count);
}

/* Filled once the tape has been synced. */
static void *run_head(OvTape *tape, OvTensor *x, const OvFrozen *head)
{
    OvTensor *y = ov_linear_frozen(tape, x, head, (OvLinearOptions){.f32 = true});
    float *values = g_new(float, (size_t)ov_rows(y) * (size_t)ov_cols(y));

    ov_download(tape, y, values);
    return values;
}

OvVisionOutput *ov_vision_run(const OvVision *vision, OvTape *tape, const OvPatches *patches, GError **error)
{
    g_autoptr(OvVisionOutput) output = g_new0(OvVisionOutput, 1);

    ov_tape_reset(tape);

    OvTensor *tokens = encode(vision, tape, patches), *x = take_rows(tape, tokens, 0, 1);

    if (vision->checkpoint->family != OV_CLIP) {
        x = ov_mul(tape, take_rows(tape, tokens, 1, ov_rows(tokens) - 1), x);
        x = ov_tower_norm(vision->tower, tape, x, vision->merged_norm);

        OvTensor *hidden = x;

        for (int i = 0; i < BOX_LAYERS - 1; i++)
            hidden = ov_linear_frozen(tape, hidden, vision->box[i], (OvLinearOptions){.act = OV_ACT_GELU});
        output->box = run_head(tape, hidden, vision->box[BOX_LAYERS - 1]);
        output->shift = run_head(tape, x, vision->shift);
        output->scale = run_head(tape, x, vision->scale);
    }
    output->n = ov_rows(x);
    output->vectors = run_head(tape, x, vision->projection);
    return ov_tape_sync(tape, error) ? g_steal_pointer(&output) : NULL;
}

/* The head predicts a change, in logits, from `prior`. */
static float from_prior(float change, float prior)
{
    return 1 / (1 + expf(-change) * (1 - prior + BIAS_EPSILON) / (prior + BIAS_EPSILON));
}

/* A patch's prior box is its own size, and centred on its bottom right corner. */
static OvRegion owl_region(const OvVisionOutput *output, const OvPatches *patches, int index, int grid)
{
    const int place[2] = {index % patches->cols, index / patches->cols};
    const float scale = output->scale[index];
    OvRegion region = {.shift = output->shift[index], .scale = scale > 0 ? scale + 1 : expf(scale)};

    for (int axis = 0; axis < 2; axis++) {
        const float centre = from_prior(output->box[index][axis], (float)(place[axis] + 1) / (float)grid);
        const float half = from_prior(output->box[index][2 + axis], 1 / (float)grid) / 2;

        region.box[axis] = (centre - half) / patches->covers[axis];
        region.box[2 + axis] = (centre + half) / patches->covers[axis];
    }
    return region;
}

OvRegions *ov_vision_regions(const OvVision *vision, OvVisionOutput *output, const OvPatches *patches,
                             GError **error)
{
    const int width = vision->checkpoint->joint_width;
    g_autoptr(OvRegions) regions = ov_regions_new(output->n, width);
    gboolean finite = ov_unit_vectors(output->vectors, output->n, width);

    for (int i = 0; finite && i < output->n; i++) {
        OvRegion *region = &regions->regions[i];

        *region = output->box ? owl_region(output, patches, i, vision->checkpoint->grid)
                              : (OvRegion){.box = {0, 0, 1, 1}, .scale = expf(vision->clip_scale)};
        ov_region_set_vector(regions, i, output->vectors + (size_t)i * (size_t)width);
        finite = isfinite(region->box[0] + region->box[1] + region->shift + region->scale);
    }
    if (finite)
        return g_steal_pointer(&regions);
    ov_fail(error, "%s: its outputs are not finite; the weights are damaged", vision->checkpoint->name);
    return NULL;
}

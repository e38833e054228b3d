#include "models/pretrained/checkpoint.h"

#include "base/tree.h"

#include <math.h>

#define MAX_HEAD_WIDTH 128
#define SAMPLE_BYTES 1024
#define DIGEST_DIGITS 16

static const char *const FAMILIES[] = {
    [OV_CLIP] = "clip", [OV_OWLVIT] = "owlvit", [OV_OWLV2] = "owlv2", [OV_SIGLIP] = "siglip"};

void ov_checkpoint_free(OvCheckpoint *checkpoint)
{
    if (!checkpoint)
        return;
    ov_safetensors_free(checkpoint->file);
    g_free(checkpoint->name);
    g_free(checkpoint->folder);
    g_free(checkpoint->identity);
    g_free(checkpoint);
}

const OvStoredTensor *ov_checkpoint_tensor(const OvCheckpoint *checkpoint, const char *name_format, ...)
{
    va_list arguments;

    va_start(arguments, name_format);
    g_autofree char *name = g_strdup_vprintf(name_format, arguments);
    va_end(arguments);

    g_autofree char *prefixed = g_strconcat(FAMILIES[checkpoint->family], ".", name, NULL);
    const OvStoredTensor *tensor = ov_safetensors_find(checkpoint->file, prefixed);

    return tensor ? tensor : ov_safetensors_find(checkpoint->file, name);
}

const char *ov_checkpoint_first_norm(const OvCheckpoint *checkpoint)
{
    return checkpoint->family == OV_CLIP ? "vision_model.pre_layrnorm" : "vision_model.pre_layernorm";
}

/* A pass over all tensors, which keeps the first fault and digests what it sees. */
typedef struct {
    const OvCheckpoint *checkpoint;
    GChecksum *digest;
    GError *error;
} Survey;

enum { ANY = -1 };

/* Returns the tensor's shape, which is all zeros after a fault. */
static OvStoredTensor expect(Survey *survey, const char *scope, const char *name, int rows, int cols)
{
    const OvStoredTensor *tensor = ov_checkpoint_tensor(survey->checkpoint, "%s%s", scope, name);

    if (survey->error)
        return (OvStoredTensor){0};
    if (!tensor || !tensor->size) {
        ov_fail(&survey->error, "expected the tensor %s%s of a %s model, found none", scope, name,
                FAMILIES[survey->checkpoint->family]);
        return (OvStoredTensor){0};
    }
    if ((rows != ANY && tensor->rows != rows) || (cols != ANY && tensor->cols != cols)) {
        ov_fail(&survey->error, "tensor %s%s: expected %d x %d values, found %d x %d", scope, name,
                rows == ANY ? tensor->rows : rows, cols == ANY ? tensor->cols : cols, tensor->rows,
                tensor->cols);
        return (OvStoredTensor){0};
    }

    size_t sample = MIN(tensor->size, SAMPLE_BYTES);

    for (size_t half = 0; half <= 2; half++)
        g_checksum_update(survey->digest, tensor->bytes + (tensor->size - sample) * half / 2, (gssize)sample);
    return *tensor;
}

/* Returns the number of outputs. */
static int expect_linear(Survey *survey, const char *scope, const char *name, int out, int in)
{
    g_autofree char *layer = g_strconcat(scope, name, NULL);

    out = expect(survey, layer, ".weight", out, in).rows;
    expect(survey, layer, ".bias", 1, out);
    return out;
}

static void expect_norm(Survey *survey, const char *scope, const char *name, int width)
{
    g_autofree char *layer = g_strconcat(scope, name, NULL);

    expect(survey, layer, ".weight", 1, width);
    expect(survey, layer, ".bias", 1, width);
}

static void survey_tower(Survey *survey, OvTowerShape *tower)
{
    static const char *const PROJECTIONS[] = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj",
                                              "self_attn.out_proj"};
    OvStoredTensor positions = expect(survey, tower->name, ".embeddings.position_embedding.weight", ANY, ANY);
    int width = tower->width = positions.cols;

    tower->positions = positions.rows;
    do {
        g_autofree char *scope = g_strdup_printf("%s.encoder.layers.%d.", tower->name, tower->layers++);

        expect_norm(survey, scope, "layer_norm1", width);
        expect_norm(survey, scope, "layer_norm2", width);
        for (size_t i = 0; i < G_N_ELEMENTS(PROJECTIONS); i++)
            expect_linear(survey, scope, PROJECTIONS[i], width, width);
        expect_linear(survey, scope, "mlp.fc2", width, expect_linear(survey, scope, "mlp.fc1", ANY, width));
    } while (ov_checkpoint_tensor(survey->checkpoint, "%s.encoder.layers.%d.mlp.fc1.weight", tower->name,
                                  tower->layers));
    if (!survey->error && (width % tower->heads != 0 || width / tower->heads > MAX_HEAD_WIDTH))
        ov_fail(&survey->error, "%s: a width of %d does not fit the %d heads of " OV_HUB_CONFIG, tower->name,
                width, tower->heads);
}

static void survey_text(Survey *survey, OvCheckpoint *checkpoint)
{
    survey_tower(survey, &checkpoint->text);

    int width = checkpoint->text.width;

    expect(survey, "", "text_model.embeddings.token_embedding.weight", ANY, width);
    expect_norm(survey, "", "text_model.final_layer_norm", width);
    checkpoint->joint_width = checkpoint->family == OV_SIGLIP
                                  ? expect_linear(survey, "", "text_model.head", ANY, width)
                                  : expect(survey, "", "text_projection.weight", ANY, width).rows;
    if (!survey->error && checkpoint->text.positions < 3)
        ov_fail(&survey->error, "expected room for at least 3 text tokens");
}

/* Its pooled token is the image's vector, with no projection. */
static void survey_siglip_head(Survey *survey, int width)
{
    const char *head = "vision_model.head.";

    expect(survey, "", "vision_model.embeddings.patch_embedding.bias", 1, width);
    expect_norm(survey, "", "vision_model.post_layernorm", width);
    expect(survey, head, "probe", 1, width);
    expect(survey, head, "attention.in_proj_weight", 3 * width, width);
    expect(survey, head, "attention.in_proj_bias", 1, 3 * width);
    expect_linear(survey, head, "attention.out_proj", width, width);
    expect_norm(survey, head, "layernorm", width);
    expect_linear(survey, head, "mlp.fc2", width, expect_linear(survey, head, "mlp.fc1", ANY, width));
    expect(survey, "", "text_model.head.bias", 1, width);
    expect(survey, "", "logit_scale", 1, 1);
}

static void survey_vision(Survey *survey, OvCheckpoint *checkpoint)
{
    survey_tower(survey, &checkpoint->vision);

    int width = checkpoint->vision.width;
    int samples = expect(survey, "", "vision_model.embeddings.patch_embedding.weight", width, ANY).cols;
    const int class_tokens = checkpoint->family != OV_SIGLIP;

    checkpoint->patch = (int)sqrt(samples / 3.0);
    checkpoint->grid = (int)sqrt(MAX(checkpoint->vision.positions - class_tokens, 1));
    if (!survey->error &&
        (3 * checkpoint->patch * checkpoint->patch != samples ||
         checkpoint->grid * checkpoint->grid + class_tokens != checkpoint->vision.positions))
        ov_fail(&survey->error, "expected a square image of square RGB patches");
    if (checkpoint->family == OV_SIGLIP) {
        survey_siglip_head(survey, width);
        return;
    }
    expect(survey, "", "vision_model.embeddings.class_embedding", 1, width);
    expect_norm(survey, "", ov_checkpoint_first_norm(checkpoint), width);
    expect_norm(survey, "", "vision_model.post_layernorm", width);
    if (checkpoint->family == OV_CLIP) {
        expect(survey, "", "visual_projection.weight", checkpoint->joint_width, width);
        expect(survey, "", "logit_scale", 1, 1);
        return;
    }
    expect_norm(survey, "", "layer_norm", width);
    expect_linear(survey, "class_head.", "dense0", checkpoint->joint_width, width);
    expect_linear(survey, "class_head.", "logit_shift", 1, width);
    expect_linear(survey, "class_head.", "logit_scale", 1, width);
    expect_linear(survey, "box_head.", "dense0", width, width);
    expect_linear(survey, "box_head.", "dense1", width, width);
    expect_linear(survey, "box_head.", "dense2", 4, width);
}

/* Only what the tensors cannot tell. A config leaves out the values that are defaults, which `tower` holds.
 */
static gboolean read_tower_config(OvTowerShape *tower, json_t *config, GError **error)
{
    static const char *const ACTS[] = {
        [OV_ACT_GELU] = "gelu", [OV_ACT_QUICK_GELU] = "quick_gelu", [OV_ACT_TANH_GELU] = "gelu_pytorch_tanh"};
    const char *act = ACTS[tower->act];
    double eps = tower->eps;

    if ((json_is_object(config) && json_unpack(config, "{s?i s?s s?F}", "num_attention_heads", &tower->heads,
                                               "hidden_act", &act, "layer_norm_eps", &eps)) ||
        tower->heads < 1 || eps <= 0)
        return ov_fail(error, "%s: expected a number of heads, an activation and an epsilon", tower->name);
    tower->eps = (float)eps;
    for (tower->act = 0; tower->act < G_N_ELEMENTS(ACTS); tower->act++)
        if (g_strcmp0(act, ACTS[tower->act]) == 0)
            return TRUE;
    return ov_fail(error, "%s: expected quick_gelu, gelu or gelu_pytorch_tanh as hidden_act, found %s",
                   tower->name, act);
}

static gboolean read_config(OvCheckpoint *checkpoint, gboolean siglip, GError **error)
{
    g_autofree char *path = g_build_filename(checkpoint->folder, OV_HUB_CONFIG, NULL);
    g_autoptr(json_t) config = ov_json_read(path, error);

    if (!config)
        return FALSE;

    const char *type = json_string_value(json_object_get(config, "model_type"));

    checkpoint->family = siglip ? OV_SIGLIP : OV_CLIP;
    while (g_strcmp0(type, FAMILIES[checkpoint->family]) != 0)
        if (++checkpoint->family >= OV_SIGLIP)
            return ov_fail(error, "%s: expected %s as model_type, found %s", path,
                           siglip ? "siglip" : "clip, owlvit or owlv2", type ? type : "none");
    checkpoint->text = checkpoint->vision =
        (OvTowerShape){.name = "vision_model",
                       .heads = 12,
                       .act = siglip ? OV_ACT_TANH_GELU : OV_ACT_QUICK_GELU,
                       .eps = siglip ? 1e-6F : 1e-5F};
    checkpoint->text.name = "text_model";
    checkpoint->text.heads = siglip ? 12 : 8;
    return (read_tower_config(&checkpoint->text, json_object_get(config, "text_config"), error) &&
            read_tower_config(&checkpoint->vision, json_object_get(config, "vision_config"), error)) ||
           ov_fail_in(error, "%s", path);
}

static gboolean read_weights(OvCheckpoint *checkpoint, GError **error)
{
    g_autofree char *path = g_build_filename(checkpoint->folder, OV_HUB_WEIGHTS, NULL);
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    Survey survey = {.checkpoint = checkpoint, .digest = digest};

    if (!(checkpoint->file = ov_safetensors_open(path, error)))
        return FALSE;
    survey_text(&survey, checkpoint);
    survey_vision(&survey, checkpoint);
    if (survey.error) {
        g_propagate_prefixed_error(error, survey.error, "%s: ", path);
        return FALSE;
    }
    checkpoint->identity = g_strdup_printf("%s:%.*s", FAMILIES[checkpoint->family], DIGEST_DIGITS,
                                           g_checksum_get_string(digest));
    return TRUE;
}

static OvCheckpoint *open_checkpoint(const char *model, gboolean siglip, GError **error)
{
    g_autoptr(OvCheckpoint) checkpoint = g_new0(OvCheckpoint, 1);

    checkpoint->name = g_strdup(model);
    checkpoint->folder = ov_hub_folder(model, siglip ? OV_HUB_PIECES : OV_HUB_MERGES, error);
    if (!checkpoint->folder || !read_config(checkpoint, siglip, error) || !read_weights(checkpoint, error))
        return NULL;
    return g_steal_pointer(&checkpoint);
}

OvCheckpoint *ov_checkpoint_open(const char *model, GError **error)
{
    return open_checkpoint(model ? model : OV_DEFAULT_PRETRAINED, FALSE, error);
}

OvCheckpoint *ov_checkpoint_open_siglip(const char *model, GError **error)
{
    return open_checkpoint(model ? model : OV_DEFAULT_SIGLIP, TRUE, error);
}

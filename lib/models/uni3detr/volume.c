#include "models/uni3detr/volume.h"

enum { BLOCKS = 2, BRANCH_CONVS = 6, NECK_CONVS = 3, LEAST_CHANNELS = 16, CUBE = 27, SQUARE = 9 };

#define NORM_EPS 1e-3F

/* A convolution or linear layer without bias, then normalisation and ReLU. */
typedef struct {
    OvLayer product, norm;
} Unit;

struct OvUniVolume {
    const OvUniShape *shape;
    Unit into[OV_UNI_STAGES], block[OV_UNI_STAGES][BLOCKS][2], out;
    Unit branch[OV_UNI_BRANCHES][BRANCH_CONVS], spread[OV_UNI_BRANCHES];
    Unit neck[NECK_CONVS];
};

/* With `copies`, the layer outputs the channels of that many cells, which share one normalisation. */
G_GNUC_PRINTF(5, 6)
static Unit add_unit(OvParams *params, int channels, int copies, int in, const char *name_format, ...)
{
    va_list arguments;
    va_start(arguments, name_format);
    g_autofree char *name = g_strdup_vprintf(name_format, arguments);
    va_end(arguments);
    const OvLayer product = ov_params_add_linear(params, copies * channels, in, false, "%s.conv", name);
    return (Unit){product, ov_params_add_norm(params, channels, "%s.norm", name)};
}

OvUniVolume *ov_uni_volume_new(const OvUniShape *shape, OvParams *params)
{
    OvUniVolume *net = g_new0(OvUniVolume, (size_t)1);
    net->shape = shape;
    const int width = shape->width;

    int in = OV_UNI_FEATURES;
    for (int s = 0; s < OV_UNI_STAGES; s++) {
        const int channels = MAX(LEAST_CHANNELS, (width >> (OV_UNI_STAGES - s)) / 8 * 8);
        net->into[s] = add_unit(params, channels, 1, CUBE * in, "encoder.%d.into", s);
        for (int b = 0; b < BLOCKS; b++)
            for (int i = 0; i < 2; i++)
                net->block[s][b][i] =
                    add_unit(params, channels, 1, CUBE * channels, "encoder.%d.blocks.%d.%d", s, b, i);
        in = channels;
    }
    net->out = add_unit(params, width, 1, in, "encoded");

    for (int b = 0; b < OV_UNI_BRANCHES; b++) {
        const int channels = width / 2 << b;
        for (int i = 0; i < BRANCH_CONVS; i++)
            net->branch[b][i] =
                add_unit(params, channels, 1, SQUARE * (i ? channels : width), "backbone.%d.%d", b, i);
        net->spread[b] = add_unit(params, width, 1 << 2 * b, channels, "spread.%d", b);
    }
    for (int i = 0; i < NECK_CONVS; i++)
        net->neck[i] = add_unit(params, width, 1, CUBE * width, "neck.%d", i);
    return net;
}

/* A window's rows: `offsets` gives them, or where that is NULL, all windows have equally many. */
typedef struct {
    OvTape *tape;
    int windows;
    const int32_t *offsets;
} Rows;

static OvTensor *normalise(Rows rows, OvTensor *x, const Unit *unit, OvTensor *residual)
{
    g_autofree int32_t *equal = g_new(int32_t, (size_t)rows.windows + 1);
    for (int w = 0; w <= rows.windows; w++)
        equal[w] = ov_rows(x) / rows.windows * w;
    return ov_scene_norm(rows.tape, x, rows.offsets ? rows.offsets : equal, rows.windows, unit->norm,
                         (OvNormOptions){.act = OV_ACT_RELU, .residual = residual, .eps = NORM_EPS});
}

static OvTensor *convolve(Rows rows, OvTensor *x, const Unit *unit, const OvNeighbours *table,
                          OvTensor *residual)
{
    return normalise(rows, ov_conv(rows.tape, x, unit->product.weight, table), unit, residual);
}

static OvTensor *encode(const OvUniVolume *net, OvTape *tape, const OvUniPass *pass)
{
    const size_t mark = ov_tape_mark(tape);
    OvTensor *x = ov_input_staged(tape, pass->features, pass->sites[0]->count, OV_UNI_FEATURES);
    Rows rows = {tape, pass->windows, NULL};
    for (int s = 0; s < OV_UNI_STAGES; s++) {
        rows.offsets = pass->sites[s]->offsets;
        x = convolve(rows, x, &net->into[s], s ? pass->into[s] : pass->within[s], NULL);
        for (int b = 0; b < BLOCKS; b++) {
            OvTensor *inner = convolve(rows, x, &net->block[s][b][0], pass->within[s], NULL);
            x = convolve(rows, inner, &net->block[s][b][1], pass->within[s], x);
            ov_tape_keep(tape, mark, x, NULL);
        }
    }
    x = normalise(rows, ov_linear(tape, x, net->out.product, (OvLinearOptions){0}), &net->out, NULL);
    x = ov_gather(tape, x, pass->site_of_cell, pass->windows * ov_uni_volume_cells(net->shape));
    ov_tape_keep(tape, mark, x, NULL);
    return x;
}

/* One branch of the backbone, and the neck's upsampling to the full volume. That is a transposed convolution
 * whose kernel equals its stride, computed as a linear layer and a pixel shuffle. */
static OvTensor *run_branch(const OvUniVolume *net, Rows rows, const OvUniPass *pass, int b,
                            OvTensor *encoded)
{
    const OvUniBranch *tables = &pass->branches[b];
    const size_t mark = ov_tape_mark(rows.tape);
    OvTensor *x = encoded;
    for (int i = 0; i < BRANCH_CONVS; i++) {
        x = convolve(rows, x, &net->branch[b][i], i ? tables->within : tables->into, NULL);
        ov_tape_keep(rows.tape, mark, x, NULL);
    }
    x = ov_linear(rows.tape, x, net->spread[b].product, (OvLinearOptions){0});
    if (tables->spread) {
        x = ov_reshape(rows.tape, x, ov_rows(encoded), net->shape->width);
        x = ov_gather(rows.tape, x, tables->spread, ov_rows(encoded));
        ov_tape_keep(rows.tape, mark, x, NULL);
    }
    return normalise(rows, x, &net->spread[b], NULL);
}

OvTensor *ov_uni_volume_forward(const OvUniVolume *volume, OvTape *tape, const OvUniPass *pass)
{
    const Rows rows = {tape, pass->windows, NULL};
    const size_t mark = ov_tape_mark(tape);
    OvTensor *encoded = encode(volume, tape, pass), *x = NULL;
    for (int b = 0; b < OV_UNI_BRANCHES; b++) {
        OvTensor *branch = run_branch(volume, rows, pass, b, encoded);
        x = x ? ov_add(tape, x, branch) : branch;
        ov_tape_keep(tape, mark, x, b + 1 < OV_UNI_BRANCHES ? encoded : NULL, NULL);
    }
    for (int i = 0; i < NECK_CONVS; i++) {
        x = convolve(rows, x, &volume->neck[i], pass->neck, NULL);
        ov_tape_keep(tape, mark, x, NULL);
    }
    return x;
}

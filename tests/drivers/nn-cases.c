/* Runs every op case on the CPU for tests/reference/test_nn.py: nn-cases FOLDER. Prints a line of JSON for
 * each, and writes its arrays to FOLDER/NUMBER.NAME. */
#include "nn/cases.h"
#include "nn/open.h"

#include <stdio.h>

static void save(const char *folder, size_t number, const char *name, const void *words, size_t count)
{
    g_autofree char *path = g_strdup_printf("%s/%zu.%s", folder, number, name);

    g_assert_true(
        g_file_set_contents_full(path, words, (gssize)(4 * count), G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void save_sites(const char *folder, size_t number, const char *name, const OvSites *sites)
{
    g_autofree char *offsets = g_strconcat(name, "_offsets", NULL);

    save(folder, number, name, sites->cell, 3 * (size_t)sites->count);
    save(folder, number, offsets, sites->offsets, (size_t)sites->scenes + 1);
}

static void print_triple(const char *name, const int32_t values[3])
{
    printf("\"%s\": [%d, %d, %d], ", name, values[0], values[1], values[2]);
}

static void describe(const OvTrial *t)
{
    static const char *const ops[OV_CASE_OPS] = {
        "linear", "linear",          "dot_rows", "conv", "scene_norm", "layer_norm", "unit_rows", "attention",
        "sample", "sine_code",       "add",      "mul",  "activate",   "dropout",    "gather",    "rearrange",
        "adamw",  "cross_attention", "max"};
    static const char *const acts[] = {"none", "relu", "elu", "gelu", "quick_gelu", "sigmoid", "tanh_gelu"};
    static const char *const outputs[] = {"same", "parents", "reached", "children", "grid"};
    const OvCase *c = t->c;

    printf("{\"name\": \"%s\", \"op\": \"%s\", \"act\": \"%s\", \"to\": \"%s\", ", c->name, ops[c->op],
           acts[c->act], outputs[c->to]);
    printf("\"out\": %d, \"residual\": %d, \"gradients\": %d, ", c->out, c->residual,
           ov_case_has_gradients(c));
    printf("\"length\": %d, \"heads\": %d, \"causal\": %d, \"dropout\": %.9g, ", c->attention.length,
           c->attention.heads, c->attention.causal, c->attention.dropout);
    print_triple("kernel", c->window.kernel);
    print_triple("stride", c->window.stride);
    print_triple("pad", c->window.pad);
    print_triple("size", c->size);
    printf("\"shape\": [%d, %d], \"inputs\": {", t->rows, t->cols);
    for (int i = 0; i < ov_params_count(t->params); i++) {
        const OvParam *p = ov_params_at(t->params, i);

        printf("%s\"%s\": [%zu, %d, %d]", i ? ", " : "", p->name, p->offset, p->rows, p->cols);
    }
    puts("}}");
}

int main(int argc, char **argv)
{
    g_autoptr(OvDevice) cpu = ov_device_open(&(OvDeviceOptions){"cpu", "float32"}, 1, NULL);
    const char *folder = argv[1];

    g_assert_true(argc == 2);
    for (size_t i = 0; i < ov_case_count; i++) {
        g_autoptr(OvTrial) t = ov_trial_new(&ov_cases[i], cpu);

        g_assert_true(ov_trial_run(t, NULL));
        describe(t);
        save(folder, i, "values", t->values, ov_params_size(t->params));
        save(folder, i, "gradients", t->gradients, ov_params_size(t->params));
        save(folder, i, "output", t->output, (size_t)t->rows * t->cols);
        save(folder, i, "seed", t->seed, (size_t)t->rows * t->cols);
        save(folder, i, "offsets", t->offsets, G_N_ELEMENTS(t->offsets));
        if (t->index)
            save(folder, i, "index", t->index, t->c->out);
        if (t->sites) {
            save_sites(folder, i, "sites", t->sites);
            save_sites(folder, i, "out_sites", t->out_sites ? t->out_sites : t->sites);
        }
    }
    return 0;
}

#include "stages/train/options.h"

#include "base/text.h"
#include "base/tool.h"
#include "models/detector/detector.h"

#include <math.h>

static const double CHECKPOINT_SECONDS = 60, RAISED_PER_PASTED = 3;
static const int RANK_TIMEOUT = 1800, VALIDATIONS = 10, VALIDATIONS_MAX = 100000;
/* Rotation augmentation, in degrees. It is limited for single frames, where the viewing direction helps to
 * predict amodal boxes. */
static const double TURN_FRAMES = 30, TURN_ROOMS = 180, TURN_AXIS_ALIGNED = 3;

typedef struct {
    const char *option;
    size_t offset;
    double low, high;
    const char *help, *value;
} Number;

#define AT(field) offsetof(OvRecipe, field)

static const Number NUMBERS[] = {
    {"epochs", AT(epochs), 0, 1e6, "Passes over the training scenes (default: the preset's)", "N"},
    {"batch", AT(batch), 1, 1024, "Scenes in a step (default: the preset's)", "N"},
    {"learning-rate", AT(learning_rate), 0, G_MAXFLOAT, "The peak learning rate (default: the preset's)",
     "R"},
    {"weight-decay", AT(weight_decay), 0, 10, "Decoupled weight decay (default: the preset's)", "D"},
    {"clip", AT(clip), 0, 1e6, "Clip the gradient's norm at this; 0 for no limit (default 10)", "NORM"},
    {"warm-up", AT(warm_up), 0, 0.5,
     "Warm up the learning rate over this share of the run (default: the preset's)", "SHARE"},
    {"average", AT(average), 0, 1,
     "Save the weights' average over about this share of the run; 0 for the last (default: the preset's)",
     "SHARE"},
    {"class-weight", AT(class_weight), 0, 1e3, "Weight of the focal loss (default: the preset's)", "W"},
    {"box-weight", AT(box_weight), 0, 1e3, "Weight of L1, or of Eq. 3 and 4 (default: the preset's)", "W"},
    {"parent-weight", AT(parent_weight), 0, 1e3, "Weight of Eq. 8 at each level (default: the preset's)",
     "W"},
    {"sigma-momentum", AT(sigma_momentum), 0, 1, "Decay of the moving average in Eq. 4 (default 0.9)", "M"},
    {"balance", AT(balance), 0, 1,
     "Class balancing: weight positives by their class's count to the power -P (default 0.5)", "P"},
    {"min-score", AT(min_score), 0, 100,
     "Drop pseudo-labels under this share of their class's typical score (default 0.2)", "SHARE"},
    {"ignore-score", AT(ignore_score), 0, 100,
     "Ignore pseudo-labels from --min-score up to this share: neither positive nor negative (default 0)",
     "SHARE"},
    {"sure-score", AT(sure_score), 0, 100,
     "Weight pseudo-labels under this share by their score; 0 gives all full weight (default 1.5)", "SHARE"},
    {"turn", AT(turn), 0, 180,
     "Augmentation: rotate by up to this (default: frames 30, rooms 180, axis-aligned 3)", "DEGREES"},
    {"scale", AT(scale), 0, 0.5, "Augmentation: scale by up to this share (default 0.1)", "SHARE"},
    {"crop", AT(crop), 0, 1e4,
     "Augmentation: crop to squares this wide; 0 for whole scenes (default: the preset's)", "METRES"},
    {"paste", AT(paste), 0, 100,
     "Augmentation: paste N objects from other scenes onto each one's floor (default: the preset's)", "N"},
    {"paste-raised", AT(paste_raised), 0, 300,
     "Augmentation: paste N onto its furniture and walls (default: three times --paste)", "N"},
};

static double *number_in(OvRecipe *recipe, const Number *number)
{
    return G_STRUCT_MEMBER_P(recipe, number->offset);
}

OvTrainOptions ov_train_options_unset(void)
{
    OvTrainOptions options = {
        .checkpoint_seconds = CHECKPOINT_SECONDS,
        .stop_after = OV_UNSET,
        .rank_timeout = RANK_TIMEOUT,
        .val_count = VALIDATIONS,
        .net = {.voxel = OV_UNSET, .width = OV_UNSET, .depth = OV_UNSET, .queries = OV_UNSET}};

    G_STATIC_ASSERT(G_N_ELEMENTS(NUMBERS) * sizeof(double) == sizeof(OvRecipe));
    for (size_t i = 0; i < G_N_ELEMENTS(NUMBERS); i++)
        *number_in(&options.recipe, &NUMBERS[i]) = OV_UNSET;
    return options;
}

void ov_train_options_clear(OvTrainOptions *options)
{
    char *const texts[] = {
        options->base,        options->novel,     options->classes,       options->init,
        options->checkpoint,  options->log,       options->tensorboard,   options->range,
        options->preset_name, options->loss_name, options->schedule_name, options->hold_out,
        options->things,      options->regions,   options->val_truth,     options->val_scenes};

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    ov_device_options_clear(&options->device);
}

GOptionEntry *ov_train_option_entries(OvTrainOptions *o)
{
    const GOptionEntry before[] = {
        {"base", 0, 0, G_OPTION_ARG_FILENAME, &o->base, "Ground truth of the base classes", "BASE.h5"},
        {"novel", 0, 0, G_OPTION_ARG_FILENAME, &o->novel, "Pseudo-labels, from discovery", "LABELS.h5"},
        {"labels-complete", 0, 0, G_OPTION_ARG_NONE, &o->labels_complete,
         "The pseudo-labels cover the base classes too, so scenes without ground truth give negatives for "
         "them",
         NULL},
        {"things", 0, 0, G_OPTION_ARG_FILENAME, &o->things,
         "Also train a zero-shot head on these class-agnostic boxes, from ov2d-detect --embed", "THINGS.h5"},
        {"regions", 0, 0, G_OPTION_ARG_FILENAME, &o->regions,
         "Without SigLIP: the regions that --things were lifted from, from ov2d-detect --regions",
         "REGIONS.h5"},
        {"classes", 0, 0, G_OPTION_ARG_FILENAME, &o->classes, "The classes, with their text embeddings",
         "CLASSES.h5"},
        {"agnostic", 0, 0, G_OPTION_ARG_NONE, &o->agnostic, "Train a class-agnostic detector", NULL},
        {"init", 0, 0, G_OPTION_ARG_FILENAME, &o->init, "Start from this model's network and weights",
         "MODEL.h5"},
        {"hold-out", 0, 0, G_OPTION_ARG_STRING, &o->hold_out,
         "Leave out fold I of N, counting from 0, for detect3d --fold", "I/N"},
        {"preset", 0, 0, G_OPTION_ARG_STRING, &o->preset_name, "The network: sparse (default) or uni3detr",
         "NAME"},
        {"voxel", 0, 0, G_OPTION_ARG_DOUBLE, &o->net.voxel, "Size of a voxel (default: the preset's)",
         "METRES"},
        {"width", 0, 0, G_OPTION_ARG_INT, &o->net.width,
         "Channels of the first stage (default: the preset's)", "N"},
        {"depth", 0, 0, G_OPTION_ARG_INT, &o->net.depth,
         "Residual blocks a level, or decoder layers (default: the preset's)", "N"},
        {"queries", 0, 0, G_OPTION_ARG_INT, &o->net.queries, "uni3detr: queries in each group", "N"},
        {"range", 0, 0, G_OPTION_ARG_STRING, &o->range, "uni3detr: metres that the network sees at once",
         "X,Y,Z"},
        {"colour", 0, 0, G_OPTION_ARG_NONE, &o->net.colour,
         "Give the network the points' colours too (default for sparse)", NULL},
        {"no-colour", 0, 0, G_OPTION_ARG_NONE, &o->no_colour, "Give it their positions alone", NULL},
        {"axis-aligned", 0, 0, G_OPTION_ARG_NONE, &o->net.axis_aligned,
         "Predict axis-aligned boxes (default: as the scenes' dataset has it)", NULL},
        {"loss", 0, 0, G_OPTION_ARG_STRING, &o->loss_name,
         "plain, sgur (Eq. 3 to 5), lgha (Eq. 7 to 9 at three levels) or both (default: the preset's)",
         "NAME"},
        {"bare-cosine", 0, 0, G_OPTION_ARG_NONE, &o->net.bare_cosine, "Eq. 7 as printed: no scale or bias",
         NULL},
        {"matched-only", 0, 0, G_OPTION_ARG_NONE, &o->matched_only,
         "Eq. 8 as printed in place of the focal loss: no negatives", NULL},
        {"schedule", 0, 0, G_OPTION_ARG_STRING, &o->schedule_name, "cosine or steps (default: the preset's)",
         "NAME"},
    };
    const GOptionEntry after[] = {
        {"no-muon", 0, 0, G_OPTION_ARG_NONE, &o->no_muon,
         "sparse: train the hidden layers with AdamW too, instead of Muon", NULL},
        {"no-augment", 0, 0, G_OPTION_ARG_NONE, &o->no_augment, "Turn all augmentation off", NULL},
        {"val-truth", 0, 0, G_OPTION_ARG_FILENAME, &o->val_truth,
         "Validate: log the AP against this ground truth, on the fold of --hold-out", "TRUTH"},
        {"val-scenes", 0, 0, G_OPTION_ARG_FILENAME, &o->val_scenes, "Validate on these scenes instead",
         "SCENES.h5"},
        {"val-count", 0, 0, G_OPTION_ARG_INT, &o->val_count, "Validate N times in the run (default 10)", "N"},
        {"keep-best", 0, 0, G_OPTION_ARG_NONE, &o->keep_best,
         "Write the model with the base classes' best validation AP, instead of the last", NULL},
        {"log", 0, 0, G_OPTION_ARG_FILENAME, &o->log, "Write the losses here, as CSV", "LOG.csv|.txt"},
        {"tensorboard", 0, 0, G_OPTION_ARG_FILENAME, &o->tensorboard, "Write them here for TensorBoard",
         "FOLDER"},
        {"checkpoint", 0, 0, G_OPTION_ARG_FILENAME, &o->checkpoint,
         "Save the run here, and resume from here (default: MODEL.h5.checkpoint)", "FILE"},
        {"checkpoint-seconds", 0, 0, G_OPTION_ARG_DOUBLE, &o->checkpoint_seconds,
         "Save this often (default 60)", "S"},
        {"stop-after", 0, 0, G_OPTION_ARG_INT, &o->stop_after,
         "Save and stop after N more steps, as on SIGTERM", "N"},
        {"rank-timeout", 0, 0, G_OPTION_ARG_INT, &o->rank_timeout,
         "Under mpirun or srun, wait this long for the other ranks (default 1800)", "S"},
        OV_DEVICE_OPTION_ENTRIES(&o->device),
    };
    GArray *entries = g_array_new(TRUE, FALSE, sizeof(GOptionEntry));

    g_array_append_vals(entries, before, G_N_ELEMENTS(before));
    for (const Number *n = NUMBERS; n < NUMBERS + G_N_ELEMENTS(NUMBERS); n++) {
        const GOptionEntry entry = {n->option, 0,       0, G_OPTION_ARG_DOUBLE, number_in(&o->recipe, n),
                                    n->help,   n->value};

        g_array_append_val(entries, entry);
    }
    g_array_append_vals(entries, after, G_N_ELEMENTS(after));
    return (GOptionEntry *)g_array_free(entries, FALSE);
}

static gboolean parse_range(double range[3], const char *text, GError **error)
{
    g_autoptr(GArray) numbers = ov_text_numbers(text, NULL);

    if (!numbers || numbers->len != 3)
        return ov_misuse(error, "--range: expected three sizes in metres, found '%s'", text);
    memcpy(range, numbers->data, 3 * sizeof *range);
    return (range[0] != 0 && range[1] != 0 && range[2] != 0) ||
           ov_misuse(error, "--range: expected more than 0, found '%s'", text);
}

/* In OvNetSettings a 0 stands for the preset's value. So it replaces OV_UNSET, and the user's own 0 is
 * refused. */
static gboolean unset_to_zero(OvNetSettings *net, GError **error)
{
    const char *zero = net->voxel == 0 ? "--voxel"
                       : !net->width   ? "--width"
                       : !net->depth   ? "--depth"
                       : !net->queries ? "--queries"
                                       : NULL;

    net->voxel = net->voxel == OV_UNSET ? 0 : net->voxel;
    net->width = net->width == OV_UNSET ? 0 : net->width;
    net->depth = net->depth == OV_UNSET ? 0 : net->depth;
    net->queries = net->queries == OV_UNSET ? 0 : net->queries;
    return !zero || ov_misuse(error, "%s: expected more than 0", zero);
}

/* The network is that of --init, in whatever the options leave unset. */
static gboolean inherit_network(OvTrainOptions *options, GError **error)
{
    g_auto(OvModelHeader) header = {0};
    g_autoptr(OvH5) model = ov_model_open(options->init, &header, error);
    OvNetSettings old, *net = &options->net;
    const OvPreset *preset = model ? ov_detector_read_settings(&old, model, &header, error) : NULL;

    if (!preset)
        return FALSE;
    if ((options->preset && options->preset != preset) || (net->width && net->width != old.width))
        return ov_fail(error,
                       "%s: --init needs a network of the same preset and width, and this is %s of width %d",
                       options->init, preset->name, old.width);
    options->preset = preset;
    net->width = old.width;
    net->voxel = net->voxel != 0 ? net->voxel : old.voxel;
    net->depth = net->depth ? net->depth : old.depth;
    net->queries = net->queries ? net->queries : old.queries;
    net->colour |= old.colour && !options->no_colour;
    net->moments = old.moments;
    if (!options->range)
        memcpy(net->range, old.range, sizeof net->range);
    return TRUE;
}

static gboolean complete_network(OvTrainOptions *options, const OvProtocol *protocol, GError **error)
{
    if (!unset_to_zero(&options->net, error) ||
        (options->preset_name && !(options->preset = ov_preset_find(options->preset_name, error))) ||
        (options->range && !parse_range(options->net.range, options->range, error)) ||
        (options->init && !inherit_network(options, error)))
        return FALSE;
    if (!options->preset)
        options->preset = &ov_preset_sparse;
    if (options->net.colour && options->no_colour)
        return ov_misuse(error, "expected --colour or --no-colour, found both");
    if (!options->init) {
        options->net.colour |= options->preset->defaults.colour && !options->no_colour;
        options->net.moments = options->preset->defaults.moments;
    }
    options->net.axis_aligned |= protocol->axis_aligned;
    return options->preset->complete(&options->net, error);
}

static OvRecipe default_recipe(const OvPresetDefaults *preset, gboolean frames, gboolean axis_aligned)
{
    const double free_turn = frames ? TURN_FRAMES : TURN_ROOMS;

    return (OvRecipe){.epochs = preset->epochs,
                      .batch = frames || !preset->room_batch ? preset->batch : preset->room_batch,
                      .learning_rate = preset->learning_rate,
                      .weight_decay = preset->weight_decay,
                      .clip = preset->clip,
                      .warm_up = preset->warm_up,
                      .average = preset->average,
                      .class_weight = preset->class_weight,
                      .box_weight = preset->box_weight,
                      .parent_weight = preset->parent_weight,
                      .sigma_momentum = 0.9,
                      .balance = 0.5,
                      .min_score = 0.2,
                      .ignore_score = 0,
                      .sure_score = 1.5,
                      .turn = axis_aligned ? TURN_AXIS_ALIGNED : free_turn,
                      .scale = 0.1,
                      .crop = preset->crop,
                      .paste = preset->paste,
                      .paste_raised = RAISED_PER_PASTED * preset->paste};
}

gboolean ov_train_option_is_default(const char *option, const char *value, const json_t *settings)
{
    const char *name = json_string_value(json_array_get(json_object_get(settings, "preset"), 0));
    const OvPreset *preset = name ? ov_preset_find(name, NULL) : &ov_preset_sparse;

    if (!preset || json_object_get(settings, "init"))
        return FALSE;

    /* A default counts only if it is the same for frames and for axis-aligned rooms. */
    OvRecipe frames = default_recipe(&preset->defaults, TRUE, FALSE),
             rooms = default_recipe(&preset->defaults, FALSE, TRUE);
    OvNetSettings net = {0};
    const double number = g_ascii_strtod(value, NULL);

    if (g_str_equal(option, "paste-raised") && json_object_get(settings, "paste"))
        return FALSE;
    for (const Number *n = NUMBERS; n < NUMBERS + G_N_ELEMENTS(NUMBERS); n++)
        if (g_str_equal(option, n->option))
            return number == *number_in(&frames, n) && number == *number_in(&rooms, n);
    return (g_str_equal(option, "loss") && g_ascii_strcasecmp(value, preset->defaults.loss) == 0) ||
           (g_str_equal(option, "schedule") && g_ascii_strcasecmp(value, preset->defaults.schedule) == 0) ||
           (preset == &ov_preset_sparse && preset->complete(&net, NULL) &&
            ((g_str_equal(option, "voxel") && number == net.voxel) ||
             (g_str_equal(option, "width") && number == net.width) ||
             (g_str_equal(option, "depth") && number == net.depth)));
}

static gboolean complete_recipe(OvTrainOptions *options, const OvProtocol *protocol, GError **error)
{
    OvRecipe defaults = default_recipe(&options->preset->defaults, g_str_equal(protocol->unit, "frame"),
                                       options->net.axis_aligned);

    if (options->recipe.paste != OV_UNSET)
        defaults.paste_raised = RAISED_PER_PASTED * options->recipe.paste;
    for (const Number *n = NUMBERS; n < NUMBERS + G_N_ELEMENTS(NUMBERS); n++) {
        g_autofree char *option = g_strconcat("--", n->option, NULL);
        double *value = number_in(&options->recipe, n);

        if (*value == OV_UNSET)
            *value = *number_in(&defaults, n);
        if (!ov_option_range(option, *value, n->low, n->high, error))
            return FALSE;
    }
    return options->recipe.batch == floor(options->recipe.batch) ||
           ov_misuse(error, "--batch: expected a whole number, found %g", options->recipe.batch);
}

gboolean ov_train_options_complete(OvTrainOptions *options, const OvProtocol *protocol, GError **error)
{
    static const char *const losses[] = {"plain", "sgur", "lgha", "both", NULL};
    static const char *const schedules[] = {"cosine", "steps", NULL};
    int loss, schedule;

    if (!options->base && !options->novel)
        return ov_misuse(error, "expected boxes to learn from: --base, --novel or both");
    if (!options->classes == !options->agnostic)
        return ov_misuse(error, "expected either --classes or --agnostic");
    if (options->things ? options->agnostic : options->regions != NULL)
        return ov_misuse(error, "expected --things together with --classes, and --regions only with both");
    if (options->val_truth ? !options->val_scenes && !options->hold_out
                           : options->val_scenes || options->keep_best)
        return ov_misuse(error, "expected --val-truth with --hold-out or --val-scenes, to validate");
    if (!ov_device_options_check(&options->device, error) ||
        !ov_option_range("--val-count", options->val_count, 1, VALIDATIONS_MAX, error) ||
        !ov_option_range("--checkpoint-seconds", options->checkpoint_seconds, 0, G_MAXINT, error) ||
        (options->stop_after != OV_UNSET &&
         !ov_option_range("--stop-after", options->stop_after, 0, G_MAXINT, error)) ||
        !ov_option_part(&options->held_out, "--hold-out", options->hold_out, error) ||
        !complete_network(options, protocol, error) || !complete_recipe(options, protocol, error))
        return FALSE;

    const OvPresetDefaults *defaults = &options->preset->defaults;

    if (!ov_option_choice(&loss, "--loss", options->loss_name ? options->loss_name : defaults->loss, losses,
                          error) ||
        !ov_option_choice(&schedule, "--schedule",
                          options->schedule_name ? options->schedule_name : defaults->schedule, schedules,
                          error))
        return FALSE;
    options->loss = (OvLossChoice)loss;
    options->schedule = (OvSchedule)schedule;
    return TRUE;
}

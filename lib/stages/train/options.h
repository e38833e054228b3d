/* Every setting of training. */
#pragma once

#include "base/stage_options.h"
#include "base/tool.h"
#include "models/detector/preset.h"
#include "nn/open.h"
#include "store/protocol.h"

typedef enum { OV_LOSS_PLAIN = 0, OV_LOSS_SGUR = 1, OV_LOSS_LGHA = 2, OV_LOSS_BOTH = 3 } OvLossChoice;
typedef enum { OV_SCHEDULE_COSINE, OV_SCHEDULE_STEPS } OvSchedule;

/* The numbers that decide the result, beside the network's settings. OV_UNSET is "the default", until
 * ov_train_options_complete(). Nothing but doubles, so that they can be compared as bytes. */
typedef struct {
    double epochs, batch, learning_rate, weight_decay, clip, warm_up, average;
    double class_weight, box_weight, parent_weight, sigma_momentum, balance;
    double min_score, ignore_score,
        sure_score; /* of a pseudo-label, as shares of its class's typical score */
    /* Augmentation: degrees, a share, objects a scene of each kind, metres. */
    double turn, scale, paste, paste_raised, crop;
} OvRecipe;

typedef struct {
    char *base, *novel, *things, *regions, *classes, *init;
    char *checkpoint, *log, *tensorboard;
    char *val_truth, *val_scenes;
    char *preset_name, *loss_name, *schedule_name, *range, *hold_out;
    gboolean agnostic, labels_complete, matched_only, no_augment, no_colour, no_muon, keep_best;
    gint64 seed;
    double checkpoint_seconds;
    int stop_after, rank_timeout, val_count;
    OvDeviceOptions device;
    OvNetSettings net;
    OvRecipe recipe;

    /* Set by ov_train_options_complete(). */
    const OvPreset *preset;
    OvLossChoice loss;
    OvSchedule schedule;
    OvShard held_out;
} OvTrainOptions;

OvTrainOptions ov_train_options_unset(void);
void ov_train_options_clear(OvTrainOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OvTrainOptions, ov_train_options_clear)

/* The options' table, which points into `options`. Free it with g_free(). */
GOptionEntry *ov_train_option_entries(OvTrainOptions *options);

/* Checks the options, and fills in what is unset: from the model of --init, the scenes' protocol and the
 * preset. */
OV_CHECKED gboolean ov_train_options_complete(OvTrainOptions *options, const OvProtocol *protocol,
                                              GError **error);

/* For the defaults that are the preset's. */
OvIsDefault ov_train_option_is_default;

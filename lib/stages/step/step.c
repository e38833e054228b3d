#include "stages/step/step.h"

#include "base/folder.h"
#include "base/log.h"
#include "stages/step/cache.h"
#include "stages/step/command.h"
#include "stages/step/fingerprint.h"
#include "stages/step/launch.h"
#include "stages/step/outputs.h"
#include "stages/step/record.h"

#include <glob.h>
#include <unistd.h>

static void print_commands(const OvStep *step, const OvStepOutputs *outputs)
{
    g_autoptr(GString) line = g_string_new(NULL);

    if (step->each) {
        g_autofree char *each = ov_command_for_shard(step->each, "$i");

        g_string_append_printf(line, "mkdir -p %s && for i in $(seq 0 %d); do %s; done && ", step->parts,
                               step->shards - 1, each);
    }
    ov_step_outputs_describe_clearing(line, outputs);
    g_string_append(line, step->command);
    if (step->each)
        g_string_append_printf(line, " && rm -rf %s", step->parts);
    puts(line->str);
}

/* The temporary files of tools that were killed while they wrote in this folder. */
static void remove_temporaries(const char *folder)
{
    g_autofree char *pattern = g_build_filename(folder, OV_PARTIAL_PREFIX "*", NULL);
    glob_t found = {0};

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        ov_folder_remove(found.gl_pathv[i]);
    globfree(&found);
}

static void clean_after_kill(const OvStep *step)
{
    g_autofree char *parent = g_path_get_dirname(step->target);
    const char *const folders[] = {parent, step->target, step->folder, step->parts, ".work", ".work/records"};

    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        if (folders[i])
            remove_temporaries(folders[i]);
}

/* The old outputs stay in place until all shards are done. */
static gboolean make_outputs(const OvStep *step, OvStepOutputs *outputs, json_t *recipe, GError **error)
{
    g_autofree char *text = json_dumps(recipe, JSON_SORT_KEYS), *key = ov_fingerprint_text(text);

    if (step->cache && !ov_cache_lock(step, key, error))
        return FALSE;
    if (step->cache && !step->force && ov_cache_has(step, key)) {
        ov_note("%s comes from the cache", step->target);
        return ov_step_outputs_clear(outputs, error) && ov_cache_fetch(step, key, error);
    }
    ov_launch_hold_signals();
    return (!step->each || ov_launch_shards(step, key, error)) && ov_step_outputs_clear(outputs, error) &&
           ov_launch_command(step, error) && (!step->cache || ov_cache_store(step, key, error));
}

gboolean ov_step(const OvStep *step, GError **error)
{
    /* This file is there while the outputs may be ahead of the record. */
    g_autofree char *running = ov_record_path(step->target, ".running");
    const gboolean interrupted = g_file_test(running, G_FILE_TEST_EXISTS);
    gboolean reads_target = FALSE;
    g_autoptr(json_t) record = ov_record_read(step->target);
    g_autoptr(json_t) recipe = ov_record_recipe(&reads_target, step, error);

    if (recipe && interrupted && !step->dry_run)
        clean_after_kill(step);

    g_autoptr(OvStepOutputs) outputs =
        recipe ? ov_step_outputs_inspect(step, record, interrupted, error) : NULL;

    if (!outputs)
        return FALSE;
    if (reads_target) /* as with VOCAB=OUT/vocab.yaml: the file is what the user asks for */
        return ov_step_outputs_check(outputs, error);
    if (!step->force && json_equal(recipe, json_object_get(record, "recipe")) &&
        ov_step_outputs_are_complete(outputs)) {
        g_autoptr(json_t) refreshed = ov_step_outputs_refreshed(outputs);

        if (!step->dry_run) {
            unlink(running);
            /* Only to spare the next run reading them, so a full disk is no failure. */
            if (!json_equal(refreshed, json_object_get(record, "outputs")))
                (void)!ov_record_write(step->target, recipe, refreshed, step->folder, NULL);
        }
        return TRUE;
    }
    if (!ov_step_outputs_check(outputs, error))
        return FALSE;
    if (step->dry_run) {
        print_commands(step, outputs);
        return TRUE;
    }

    const gboolean done = ov_make_parents(running, error) && ov_touch(running, error) &&
                          make_outputs(step, outputs, recipe, error) &&
                          ov_step_outputs_commit(outputs, recipe, error);

    if (done && step->each)
        ov_folder_remove(step->parts);
    if (done || (ov_step_outputs_restore(outputs, *error ? NULL : error) && !interrupted))
        unlink(running);
    ov_launch_release_signals();
    return done;
}

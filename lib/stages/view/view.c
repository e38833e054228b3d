#include "base/log.h"
#include "base/path.h"
#include "base/tool.h"
#include "stages/view/show.h"

enum { MOST_SCENES = 500 };

typedef struct {
    const char *ending;
    gboolean (*write)(const OvShow *show, const char *path, GError **error);
    gboolean many_scenes;
} Format;

static const Format formats[] = {{".html", ov_write_page, TRUE},
                                 {".png", ov_write_picture, FALSE},
                                 {".ply", ov_write_mesh, FALSE},
                                 {"/", ov_write_frames, FALSE}};

static const Format *format_of(const char *output)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_str_equal(output, "-") || ov_path_has_ending(output, formats[i].ending))
            return &formats[i];
    return NULL;
}

/* Files with nothing to compare, such as boxes of scenes that are not annotated, are still worth seeing. */
static void evaluate_stages(OvShow *show)
{
    for (guint i = 0; show->truth && i < show->stages->len; i++) {
        g_autoptr(GError) reason = NULL;

        if (!ov_stage_evaluate(show->stages->pdata[i], show->truth, NULL, NULL, &reason))
            ov_note("not compared with the ground truth: %s", reason->message);
    }
}

gboolean ov_view(const char *output, const char *scenes_path, char *const *box_paths,
                 const OvViewOptions *options, GError **error)
{
    const Format *format = format_of(output);

    if (!format)
        return ov_misuse(
            error, "%s: expected a name ending in .html, .png or .ply, or a folder's ending in /", output);
    if (!format->many_scenes && options->scene_names && g_strv_length(options->scene_names) > 1)
        return ov_misuse(error, "--scene: expected one for %s, found several", output);
    if (options->edits_path && format->write != ov_write_page)
        return ov_misuse(error, "--edits is for a page; to draw corrected objects, give what box-edit wrote");
    if (!ov_option_range("--max-scenes", options->max_scenes, 1, MOST_SCENES, error))
        return FALSE;
    g_autoptr(OvShow) show = ov_show_open(scenes_path, box_paths, options,
                                          format->many_scenes ? (size_t)options->max_scenes : 1, error);

    if (!show)
        return FALSE;
    if (format->write == ov_write_page)
        evaluate_stages(show);
    if (!format->write(show, output, error))
        return FALSE;
    const OvNames *names = ov_scenes_names(show->scenes);

    if (!options->scene_names && show->chosen->len < names->n)
        ov_note("showing %u of %zu scenes, from %s; choose with --scene%s", show->chosen->len, names->n,
                names->name[g_array_index(show->chosen, size_t, 0)],
                format->many_scenes ? " or --max-scenes" : "");
    return TRUE;
}

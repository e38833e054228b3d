#include "stages/import/captures/bag/options.h"

#define MAX_POSE_GAP_S 1.0

/* From FIRST_OF_POSES on they are about poses. */
const char *const ov_bag_settings[] = {"color_topic",      "depth_topic",
                                       "color_info_topic", "depth_info_topic",
                                       "color_rectified",  "depth_rectified",
                                       "stamps",           "odometry_topic",
                                       "tf_topic",         "world_frame",
                                       "body_frame",       "time_offset",
                                       "max_pose_gap",     NULL};
enum { FIRST_OF_POSES = 7 };

static const char *without_slash(const char *name)
{
    return name && *name == '/' ? name + 1 : name;
}

gboolean ov_same_topic(const char *a, const char *b)
{
    return g_str_equal(without_slash(a), without_slash(b));
}

static const char *text_of(const json_t *own, const char *key)
{
    return json_string_value(json_object_get(own, key));
}

/* Leaves *value alone if the key is absent. */
static gboolean read_choice(int *value, const json_t *own, const char *key, const char *no, const char *yes,
                            GError **error)
{
    const char *text = text_of(own, key);

    if (text)
        *value = g_ascii_strcasecmp(text, yes) == 0;
    return !text || *value || g_ascii_strcasecmp(text, no) == 0 ||
           ov_fail(error, "%s: expected %s or %s, found '%s'", key, yes, no, text);
}

static gboolean read_seconds(double *value, const json_t *own, const char *key, GError **error)
{
    return !text_of(own, key) || ov_tree_number(value, json_object_get(own, key)) ||
           ov_fail(error, "%s: expected seconds, found '%s'", key, text_of(own, key));
}

gboolean ov_bag_options_read(OvBagOptions *options, const OvCaptureSettings *settings, gboolean posed,
                             GError **error)
{
    const json_t *own = settings->own;

    *options = (OvBagOptions){{"color", text_of(own, "color_topic"), text_of(own, "color_info_topic"), -1},
                              {"depth", text_of(own, "depth_topic"), text_of(own, "depth_info_topic"), -1},
                              text_of(own, "odometry_topic"),
                              text_of(own, "tf_topic"),
                              without_slash(text_of(own, "world_frame")),
                              without_slash(text_of(own, "body_frame")),
                              .max_pose_gap_s = MAX_POSE_GAP_S};
    for (size_t i = 0; ov_bag_settings[i]; i++) {
        const json_t *value = json_object_get(own, ov_bag_settings[i]);

        if (value && !json_is_string(value))
            return ov_fail(error, "%s: expected one value", ov_bag_settings[i]);
        if (value && !posed && i >= FIRST_OF_POSES)
            return ov_fail(error, "%s has no use with poses: none", ov_bag_settings[i]);
    }
    return read_choice(&options->color.rectified, own, "color_rectified", "false", "true", error) &&
           read_choice(&options->depth.rectified, own, "depth_rectified", "false", "true", error) &&
           read_choice(&options->log_times, own, "stamps", "header", "log", error) &&
           read_seconds(&options->time_offset_s, own, "time_offset", error) &&
           read_seconds(&options->max_pose_gap_s, own, "max_pose_gap", error);
}

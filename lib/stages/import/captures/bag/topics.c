#include "stages/import/captures/bag/topics.h"

enum { MAX_LISTED = 12 };

typedef gboolean (*Test)(const OvBagTopic *topic, const void *context);

static GPtrArray *those(const GPtrArray *topics, Test test, const void *context)
{
    GPtrArray *passed = g_ptr_array_new();

    for (guint i = 0; i < topics->len; i++)
        if (test(topics->pdata[i], context))
            g_ptr_array_add(passed, topics->pdata[i]);
    return passed;
}

/* Keeps those that pass, if there are any. */
static void prefer(GPtrArray *topics, Test test, const void *context)
{
    g_autoptr(GPtrArray) passed = those(topics, test, context);

    if (passed->len) {
        g_ptr_array_set_size(topics, 0);
        g_ptr_array_extend(topics, passed, NULL, NULL);
    }
}

static gboolean is_image(const OvBagTopic *topic)
{
    return topic->type == OV_ROS_IMAGE || topic->type == OV_ROS_COMPRESSED_IMAGE;
}

static gboolean has_type(const OvBagTopic *topic, const void *type)
{
    return topic->n_good && topic->type == *(const OvRosType *)type;
}

static gboolean shows_depth(const OvBagTopic *topic, const void *wanted)
{
    return topic->n_good && is_image(topic) &&
           (topic->pixels.kind >= OV_PIXELS_DEPTH) == *(const gboolean *)wanted;
}

static gboolean is_unreadable_image(const OvBagTopic *topic, G_GNUC_UNUSED const void *context)
{
    return is_image(topic) && topic->n_bad && !topic->n_good;
}

/* Infrared and confidence images may have depth's encodings, and infrared is grey. */
static gboolean is_likelier(const OvBagTopic *topic, G_GNUC_UNUSED const void *context)
{
    return topic->pixels.kind >= OV_PIXELS_DEPTH ? strstr(topic->name, "depth") != NULL
                                                 : topic->pixels.kind == OV_PIXELS_COLOR;
}

static gboolean is_in_frame(const OvBagTopic *topic, const void *frame)
{
    return g_str_equal(topic->frame, frame);
}

static gboolean is_called(const OvBagTopic *topic, const void *name)
{
    return ov_same_topic(topic->name, name);
}

/* The image's own topic, without image_transport's ending. */
static char *base_name(const OvBagTopic *topic)
{
    g_autofree char *last = g_path_get_basename(topic->name);

    return topic->type == OV_ROS_COMPRESSED_IMAGE && g_str_has_prefix(last, "compressed")
               ? g_path_get_dirname(topic->name)
               : g_strdup(topic->name);
}

/* Of the same images raw and compressed, the topic with more of them counts, and then the raw one. */
static gboolean has_no_better_twin(const OvBagTopic *topic, const void *context)
{
    const GPtrArray *all = context;
    g_autofree char *base = base_name(topic);

    for (guint i = 0; i < all->len; i++) {
        const OvBagTopic *other = all->pdata[i];
        g_autofree char *other_base = base_name(other);

        if (g_str_equal(base, other_base) &&
            (other->n_good != topic->n_good ? other->n_good > topic->n_good
                                            : strcmp(other->name, topic->name) < 0))
            return FALSE;
    }
    return TRUE;
}

GPtrArray *ov_bag_topics_of(const OvBagIndex *index, OvRosType type)
{
    return those(index->topics, has_type, &type);
}

static char *list_names(const GPtrArray *topics)
{
    GString *list = g_string_new(topics->len ? NULL : "none");

    for (guint i = 0; i < MIN(topics->len, MAX_LISTED); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", ((const OvBagTopic *)topics->pdata[i])->name);
    return g_string_free(g_string_append(list, topics->len > MAX_LISTED ? ", ..." : ""), FALSE);
}

gboolean ov_bag_ask_which(const GPtrArray *candidates, const char *key, GError **error)
{
    g_autofree char *names = list_names(candidates);

    return ov_fail(error, "%u topics could be the %s; name one in capture.yaml: %s", candidates->len, key,
                   names);
}

static gboolean fail_unreadable(const OvBagTopic *topic, GError **error)
{
    return ov_fail(error, "topic %s: %s", topic->name, topic->fault->message);
}

const OvBagTopic *ov_bag_named_topic(const OvBagIndex *index, const GPtrArray *candidates, const char *key,
                                     const char *name, GError **error)
{
    g_autoptr(GPtrArray) named = those(candidates, is_called, name),
                         any = those(index->topics, is_called, name);
    g_autofree char *names = list_names(candidates);
    const OvBagTopic *other = any->len ? any->pdata[0] : NULL;

    if (named->len)
        return named->pdata[0];
    if (other && !other->n_good && other->fault)
        fail_unreadable(other, error);
    else
        ov_fail(error, "%s: found no such messages on %s; the topics that have them: %s", key, name, names);
    return NULL;
}

static gboolean is_declined(const OvBagStreamOptions *options)
{
    return g_strcmp0(options->topic, "none") == 0;
}

static GPtrArray *image_candidates(const OvBagIndex *index, const OvBagStreamOptions *options, gboolean depth,
                                   GError **error)
{
    g_autoptr(GPtrArray) topics = those(index->topics, shows_depth, &depth);
    g_autofree char *key = g_strconcat(options->key, "_topic", NULL);

    if (!depth && is_declined(options))
        return g_ptr_array_new();
    if (options->topic) {
        const OvBagTopic *named = ov_bag_named_topic(index, topics, key, options->topic, error);

        return named ? those(topics, is_called, named->name) : NULL;
    }
    prefer(topics, is_likelier, NULL);
    return those(topics, has_no_better_twin, topics);
}

/* image_transport puts it beside the images; otherwise their frame tells. `other` is a stream in the same
 * frame whose calibration then holds for these too, or NULL. */
static gboolean find_info(OvBagStream *stream, const OvBagStream *other, const OvBagIndex *index,
                          const OvBagStreamOptions *options, GError **error)
{
    g_autoptr(GPtrArray) all = ov_bag_topics_of(index, OV_ROS_CAMERA_INFO);
    g_autofree char *key = g_strconcat(options->key, "_info_topic", NULL), *base = base_name(stream->images);
    g_autofree char *folder = g_path_get_dirname(base),
                    *beside = g_build_path("/", folder, "camera_info", NULL);
    g_autoptr(GPtrArray) siblings = those(all, is_called, beside),
                         framed = those(all, is_in_frame, stream->images->frame);
    /* Colour and depth of two cameras may stand side by side, with one's camera_info. */
    const gboolean sibling_fits =
        siblings->len && (!framed->len || is_in_frame(siblings->pdata[0], stream->images->frame));
    const GPtrArray *found = sibling_fits ? siblings : framed;

    stream->rectified =
        options->rectified >= 0 ? options->rectified : g_regex_match_simple("(^|[/_])rect", base, 0, 0);
    if (options->info_topic)
        return (stream->info = ov_bag_named_topic(index, all, key, options->info_topic, error)) != NULL;
    if (!sibling_fits && other && other->info) {
        stream->info = other->info;
        stream->rectified |= options->rectified < 0 && other->rectified;
        return TRUE;
    }
    stream->info = found->len ? found->pdata[0] : NULL;
    return found->len <= 1 || ov_bag_ask_which(found, key, error);
}

static gboolean check_present(const GPtrArray *colors, const GPtrArray *depths, const OvBagIndex *index,
                              GError **error)
{
    g_autoptr(GPtrArray) unreadable = those(index->topics, is_unreadable_image, NULL);
    const OvBagStreamOptions *color = &index->options->color;

    if (unreadable->len && !depths->len)
        return fail_unreadable(unreadable->pdata[0], error) || ov_fail_in(error, "found no depth images");
    if (unreadable->len && !colors->len && !is_declined(color))
        return fail_unreadable(unreadable->pdata[0], error) ||
               ov_fail_in(error, "found no colour images (color_topic: none goes on without)");
    if (!colors->len && (color->info_topic || color->rectified >= 0))
        return ov_fail(error, "color_info_topic and color_rectified have no use without colour images");
    return depths->len ||
           ov_fail(error, "found no depth images: no Image or CompressedImage in 16UC1 or 32FC1");
}

static const OvBagTopic *first_of(const GPtrArray *topics)
{
    return topics->len ? topics->pdata[0] : NULL;
}

gboolean ov_bag_choose_streams(OvBagStream *color, OvBagStream *depth, const OvBagIndex *index,
                               GError **error)
{
    const OvBagOptions *options = index->options;
    g_autoptr(GPtrArray) colors = image_candidates(index, &options->color, FALSE, error);
    g_autoptr(GPtrArray) depths = colors ? image_candidates(index, &options->depth, TRUE, error) : NULL;

    if (!depths || !check_present(colors, depths, index, error))
        return FALSE;
    /* Depth that is registered to colour shares its frame. */
    if (colors->len == 1)
        prefer(depths, is_in_frame, first_of(colors)->frame);
    else if (depths->len == 1)
        prefer(colors, is_in_frame, first_of(depths)->frame);
    if (depths->len > 1)
        return ov_bag_ask_which(depths, "depth_topic", error);
    if (colors->len > 1)
        return ov_bag_ask_which(colors, "color_topic", error);
    *color = (OvBagStream){.images = first_of(colors)};
    *depth = (OvBagStream){.images = first_of(depths)};
    if (!color->images)
        return find_info(depth, NULL, index, &options->depth, error);

    const gboolean registered = is_in_frame(color->images, depth->images->frame);

    if (!find_info(color, NULL, index, &options->color, error) ||
        !find_info(depth, registered ? color : NULL, index, &options->depth, error))
        return FALSE;
    if (registered && !color->info)
        color->info = depth->info;
    return TRUE;
}

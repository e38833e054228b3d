#include "stages/import/captures/bag/route.h"

/* REP 105's frames, best first: map does not drift, and odom does. */
static const char *const WORLDS[] = {"map", "world", "odom"};

void ov_bag_route_clear(OvBagRoute *route)
{
    g_clear_pointer(&route->path, g_array_unref);
}

static const char *frame_name(const OvBagIndex *index, int frame)
{
    return index->tree->frames->name[frame];
}

static const OvLink *link_at(const GArray *path, guint i)
{
    return g_array_index(path, OvLinkStep, i).link;
}

static gboolean moves(const GArray *path)
{
    for (guint i = 0; i < path->len; i++)
        if (link_at(path, i)->moves)
            return TRUE;
    return FALSE;
}

/* Two robots may use the same frames' names on topics of their own. */
static gboolean check_one_source(const OvBagIndex *index, const GArray *path, GError **error)
{
    for (guint i = 0; i < path->len; i++) {
        const OvLink *link = link_at(path, i);
        const OvBagTopic *topic = ov_bag_topic(index, (size_t)link->source);
        const GPtrArray *others = index->tree->parents->pdata[link->child];

        for (guint k = 0; topic->type == OV_ROS_TF && link->moves && k < others->len; k++) {
            const OvLink *other = others->pdata[k];

            if (other != link && other->parent == link->parent && other->moves)
                return ov_fail(error,
                               "both %s and %s move the frame %s; name one as tf_topic in capture.yaml",
                               topic->name, ov_bag_topic(index, (size_t)other->source)->name,
                               frame_name(index, link->child));
        }
    }
    return TRUE;
}

static gboolean load(OvBagIndex *index, const GArray *path, GError **error)
{
    return check_one_source(index, path, error) && ov_bag_index_load(index, path, error);
}

static GArray *path_between(const OvBagIndex *index, int from, int to)
{
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(OvLinkStep));

    return ov_transform_path(path, index->tree, from, to) ? g_steal_pointer(&path) : NULL;
}

gboolean ov_bag_path(GArray **path, OvBagIndex *index, const char *from, const char *to, GError **error)
{
    const int start = ov_transform_frame(index->tree, from);

    *path = path_between(index, start, ov_transform_frame(index->tree, to));
    return !*path || load(index, *path, error);
}

gboolean ov_bag_pose_at(OvRigid *pose, const GArray *path, const OvBagOptions *options, double image_time)
{
    return ov_transform_at(pose, path, image_time + options->time_offset_s, options->max_pose_gap_s) &&
           ov_rigid_is_valid(pose);
}

static size_t count_posed(const GArray *path, const OvBagIndex *index, const GArray *images)
{
    size_t n = 0;
    OvRigid pose;

    for (guint i = 0; i < images->len; i++)
        n += ov_bag_pose_at(&pose, path, index->options, g_array_index(images, OvBagImage, i).time) != FALSE;
    return n;
}

/* The frame of that name, or else an ancestor of that name in a namespace; or -1. */
static int find_world(const OvBagIndex *index, const GArray *ancestors, const char *name)
{
    g_autofree char *ending = g_strconcat("/", name, NULL);

    for (guint i = 0; i < ancestors->len; i++)
        if (g_str_has_suffix(frame_name(index, g_array_index(ancestors, int, i)), ending))
            return g_array_index(ancestors, int, i);
    return ov_names_find(index->tree->frames, name);
}

/* Takes the way to `world` if it moves, and gives over twice as many images a pose as the route so far. */
static gboolean try_world(OvBagRoute *route, OvBagIndex *index, int camera, int world, const GArray *images,
                          GError **error)
{
    g_autoptr(GArray) path = world < 0 ? NULL : path_between(index, camera, world);

    if (!path || !moves(path))
        return TRUE;
    if (!load(index, path, error))
        return FALSE;
    if (!route->path || count_posed(path, index, images) > 2 * count_posed(route->path, index, images)) {
        ov_bag_route_clear(route);
        *route = (OvBagRoute){g_steal_pointer(&path), frame_name(index, world), NULL};
    }
    return TRUE;
}

static gboolean fail_unjoined(const OvBagIndex *index, int camera, int other, GError **error)
{
    return ov_fail(
        error,
        "no transforms join the frames '%s' and '%s'; if /tf_static was not recorded, give body_frame "
        "and camera_to_body in capture.yaml",
        frame_name(index, camera), frame_name(index, other));
}

/* Odometry that names no child is taken to be the camera's own. */
static GArray *path_to_child(const OvBagIndex *index, int camera, const OvLink *odometry)
{
    return path_between(index, camera, *frame_name(index, odometry->child) ? odometry->child : camera);
}

static gboolean through_odometry(OvBagRoute *route, OvBagIndex *index, int camera, const OvBagTopic *topic,
                                 GError **error)
{
    const char *given = index->options->world_frame;
    const int world = given ? ov_transform_frame(index->tree, given) : topic->link->parent;

    *route = (OvBagRoute){path_to_child(index, camera, topic->link), frame_name(index, world), topic->name};
    if (!route->path)
        return fail_unjoined(index, camera, topic->link->child, error);
    g_array_append_vals(route->path, &(OvLinkStep){topic->link, FALSE}, 1);
    if (!ov_transform_path(route->path, index->tree, topic->link->parent, world))
        return ov_fail(error, "world_frame: no transforms join '%s' and '%s', the frame of %s", given,
                       frame_name(index, topic->link->parent), topic->name);
    return load(index, route->path, error);
}

/* Of several, those count that TF joins to the camera, if there are any. */
static gboolean choose_odometry(OvBagRoute *route, OvBagIndex *index, int camera, const GPtrArray *all,
                                GError **error)
{
    g_autoptr(GPtrArray) joined = g_ptr_array_new();

    for (guint i = 0; i < all->len; i++) {
        g_autoptr(GArray) path = path_to_child(index, camera, ((const OvBagTopic *)all->pdata[i])->link);

        if (path)
            g_ptr_array_add(joined, all->pdata[i]);
    }

    const GPtrArray *topics = joined->len ? joined : all;

    return topics->len == 1 ? through_odometry(route, index, camera, topics->pdata[0], error)
                            : ov_bag_ask_which(topics, "odometry_topic", error);
}

static gboolean choose(OvBagRoute *route, OvBagIndex *index, int camera, const GArray *images, GError **error)
{
    const OvBagOptions *options = index->options;
    g_autoptr(GPtrArray) odometry = ov_bag_topics_of(index, OV_ROS_ODOMETRY);
    g_autoptr(GArray) ancestors = ov_transform_ancestors(index->tree, camera);
    const int root = g_array_index(ancestors, int, ancestors->len - 1);

    if (options->odometry_topic) {
        const OvBagTopic *named =
            ov_bag_named_topic(index, odometry, "odometry_topic", options->odometry_topic, error);

        return named && through_odometry(route, index, camera, named, error);
    }
    if (options->world_frame) {
        const int world = ov_transform_frame(index->tree, options->world_frame);

        *route = (OvBagRoute){path_between(index, camera, world), frame_name(index, world), NULL};
        if (route->path)
            return load(index, route->path, error);
        return odometry->len ? choose_odometry(route, index, camera, odometry, error)
                             : fail_unjoined(index, camera, world, error);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(WORLDS); i++)
        if (!try_world(route, index, camera, find_world(index, ancestors, WORLDS[i]), images, error))
            return FALSE;
    if (!route->path && odometry->len)
        return choose_odometry(route, index, camera, odometry, error);
    if (!route->path && !try_world(route, index, camera, root, images, error))
        return FALSE;
    return route->path || ov_fail(error,
                                  "found no odometry, and no moving transform from the frame '%s' up to "
                                  "'%s'; in capture.yaml, give "
                                  "body_frame and camera_to_body if /tf_static was not recorded, "
                                  "world_frame for a fixed camera, "
                                  "or poses: none",
                                  frame_name(index, camera), frame_name(index, root));
}

static gboolean fail_untimed(const OvBagRoute *route, const OvBagIndex *index, const GArray *images,
                             GError **error)
{
    for (guint i = 0; i < route->path->len; i++) {
        const OvLink *link = link_at(route->path, i);
        g_autoptr(GArray) alone = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(OvLinkStep)),
                                                      &g_array_index(route->path, OvLinkStep, i), 1);

        if (link->moves && !count_posed(alone, index, images))
            return ov_fail(
                error,
                "its depth images, from %.3f to %.3f s, fall between none of the %u poses of %s in %s, from "
                "%.3f to %.3f s; see stamps: log, time_offset and max_pose_gap in capture.yaml",
                g_array_index(images, OvBagImage, 0).time,
                g_array_index(images, OvBagImage, images->len - 1).time, link->poses->len,
                frame_name(index, link->child), frame_name(index, link->parent),
                g_array_index(link->poses, OvTimedPose, 0).time,
                g_array_index(link->poses, OvTimedPose, link->poses->len - 1).time);
    }
    return ov_fail(error, "none of its %u depth images has a valid pose in '%s'", images->len, route->world);
}

gboolean ov_bag_route_find(OvBagRoute *route, OvBagIndex *index, const OvBagTopic *depth, GError **error)
{
    const OvBagOptions *options = index->options;
    g_autoptr(GPtrArray) tf = ov_bag_topics_of(index, OV_ROS_TF);
    const int camera =
        ov_transform_frame(index->tree, options->body_frame ? options->body_frame : depth->frame);

    return (!options->tf_topic || ov_bag_named_topic(index, tf, "tf_topic", options->tf_topic, error)) &&
           choose(route, index, camera, depth->entries, error) &&
           (count_posed(route->path, index, depth->entries) ||
            fail_untimed(route, index, depth->entries, error));
}

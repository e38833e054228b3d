#include "stages/import/captures/bag/index.h"

#include "base/input.h"
#include "formats/trajectory.h"

#include <math.h>

enum { MAX_TOPICS = 1000, MAX_LINKS = 10000, MAX_ENTRY_MB = 512, MAX_POSES = 5000000 };

#define QUATERNION_TOLERANCE 0.05

/* In the temporary file. */
typedef struct {
    const OvLink *link;
    OvTimedPose pose;
} Sample;

static void free_topic(void *pointer)
{
    OvBagTopic *topic = pointer;

    g_free(topic->name);
    g_free(topic->frame);
    g_array_unref(topic->entries);
    g_clear_error(&topic->fault);
    g_free(topic);
}

void ov_bag_index_free(OvBagIndex *index)
{
    g_clear_pointer(&index->bag, ov_bag_free);
    g_clear_pointer(&index->poses, ov_output_free);
    ov_names_free(index->names);
    g_ptr_array_unref(index->topics);
    ov_transform_tree_free(index->tree);
    g_hash_table_unref(index->links);
    g_array_unref(index->transforms);
    g_free(index);
}

static gboolean is_static(const char *tf_topic)
{
    return g_str_has_suffix(tf_topic, "_static");
}

/* A tf_topic that is given comes with its static twin, and the static topic at the root. */
static gboolean is_wanted_tf(const char *name, const char *given)
{
    g_autofree char *twin = g_strconcat(given ? given : "", "_static", NULL);

    return !given || ov_same_topic(name, given) || ov_same_topic(name, twin) ||
           ov_same_topic(name, "tf_static");
}

static int add_topic(void *context, const char *name, const char *type_name, const char *serialization)
{
    OvBagIndex *index = context;
    const OvRosType type = ov_ros_type(type_name);
    const int known = ov_names_find(index->names, name);

    if (known >= 0)
        return ov_bag_topic(index, (size_t)known)->type == type ? known : -1;
    if (!type || index->topics->len > MAX_TOPICS ||
        (type == OV_ROS_TF && !is_wanted_tf(name, index->options->tf_topic)))
        return -1;

    OvBagTopic *topic = g_new(OvBagTopic, 1);
    const guint entry_size = type == OV_ROS_CAMERA_INFO ? sizeof(OvBagCalibration) : sizeof(OvBagImage);

    *topic = (OvBagTopic){g_strdup(name), type, .entries = g_array_new(FALSE, FALSE, entry_size)};
    if (!g_str_equal(serialization, "cdr"))
        ov_fail(&topic->fault, "expected ROS 2's serialization, cdr, found '%s'", serialization);
    g_ptr_array_add(index->topics, topic);
    return ov_names_add(index->names, name);
}

/* A header without a time has that of the recording. */
static double time_of(const OvBagIndex *index, const OvRosHeader *header, int64_t log_ns)
{
    return (double)(index->options->log_times || !header->stamp_ns ? log_ns : header->stamp_ns) / 1e9;
}

static gboolean check_frame(OvBagTopic *topic, const char *frame, GError **error)
{
    if (!topic->frame)
        topic->frame = g_strdup(frame);
    return g_str_equal(topic->frame, frame) ||
           ov_fail(error, "expected the frame '%s' of its first message, found '%s'", topic->frame, frame);
}

static void add_entry(OvBagIndex *index, OvBagTopic *topic, const void *entry)
{
    g_array_append_vals(topic->entries, entry, 1);
    index->entry_bytes += g_array_get_element_size(topic->entries);
}

static gboolean add_image(OvBagIndex *index, OvBagTopic *topic, int64_t log_ns, OvBagPlace place,
                          OvSpan bytes, GError **error)
{
    OvRosImage image;
    OvPixels pixels = {0};

    if (!ov_ros_image(&image, topic->type, bytes, error) || !ov_ros_describe(&pixels, &image, error) ||
        !check_frame(topic, image.header.frame, error))
        return FALSE;
    if (!topic->n_good)
        topic->pixels = pixels;
    if (memcmp(&pixels, &topic->pixels, sizeof pixels) != 0)
        return ov_fail(error, "expected %dx%d and the encoding of its first image, found %dx%d in '%s'",
                       topic->pixels.width, topic->pixels.height, pixels.width, pixels.height,
                       image.encoding);
    add_entry(index, topic, &(OvBagImage){time_of(index, &image.header, log_ns), place});
    return TRUE;
}

/* Only changes are kept. */
static gboolean add_calibration(OvBagIndex *index, OvBagTopic *topic, int64_t log_ns, OvSpan bytes,
                                GError **error)
{
    const GArray *entries = topic->entries;
    OvBagCalibration entry;
    OvRosHeader header;

    if (!ov_ros_camera_info(&header, &entry.calibration, bytes, error) ||
        !check_frame(topic, header.frame, error))
        return FALSE;
    entry.time = time_of(index, &header, log_ns);
    if (!entries->len ||
        memcmp((const char *)&g_array_index(entries, OvBagCalibration, entries->len - 1).calibration,
               (const char *)&entry.calibration, sizeof entry.calibration) != 0)
        add_entry(index, topic, &entry);
    return TRUE;
}

/* A quaternion far from unit length, which is how odometry says that it is lost, becomes NaN. */
static OvTimedPose pose_of(const OvRosTransform *transform, double time)
{
    const double *q = transform->xyzw, length = hypot(hypot(q[0], q[1]), hypot(q[2], q[3]));
    OvTimedPose pose = {.time = time};

    memcpy(pose.shift, transform->shift, sizeof pose.shift);
    for (int k = 0; k < 4; k++)
        pose.xyzw[k] = fabs(length - 1) < QUATERNION_TOLERANCE ? q[k] / length : (double)NAN;
    return pose;
}

static gboolean are_alike(const OvTimedPose *a, const OvTimedPose *b)
{
    for (int k = 0; k < 4; k++)
        if (a->xyzw[k] != b->xyzw[k] || (k < 3 && a->shift[k] != b->shift[k]))
            return FALSE;
    return TRUE;
}

static OvLink *find_link(OvBagIndex *index, int number, const OvRosTransform *transform,
                         const OvTimedPose *pose)
{
    char key[2 * OV_ROS_NAME_BYTES + 16];

    g_snprintf(key, sizeof key, "%d\n%s\n%s", number, transform->header.frame, transform->child);

    OvLink *link = g_hash_table_lookup(index->links, key);

    if (link)
        return link;

    const int parent = ov_transform_frame(index->tree, transform->header.frame);

    link = ov_transform_link(index->tree, parent, ov_transform_frame(index->tree, transform->child), number,
                             ov_bag_topic(index, (size_t)number)->type == OV_ROS_TF);
    link->fixed = *pose;
    g_hash_table_insert(index->links, g_strdup(key), link);
    return link;
}

static gboolean add_transforms(OvBagIndex *index, int number, int64_t log_ns, OvSpan bytes, GError **error)
{
    OvBagTopic *topic = ov_bag_topic(index, (size_t)number);

    if (!ov_ros_transforms(index->transforms, topic->type, bytes, error))
        return FALSE;
    for (guint i = 0; i < index->transforms->len; i++) {
        const OvRosTransform *transform = &g_array_index(index->transforms, OvRosTransform, i);
        const OvTimedPose pose = pose_of(transform, time_of(index, &transform->header, log_ns));
        OvLink *link = find_link(index, number, transform, &pose);

        if (topic->type == OV_ROS_ODOMETRY && !topic->link)
            topic->link = link;
        if (topic->link && topic->link != link)
            return ov_fail(error, "expected the frames of its first message, found %s in %s",
                           transform->child, transform->header.frame);
        if (topic->type == OV_ROS_TF && is_static(topic->name)) {
            link->fixed = pose;
        } else {
            link->moves |= !are_alike(&pose, &link->fixed);
            fwrite(&(Sample){link, pose}, sizeof(Sample), 1, ov_output_stream(index->poses));
        }
    }
    return TRUE;
}

/* A message that cannot be read is counted, and matters only if its topic is used. */
static gboolean add_message(void *context, int number, int64_t log_ns, OvBagPlace place, OvSpan bytes,
                            GError **error)
{
    OvBagIndex *index = context;
    OvBagTopic *topic = ov_bag_topic(index, (size_t)number);
    GError **fault = topic->fault ? NULL : &topic->fault;
    const gboolean good = topic->type == OV_ROS_CAMERA_INFO
                              ? add_calibration(index, topic, log_ns, bytes, fault)
                          : topic->type >= OV_ROS_TF ? add_transforms(index, number, log_ns, bytes, fault)
                                                     : add_image(index, topic, log_ns, place, bytes, fault);

    ++*(good ? &topic->n_good : &topic->n_bad);
    if (index->topics->len > MAX_TOPICS || index->tree->links->len > MAX_LINKS)
        return ov_fail(error,
                       "expected at most %d topics of cameras and poses, and %d pairs of frames, found more",
                       MAX_TOPICS, MAX_LINKS);
    return index->entry_bytes <= (size_t)MAX_ENTRY_MB << 20 ||
           ov_fail(error, "it has too many images and calibrations to list in %d MiB", MAX_ENTRY_MB);
}

OvBagIndex *ov_bag_index_new(const char *path, const OvBagOptions *options, GError **error)
{
    g_autoptr(OvBagIndex) index = g_new(OvBagIndex, 1);

    *index = (OvBagIndex){.options = options,
                          ov_names_new(),
                          g_ptr_array_new_with_free_func(free_topic),
                          ov_transform_tree_new(),
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          .transforms = g_array_new(FALSE, FALSE, sizeof(OvRosTransform))};
    if (!(index->poses = ov_output_open("-", error)) ||
        !(index->bag = ov_bag_read(path, &(OvBagVisitor){add_topic, add_message, index}, error)))
        return NULL;
    for (guint i = 0; i < index->topics->len; i++)
        ov_sort_by_time(ov_bag_topic(index, i)->entries);
    return g_steal_pointer(&index);
}

gboolean ov_bag_index_load(OvBagIndex *index, const GArray *path, GError **error)
{
    g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
    FILE *written = ov_output_stream(index->poses);
    GHashTableIter next;
    size_t n = 0;
    void *link;

    for (guint i = 0; i < path->len; i++) {
        OvLink *step = g_array_index(path, OvLinkStep, i).link;

        if (step->moves && !step->poses && g_hash_table_add(wanted, step))
            step->poses = g_array_new(FALSE, FALSE, sizeof(OvTimedPose));
    }
    if (!g_hash_table_size(wanted))
        return TRUE;

    g_autoptr(FILE) file =
        fflush(written) == 0 && !ferror(written) ? fopen(ov_output_temporary(index->poses), "re") : NULL;

    for (Sample sample; file && fread_unlocked(&sample, sizeof sample, 1, file);) {
        if (!g_hash_table_contains(wanted, sample.link))
            continue;
        if (++n > MAX_POSES)
            return ov_fail(error, "expected at most %d poses between the camera and the world, found more",
                           MAX_POSES);
        g_array_append_val(sample.link->poses, sample.pose);
    }
    for (g_hash_table_iter_init(&next, wanted); g_hash_table_iter_next(&next, &link, NULL);)
        ov_sort_by_time(((OvLink *)link)->poses);
    return (file && !ferror(file)) || ov_fail_errno(error, "keeping its poses in TMPDIR");
}

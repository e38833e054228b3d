/* detect3d --stream: a line of JSON for each cloud. */
#include "base/log.h"
#include "base/parallel.h"
#include "base/tree.h"
#include "formats/ply_stream.h"
#include "geom/gravity.h"
#include "stages/detect3d/detect3d.h"
#include "stages/detect3d/level.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
    OvInference *inference;
    OvPlyStream *input;
    OvVector up; /* zero until it is given or found */
    size_t clouds, bad;
} Stream;

static void put_string(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(json_t) string = json_string(valid);

    json_dumpf(string, stdout, JSON_ENCODE_ANY);
}

static void put_box(const OvFound *found, const OvRigid *cloud_from_level, const OvNames *classes)
{
    const OvBox *box = &found->box;
    const OvRigid level_from_box =
        ov_pose_from_axis_angle((double[]){0, 0, box->yaw}, (double[]){box->x, box->y, box->z});
    const OvRigid pose = ov_rigid_compose(cloud_from_level, &level_from_box);
    float q[4];

    ov_rigid_quaternion(q, &pose);
    fputs("{\"class\": ", stdout);
    if (found->label < 0)
        fputs("null", stdout);
    else
        put_string(classes->name[found->label]);
    printf(", \"score\": %.6f, \"center\": [%.4f, %.4f, %.4f], \"size\": [%.4f, %.4f, %.4f], "
           "\"rotation\": [%.6f, %.6f, %.6f, %.6f]}",
           found->score, pose.m[0][3], pose.m[1][3], pose.m[2][3], box->l, box->w, box->h, q[0], q[1], q[2],
           q[3]);
}

/* The cloud's own, or else the stream's. */
static gboolean choose_up(OvVector *up, Stream *stream, const OvCloud *cloud, GError **error)
{
    g_autofree char *own = ov_ply_stream_comment(stream->input, "up");

    if (own)
        return ov_up_parse(up, own, error) || ov_fail_in(error, "comment up");
    if (ov_length(stream->up) == 0) {
        if (!ov_cloud_find_up(up, cloud, error))
            return FALSE;
        stream->up = *up = ov_add_scaled((OvVector){0}, *up, 1); /* without negative zeros */
        ov_note("cloud %zu shows up, which is kept from here on: --up %.4f,%.4f,%.4f", stream->clouds, up->x,
                up->y, up->z);
    }
    *up = stream->up;
    return TRUE;
}

/* Prints nothing unless it succeeds. */
static gboolean put_boxes(Stream *stream, OvCloud *cloud, GError **error)
{
    const OvNetSettings *settings = ov_inference_settings(stream->inference);
    OvVector up;

    if (!ov_cloud_clean(cloud, error) || !choose_up(&up, stream, cloud, error))
        return FALSE;

    const OvRigid level = ov_cloud_level(cloud, up, settings->voxel), back = ov_rigid_inverse(&level);
    g_autoptr(OvPoints) points = ov_cloud_moved(cloud, &level, settings->colour);
    g_autoptr(OvTiling) tiling = ov_tiling_of_points(points, settings, error);
    g_autoptr(GArray) found = tiling ? ov_inference_find(stream->inference, tiling, 0, error) : NULL;

    if (!found)
        return FALSE;
    printf("\"points\": %zu, \"up\": [%.6g, %.6g, %.6g], \"boxes\": [", cloud->n, up.x, up.y, up.z);
    for (guint i = 0; i < found->len; i++) {
        fputs(i ? ", " : "", stdout);
        put_box(&g_array_index(found, OvFound, i), &back, ov_inference_classes(stream->inference));
    }
    putchar(']');
    return TRUE;
}

static void answer(Stream *stream)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(OvCloud) cloud = ov_ply_stream_next(stream->input, &error);
    g_autofree char *id = ov_ply_stream_comment(stream->input, "id");

    printf("{\"cloud\": %zu, ", stream->clouds);
    if (id) {
        fputs("\"id\": ", stdout);
        put_string(id);
        fputs(", ", stdout);
    }
    if (!cloud || !put_boxes(stream, cloud, &error)) {
        fputs("\"error\": ", stdout);
        put_string(error->message);
        stream->bad++;
    }
    puts("}");
    stream->clouds++;
}

static gboolean answer_all(Stream *stream, GError **error)
{
    while (ov_ply_stream_wait(stream->input)) {
        answer(stream);
        if (fflush(stdout) != 0)
            return ov_fail_errno(error, "stdout");
    }
    if ((errno = ov_ply_stream_errno(stream->input)))
        return ov_fail_errno(error, "stdin");
    if (stream->bad > 0 && stream->bad == stream->clouds)
        return ov_fail(error, "stdin: no cloud could be used; the lines on stdout say why");
    if (stream->bad > 0)
        ov_note("%zu of %zu clouds could not be used", stream->bad, stream->clouds);
    return TRUE;
}

gboolean ov_detect3d_stream(const char *model_path, const OvDetect3dOptions *options, GError **error)
{
    OvDetectOptions detect = options->detect;
    g_autoptr(OvClasses) classes = NULL;
    OvVector up = {0};

    if (options->up && !ov_up_parse(&up, options->up, error)) {
        (*error)->code = OV_ERROR_USAGE;
        return ov_fail_in(error, "--up");
    }
    if (!ov_threads_start(error) ||
        (options->classes && !(classes = ov_classes_read(options->classes, error))))
        return FALSE;
    detect.classes = classes;
    detect.classes_path = options->classes;

    g_autoptr(OvInference) inference = ov_inference_new(model_path, &detect, error);
    g_autoptr(OvPlyStream) input = ov_ply_stream_new(STDIN_FILENO);

    if (!inference || !answer_all(&(Stream){.inference = inference, .input = input, .up = up}, error))
        return FALSE;
    ov_inference_note_dropped(inference);
    return TRUE;
}

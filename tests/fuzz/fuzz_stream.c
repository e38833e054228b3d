/* The PLY files that detect3d --stream reads. The input comes through a pipe in pieces, and a good cloud
 * follows it, which must be read whatever came before. */
#include "formats/ply_stream.h"
#include "stages/detect3d/level.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum { PIECES = 8 }; /* a pipe holds 16 packets */

static const char LAST[] = "ply\nformat ascii 1.0\ncomment id last\nelement vertex 1\nproperty float x\n"
                           "property float y\nproperty float z\nend_header\n1 2 3\n";

/* In packet mode, each read returns one write. */
static int pipe_of(const uint8_t *data, size_t size)
{
    const size_t piece = size / PIECES + 1;
    int ends[2];

    g_assert(pipe2(ends, O_DIRECT) == 0);
    for (size_t at = 0; at < size; at += piece)
        g_assert(write(ends[1], data + at, MIN(piece, size - at)) > 0);
    g_assert(write(ends[1], LAST, sizeof LAST - 1) > 0);
    close(ends[1]);
    return ends[0];
}

static void stand_upright(OvCloud *cloud, const char *own_up)
{
    OvVector up;

    if (!ov_cloud_clean(cloud, NULL) ||
        !(own_up ? ov_up_parse(&up, own_up, NULL) : ov_cloud_find_up(&up, cloud, NULL)))
        return;

    const OvRigid level = ov_cloud_level(cloud, up, 0.02);
    g_autoptr(OvPoints) points = ov_cloud_moved(cloud, &level, TRUE);

    g_assert(ov_rigid_is_valid(&level) && points->n <= cloud->n);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int descriptor = pipe_of(data, MIN(size, PIECES * (PIPE_BUF - 1)));
    g_autoptr(OvPlyStream) stream = ov_ply_stream_new(descriptor);
    gboolean read_last = FALSE;

    while (ov_ply_stream_wait(stream)) {
        g_autoptr(OvCloud) cloud = ov_ply_stream_next(stream, NULL);
        g_autofree char *id = ov_ply_stream_comment(stream, "id"), *up = ov_ply_stream_comment(stream, "up");

        read_last = cloud && g_strcmp0(id, "last") == 0 && cloud->n == 1 && cloud->xyz[0][2] == 3;
        if (cloud && !read_last)
            stand_upright(cloud, up);
    }
    g_assert(read_last);
    close(descriptor);
    return 0;
}

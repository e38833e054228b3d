/* ScanNet's .sens: a header, then each frame's pose, colour and depth, with no index. */
#include "base/input.h"
#include "formats/calibration.h"
#include "formats/scannet/parts.h"

#include <sys/stat.h>
#include <unistd.h>

enum { VERSION = 4, MAX_FRAMES = 1000000 };
enum { COLOR_RAW, COLOR_PNG, COLOR_JPEG };
enum { DEPTH_RAW, DEPTH_ZLIB, DEPTH_OCCIPITAL };

typedef struct __attribute__((packed)) {
    uint32_t version;
    uint64_t name_length;
} Opening;

/* After the sensor's name. The extrinsics are not used: the depth is already registered to the colour. */
typedef struct __attribute__((packed)) {
    float color_intrinsics[16], color_extrinsics[16], depth_intrinsics[16], depth_extrinsics[16];
    int32_t color_codec, depth_codec;
    uint32_t color_width, color_height, depth_width, depth_height;
    float units_per_m;
    uint64_t n_frames;
} Header;

typedef struct {
    float world_from_cam[16];
    uint64_t color_time, depth_time, color_size, depth_size;
} FrameHeader;

typedef struct {
    int file;
    uint64_t at, size;
} Cursor;

static gboolean skip(Cursor *cursor, uint64_t size)
{
    gboolean fits = size <= cursor->size - cursor->at;

    cursor->at += fits ? size : 0;
    return fits;
}

static gboolean take(void *out, size_t size, Cursor *cursor)
{
    return pread(cursor->file, out, size, (off_t)cursor->at) == (ssize_t)size && skip(cursor, size);
}

static gboolean set_camera(OvCamera *camera, const double intrinsics[16], uint32_t width, uint32_t height,
                           GError **error)
{
    if (!ov_image_check_size(width, height, error) ||
        !ov_intrinsics_from_numbers(camera, intrinsics, 16, error))
        return FALSE;
    camera->width = (int)width;
    camera->height = (int)height;
    return TRUE;
}

/* Fills in what all frames share. */
static gboolean read_header(OvShot *shared, size_t *n_frames, Cursor *cursor, GError **error)
{
    Opening opening;
    Header header;
    double color[16], depth[16];

    if (!take(&opening, sizeof opening, cursor) || opening.version != VERSION)
        return ov_fail(error, "expected a .sens file of version %d, found %s", VERSION,
                       cursor->size ? "other data" : "no data");
    if (!skip(cursor, opening.name_length) || !take(&header, sizeof header, cursor))
        return ov_fail(error, "the header is cut short at byte %" G_GUINT64_FORMAT, cursor->size);
    if (header.depth_codec == DEPTH_OCCIPITAL)
        return ov_fail(error, "depth in Occipital's codec cannot be read; ScanNet's Calibrate converts it");
    if (header.color_codec < COLOR_RAW || header.color_codec > COLOR_JPEG || header.depth_codec < DEPTH_RAW ||
        header.depth_codec > DEPTH_ZLIB)
        return ov_fail(error, "unknown codecs: colour %d, depth %d", header.color_codec, header.depth_codec);
    if (!(header.units_per_m >= 1 && header.units_per_m <= 1e6F))
        return ov_fail(error, "expected depth units per metre, found %g", header.units_per_m);
    if (header.n_frames > MAX_FRAMES)
        return ov_fail(error, "expected at most %d frames, found %" G_GUINT64_FORMAT, MAX_FRAMES,
                       header.n_frames);
    for (int i = 0; i < 16; i++) {
        color[i] = header.color_intrinsics[i];
        depth[i] = header.depth_intrinsics[i];
    }
    *n_frames = header.n_frames;
    shared->color_at.raw = header.color_codec == COLOR_RAW;
    shared->depth_at.raw = header.depth_codec == DEPTH_RAW;
    shared->frame.units_per_m = header.units_per_m;
    return set_camera(&shared->frame.color, color, header.color_width, header.color_height, error) &&
           set_camera(&shared->frame.depth, depth, header.depth_width, header.depth_height, error);
}

gboolean ov_sens_read(OvScan *scan, const char *path, const char *prefix, GError **error)
{
    g_autoptr(FILE) file = ov_input_open(path, error);
    struct stat status;
    size_t n_frames = 0;

    if (!file)
        return FALSE;
    if (fstat(fileno(file), &status) != 0)
        return ov_fail_errno(error, path);

    Cursor cursor = {fileno(file), 0, (uint64_t)status.st_size};
    OvStored inside = {.file = ov_scan_text(scan, "%s", path), .inside = TRUE};
    OvShot shot = {.frame = {.color_from_depth = OV_RIGID_IDENTITY, .depth_codec = OV_DEPTH_ZLIB},
                   .color_at = inside,
                   .depth_at = inside};

    if (!read_header(&shot, &n_frames, &cursor, error))
        return ov_fail_in(error, "%s", path);
    for (size_t i = 0; i < n_frames; i++) {
        FrameHeader header;

        if (!take(&header, sizeof header, &cursor) || !skip(&cursor, header.color_size) ||
            !skip(&cursor, header.depth_size))
            return ov_fail(error, "%s: frame %zu of %zu is cut short at byte %" G_GUINT64_FORMAT, path, i,
                           n_frames, cursor.size);
        shot.color_at.size = header.color_size;
        shot.depth_at.size = header.depth_size;
        shot.depth_at.offset = cursor.at - header.depth_size;
        shot.color_at.offset = shot.depth_at.offset - header.color_size;
        shot.frame.name = ov_scan_text(scan, "%zu", i);
        shot.frame.path = ov_scan_text(scan, "%s/color/%zu.jpg", prefix, i);
        for (int k = 0; k < 12; k++)
            shot.frame.world_from_cam.m[k / 4][k % 4] = header.world_from_cam[k];
        *ov_scan_add_shot(scan) = shot;
    }
    return TRUE;
}

#include "stages/synth/scan.h"

#include "geom/outline.h"
#include "stages/synth/simulate.h"

#include <math.h>

#define FOCAL_PER_WIDTH 0.82F /* a Kinect's */
#define SEEN_SHARE 0.001F     /* an object is ground truth if it fills this share of some frame */
#define JPEG_QUALITY 88

enum { SENS_VERSION = 4, SENS_JPEG = 2, SENS_ZLIB = 1 };

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN); /* as .sens files are */
#define PUT(file, type, ...) fwrite((const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}), 1, file)

OvCamera ov_synth_camera(const OvSynthOptions *options)
{
    const int width = options->width, height = width * 3 / 4;
    const float focal = FOCAL_PER_WIDTH * (float)width;

    return (OvCamera){width, height, focal, focal, (float)(width - 1) / 2, (float)(height - 1) / 2};
}

static void put_rigid(FILE *sens, const OvRigid *rigid)
{
    double rows[16];

    ov_rigid_to_rows(rows, rigid);
    for (int i = 0; i < 16; i++)
        PUT(sens, float, (float)rows[i]);
}

static void put_header(FILE *sens, const OvCamera *camera, int frames)
{
    const char sensor[] = "generated";

    PUT(sens, uint32_t, SENS_VERSION);
    PUT(sens, uint64_t, strlen(sensor));
    fputs(sensor, sens);
    for (int stream = 0; stream < 2; stream++) { /* colour, then depth: intrinsics and extrinsics */
        PUT(sens, float, camera->fx, 0, camera->cx, 0, 0, camera->fy, camera->cy, 0, 0, 0, 1, 0, 0, 0, 0, 1);
        put_rigid(sens, &OV_RIGID_IDENTITY);
    }
    PUT(sens, int32_t, SENS_JPEG, SENS_ZLIB, camera->width, camera->height, camera->width, camera->height);
    PUT(sens, float, 1000); /* units a metre */
    PUT(sens, uint64_t, (uint64_t)frames);
}

static void put_frame(FILE *sens, const OvRigid *world_from_cam, const OvRendering *rendering)
{
    const OvImage *image = rendering->colour;
    g_autoptr(GBytes) colour = ov_image_encode_jpeg(image, JPEG_QUALITY);
    g_autoptr(GBytes) depth = ov_depth_encode(rendering->depth, image->width, image->height, OV_DEPTH_ZLIB);

    put_rigid(sens, world_from_cam);
    PUT(sens, uint64_t, 0, 0, g_bytes_get_size(colour), g_bytes_get_size(depth)); /* no timestamps */
    fwrite(g_bytes_get_data(colour, NULL), 1, g_bytes_get_size(colour), sens);
    fwrite(g_bytes_get_data(depth, NULL), 1, g_bytes_get_size(depth), sens);
}

/* The camera circles the room's centre and looks across the room, pitched slightly down. */
static OvRigid draw_pose(const OvRoom *room, double around, OvRandom *random)
{
    const double reach = ov_random_between(random, 0.18F, 0.32F),
                 height = ov_random_between(random, 1.35F, 1.65F);
    const double heading = around + G_PI + ov_random_between(random, -0.25F, 0.25F);
    const double pitch = ov_random_between(random, -0.45F, -0.18F);
    const float eye[3] = {(float)(reach * room->size[0] * cos(around)),
                          (float)(reach * room->size[1] * sin(around)), (float)height};

    return ov_rigid_looking(eye, heading, pitch);
}

static OvBoxes *truth_of(const OvRoom *room, const char *name, const gboolean *seen,
                         const OvRigid *world_from_room)
{
    const double turn = atan2(world_from_room->m[1][0], world_from_room->m[0][0]);
    OvBoxes *truth = ov_boxes_new(NULL, NULL);

    ov_boxes_add_scene(truth, name);
    for (int i = 0; i < room->object_count; i++) {
        const OvBox *box = &room->objects[i].box;
        float at[3] = {box->x, box->y, box->z};

        ov_rigid_apply(at, world_from_room, at);
        if (seen[i])
            ov_boxes_add(truth,
                         (OvBox){at[0], at[1], at[2], box->l, box->w, box->h,
                                 (float)remainder(box->yaw + turn, 2 * G_PI)},
                         ov_names_add(truth->classes, ov_kinds[room->objects[i].kind].name), 1);
    }
    return truth;
}

OvSynthScan *ov_synth_scan(FILE *sens, const char *name, size_t index, const OvSynthOptions *options)
{
    OvRandom random = ov_random((uint64_t)options->seed, "room", index);
    g_autoptr(OvRoom) room = ov_room_draw((unsigned)index, &random);
    const OvCamera camera = ov_synth_camera(options);
    const double start = 2 * G_PI * ov_random_unit(&random), turn = 2 * G_PI * ov_random_unit(&random);
    const OvRigid world_from_room = {
        {{cos(turn), -sin(turn), 0, 0}, {sin(turn), cos(turn), 0, 0}, {0, 0, 1, 0}}};
    gboolean seen[OV_ROOM_MAX_OBJECTS] = {0};
    OvSynthScan *scan = g_new(OvSynthScan, 1);

    scan->results = g_string_new(NULL);
    put_header(sens, &camera, options->frames);
    for (int frame = 0; frame < options->frames; frame++) {
        /* Each purpose has its own random stream, so that the width does not change the poses. */
        OvRandom noise = ov_random(ov_random_bits(&random), "depth", 0);
        OvRandom mistakes = ov_random(ov_random_bits(&random), "detector", 0);
        const OvRigid room_from_cam = draw_pose(room, start + 2 * G_PI * frame / options->frames, &random);
        const OvRigid world_from_cam = ov_rigid_compose(&world_from_room, &room_from_cam);
        g_autoptr(OvRendering) rendering = ov_render(room, &camera, &room_from_cam, &noise);
        OvSighting sightings[OV_ROOM_MAX_OBJECTS];

        put_frame(sens, &world_from_cam, rendering);
        ov_find_sightings(sightings, rendering);
        for (int i = 0; i < room->object_count; i++)
            seen[i] |= (float)sightings[i].pixels >= SEEN_SHARE * (float)(camera.width * camera.height);
        ov_simulate_detections(scan->results, room, rendering, sightings,
                               (int64_t)index * options->frames + frame + 1, !options->no_masks, &mistakes);
    }
    PUT(sens, uint64_t, 0); /* no inertial readings */
    scan->truth = truth_of(room, name, seen, &world_from_room);
    return scan;
}

void ov_synth_scan_free(OvSynthScan *scan)
{
    ov_boxes_free(scan->truth);
    g_string_free(scan->results, TRUE);
    g_free(scan);
}

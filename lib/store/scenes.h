/* Scenes: frames, compressed as they came, and points. Read a scene at a time, from any thread. */
#pragma once

#include "base/image.h"
#include "geom/distortion.h"
#include "store/protocol.h"

typedef struct {
    const char *name; /* unique in its scene: "120" */
    const char
        *path; /* the colour image as a detector's index names it: "scans/scene0000_00/color/120.jpg" */
    OvRigid world_from_cam;   /* of the depth camera */
    OvRigid color_from_depth; /* the identity where depth is registered to colour */
    OvCamera color, depth;
    OvDepthCodec depth_codec;
    float units_per_m;
    float max_depth_m; /* a depth of this or more is invalid; 0 for no limit */
    /* Where `path` names an image that has it; the stored one never does. */
    OvDistortion recorded_lens;
} OvFrame;

#define OV_NO_COLOR 128 /* the grey of points that no image shows */

typedef struct {
    size_t n;
    float (*xyz)[3];   /* in the world */
    uint8_t (*rgb)[3]; /* NULL without colour */
} OvPoints;

OvPoints *ov_points_new(size_t n, gboolean with_color);
void ov_points_free(OvPoints *points);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvPoints, ov_points_free)
/* Keeps no more than n, evenly spread. */
void ov_points_thin(OvPoints *points, size_t n);

static inline OvRigid ov_frame_color_from_world(const OvFrame *frame)
{
    const OvRigid cam_from_world = ov_rigid_inverse(&frame->world_from_cam);

    return ov_rigid_compose(&frame->color_from_depth, &cam_from_world);
}

/* Decoded depth in metres, (depth.height, depth.width), 0 where there is no reading. */
OV_CHECKED float *ov_frame_depth(const OvFrame *frame, GBytes *depth_bytes, GError **error);
/* The same from the sensor's units. */
float *ov_frame_metres(const OvFrame *frame, const uint16_t *units);
/* The points of every stride-th pixel of every stride-th row. `image` may be NULL. */
OvPoints *ov_frame_points(const OvFrame *frame, const float *depth_m, const OvImage *image, int stride);

/* Reading */

typedef struct OvScenes OvScenes;

typedef struct {
    const char *name;
    OvRigid world_from_source; /* from the user's own coordinates */
    OvFrame *frames;
    size_t n_frames;
    size_t n_stored_points; /* 0 where the points come from the frames' depth */
    struct OvSceneSource *source;
    _Atomic(uint16_t *) *kept_depth; /* (n_frames) in the sensor's units, or NULL */
} OvScene;

/* A scenes file, or an index over several. */
OV_CHECKED OvScenes *ov_scenes_open(const char *path, GError **error);
void ov_scenes_free(OvScenes *scenes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvScenes, ov_scenes_free)

const char *ov_scenes_path(const OvScenes *scenes);
const OvNames *ov_scenes_names(const OvScenes *scenes);
const OvProtocol *ov_scenes_protocol(const OvScenes *scenes);

/* The scene's description; the calls below fetch its bulk. Free it before `scenes`. */
OV_CHECKED OvScene *ov_scenes_get(OvScenes *scenes, size_t index, GError **error);
void ov_scene_free(OvScene *scene);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvScene, ov_scene_free)

/* The position of the frame with this name, or -1. */
int ov_scene_find_frame(const OvScene *scene, const char *name);
/* As ov_fail_in, with the file, the scene and the frame as the place. */
gboolean ov_scene_fail_in(GError **error, const OvScene *scene, size_t frame);
gboolean ov_scene_has_color(const OvScene *scene, size_t frame);
/* JPEG or PNG; empty for a frame without colour. */
OV_CHECKED GBytes *ov_scene_color_bytes(const OvScene *scene, size_t frame, GError **error);
OV_CHECKED GBytes *ov_scene_depth_bytes(const OvScene *scene, size_t frame, GError **error);
OV_CHECKED OvImage *ov_scene_image(const OvScene *scene, size_t frame, GError **error);
/* As ov_frame_depth. */
OV_CHECKED float *ov_scene_depth(const OvScene *scene, size_t frame, GError **error);
/* For several passes over the frames: from now on each one's depth is decoded only once, as far as a fixed
 * amount of memory for all scenes allows. Call it once, before other threads have the scene. */
void ov_scene_keep_depth(OvScene *scene);
/* Undoes that, as ov_scene_free does. */
void ov_scene_drop_depth(OvScene *scene);
OV_CHECKED OvPoints *ov_scene_stored_points(const OvScene *scene, gboolean with_color, GError **error);
/* The stored points, or else the frames'. With max_points > 0, evenly subsampled to no more than that. */
OV_CHECKED OvPoints *ov_scene_points(const OvScene *scene, size_t max_points, gboolean with_color,
                                     GError **error);

/* Writing, from one thread at a time */

typedef struct OvScenesWriter OvScenesWriter;

OV_CHECKED OvScenesWriter *ov_scenes_create(const char *path, const OvProtocol *protocol, GError **error);
void ov_scenes_writer_free(OvScenesWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OvScenesWriter, ov_scenes_writer_free)

/* Frames go to the scene that the next ov_scenes_add_scene closes. `color` may be NULL. */
void ov_scenes_add_frame(OvScenesWriter *writer, const OvFrame *frame, GBytes *color, GBytes *depth);
/* `points` is NULL for a scene whose points are its frames' depth. Reports any failed write so far. */
OV_CHECKED gboolean ov_scenes_add_scene(OvScenesWriter *writer, const char *name,
                                        const OvRigid *world_from_source, const OvPoints *points,
                                        GError **error);
OV_CHECKED gboolean ov_scenes_commit(OvScenesWriter *writer, GError **error);

/* Writes a small scenes file that refers to the NULL-terminated `shards` by relative path. */
OV_CHECKED gboolean ov_scenes_write_index(const char *path, char *const *shards, GError **error);

/* Every frame of one scene with its boxes, as numbered JPEG files of one size. */
#include "base/folder.h"
#include "base/parallel.h"
#include "stages/view/show.h"

/* Names are drawn at one size, which suits images of about this one. */
enum { LEAST_SIDE = 640, MOST_SIDE = 1280, JPEG_QUALITY = 90 };

typedef struct {
    const OvShow *show;
    const OvScene *scene;
    const GArray *frames;
    const OvSceneDetections *detections;
    const OvFolder *folder;
    int width, height;
} Video;

static void *write_frame(size_t item, void *context, GError **error)
{
    const Video *video = context;
    g_autoptr(OvImage) image =
        ov_frame_picture(video->show, video->scene, g_array_index(video->frames, size_t, item),
                         video->detections, video->width, video->height, error);
    g_autoptr(GBytes) jpeg = image ? ov_image_encode_jpeg(image, JPEG_QUALITY) : NULL;
    g_autofree char *name = g_strdup_printf("%06zu.jpg", item);

    return jpeg && ov_folder_write(video->folder, name, jpeg, error) ? context : NULL;
}

/* Video codecs need even sides. */
static int even(double pixels)
{
    return 2 * (int)MAX(lrint(pixels / 2), 1);
}

gboolean ov_write_frames(const OvShow *show, const char *path, GError **error)
{
    g_autoptr(OvScene) scene = ov_scenes_get(show->scenes, g_array_index(show->chosen, size_t, 0), error);
    g_autoptr(GArray) frames = scene ? ov_show_frames(show, scene, scene->n_frames, FALSE, error) : NULL;
    g_autoptr(OvSceneDetections) detections = NULL;

    if (!frames ||
        (show->detections && !(detections = ov_detections_get(show->detections, scene->name, error))))
        return FALSE;
    if (frames->len == 0)
        return ov_fail(error, "%s: scene %s has no colour frames to draw on", ov_scenes_path(show->scenes),
                       scene->name);
    const OvCamera *camera = &scene->frames[g_array_index(frames, size_t, 0)].color;
    const int side = MAX(camera->width, camera->height);
    const double scale = (double)CLAMP(side, LEAST_SIDE, MOST_SIDE) / side;
    g_autoptr(OvFolder) folder = ov_folder_open(path, error);
    Video video = {
        show, scene, frames, detections, folder, even(scale * camera->width), even(scale * camera->height)};

    return folder &&
           ov_parallel(&(OvJob){"frames", write_frame, NULL, NULL, &video}, 0, frames->len, error) &&
           ov_folder_commit(folder, error);
}

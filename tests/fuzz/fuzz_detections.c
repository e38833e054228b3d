/* 2D detectors' results, with their RLE and polygons. The first byte chooses the reader, and the rest is the
 * file. */
#include "base/log.h"
#include "fuzz.h"
#include "stages/import2d/collector.h"

#include <string.h>

enum { COCO_RESULTS, COCO_WHOLE, GROUNDED_SAM, YOLO, N_READERS };
enum { PIECE_BYTES = 256 << 10 };

#define IMAGE "scans/scene0000_00/color/0.jpg"

static gboolean collect(OvCollector *collector, int reader, const char *path)
{
    static const char INDEX[] = "{\"images\": [{\"id\": 1, \"file_name\": \"" IMAGE "\", \"width\": 8, "
                                "\"height\": 6}], \"categories\": [{\"id\": 1, \"name\": \"chair\"}]}";
    static const char NAMES[] = "chair\ntable\n";
    const char *text = reader == YOLO ? NAMES : INDEX;
    int file;
    g_autofree char *other = hold(&file, text, strlen(text));
    g_autoptr(GArray) labels = reader == YOLO ? ov_collect_yolo_names(collector, other, NULL) : NULL;
    OvYolo yolo = {labels};
    const gboolean read =
        reader == YOLO
            ? ov_yolo_count_lines(&yolo, path, NULL) && ov_collect_yolo(collector, &yolo, path, IMAGE, NULL)
        : reader == GROUNDED_SAM
            ? ov_collect_grounded_sam(collector, path, IMAGE, NULL)
            : ov_collect_coco(collector, path, reader == COCO_WHOLE ? path : other, OV_CATEGORY_ID, NULL);

    close(file);
    return read;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    int file;
    g_autoptr(GString) text = g_string_new(NULL);

    if (data[0] >= 'p') /* so that it straddles the place where long lists are cut */
        g_string_printf(text, "%*s", PIECE_BYTES - 32, "");
    g_string_append_len(text, (const char *)data + 1, (gssize)size - 1);

    g_autofree char *path = hold(&file, text->str, text->len);
    g_autoptr(OvCollector) collector =
        ov_collector_new("/dev/null", stored_scenes(), NULL, 0, (OvBboxReading){0}, NULL);

    ov_log_set_quiet(TRUE);
    if (collect(collector, data[0] % N_READERS, path) && ov_collector_check_boxes(collector, NULL))
        (void)ov_collector_commit(collector, path, NULL);
    close(file);
    return 0;
}

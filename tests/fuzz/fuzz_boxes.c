/* Box and correction CSV, our own and CuTR's JSON, and config files. The first byte chooses the reader, and
 * the rest is the file. */
#include "base/config.h"
#include "base/log.h"
#include "base/tool.h"
#include "formats/cutr.h"
#include "fuzz.h"
#include "store/boxes_json.h"
#include "store/edits.h"

#include <math.h>

enum { CSV, CUTR, CONFIG, JSON, N_READERS };

static void check_boxes(const OvBoxes *boxes)
{
    for (size_t i = 0; boxes && i < boxes->n; i++) {
        const float *values = (const float *)&boxes->box[i];

        for (size_t k = 0; k < sizeof(OvBox) / sizeof(float); k++)
            g_assert(isfinite(values[k]));
        g_assert(isfinite(boxes->score[i]) && boxes->label[i] < (int32_t)boxes->classes->n);
    }
}

static void read_csv(const char *path)
{
    g_autoptr(OvBoxes) boxes = ov_boxes_read_csv(path, NULL);
    g_autoptr(OvEdits) edits = ov_edits_read(path, NULL);

    check_boxes(boxes);
}

static void read_config(char *path)
{
    static const GOptionEntry entries[] = {
        {"epochs", .arg = G_OPTION_ARG_INT},         {"voxel", .arg = G_OPTION_ARG_DOUBLE},
        {"colour", .arg = G_OPTION_ARG_NONE},        {"log", .arg = G_OPTION_ARG_FILENAME},
        {"class", .arg = G_OPTION_ARG_STRING_ARRAY}, G_OPTION_ENTRY_NULL};
    const GPtrArray paths = {(gpointer *)&path, 1};
    g_autoptr(json_t) settings =
        ov_config_read(&paths, "train3d", (const GOptionEntry *[]){entries, NULL}, NULL);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);

    if (settings) {
        ov_config_add_arguments(arguments, settings);
        g_free(ov_config_format("train3d", settings));
        g_free(ov_config_resources(&paths, "train3d", NULL));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    int file;
    g_autofree char *path = hold(&file, data + 1, size - 1);
    g_autoptr(OvBoxes) boxes = NULL;

    ov_log_set_quiet(TRUE);
    if (data[0] % N_READERS == CSV)
        read_csv(path);
    else if (data[0] % N_READERS == CUTR)
        check_boxes(boxes = ov_cutr_read(path, stored_scenes(), NULL));
    else if (data[0] % N_READERS == JSON)
        check_boxes(boxes = ov_boxes_read_json(path, NULL));
    else
        read_config(path);
    close(file);
    return 0;
}

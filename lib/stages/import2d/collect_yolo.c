#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "formats/masks.h"
#include "stages/import2d/collector.h"

#include <math.h>
#include <string.h>

#define MAX_FRACTION 1.5 /* coordinates are fractions of the image; beyond this they must be pixels */

static gboolean read_yaml_names(GPtrArray *names, const char *path, GError **error)
{
    g_autoptr(json_t) tree = ov_yaml_read(path, error);
    const json_t *list = json_object_get(tree, "names");

    for (size_t i = 0; i < json_array_size(list) + json_object_size(list); i++) {
        g_autofree char *key = g_strdup_printf("%zu", i);
        const char *name =
            json_string_value(json_is_array(list) ? json_array_get(list, i) : json_object_get(list, key));

        if (!name)
            return ov_fail(error, "%s: names: expected a name for class %zu", path, i);
        g_ptr_array_add(names, g_strdup(name));
    }
    return tree != NULL;
}

static gboolean read_text_names(GPtrArray *names, const char *path, GError **error)
{
    g_auto(GStrv) lines = ov_text_lines(path, error);

    for (GStrv line = lines; line && *line; line++)
        if (**line)
            g_ptr_array_add(names, g_strdup(*line));
    return lines != NULL;
}

GArray *ov_collect_yolo_names(OvCollector *collector, const char *path, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    gboolean yaml = ov_path_has_ending(path, ".yaml") || ov_path_has_ending(path, ".yml");

    if (!(yaml ? read_yaml_names : read_text_names)(names, path, error))
        return NULL;
    if (!names->len) {
        ov_fail(error, "%s: expected the detector's class names, found none", path);
        return NULL;
    }

    GArray *labels = g_array_new(FALSE, FALSE, sizeof(int));

    for (guint i = 0; i < names->len; i++)
        g_array_append_vals(labels, &(int){ov_collector_label(collector, names->pdata[i])}, 1);
    return labels;
}

/* A line is the class, then a box (cx cy w h) or a polygon, then perhaps a score, then perhaps a track. */
static gboolean add_line(OvCollector *collector, const OvSeenImage *image, const char *line,
                         const GArray *labels, GError **error)
{
    g_autoptr(GArray) numbers = ov_text_numbers(line, error);
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(uint32_t));

    if (!numbers)
        return FALSE;
    if (numbers->len < 5)
        return ov_fail(error, "expected a class and at least 4 coordinates, found %u numbers", numbers->len);

    double class = g_array_index(numbers, double, 0), *v = &g_array_index(numbers, double, 1);
    guint n = numbers->len - 1;

    /* Tracks count from 1, and six numbers are a triangle only if the last is a fraction. */
    if (n > 4 && v[n - 1] == floor(v[n - 1]) && (v[n - 1] > 1 || (n == 6 && v[n - 1] == 1)))
        n--;

    double score = n % 2 ? v[--n] : 1;

    if (!(class >= 0 && class < labels->len && class == floor(class)))
        return ov_fail(error, "expected one of the %u classes that --names lists, found %g", labels->len,
                       class);
    for (guint i = 0; i < n; i++) {
        if (!(fabs(v[i]) <= MAX_FRACTION))
            return ov_fail(error, "expected coordinates as fractions of the image, found %g", v[i]);
        v[i] *= i % 2 ? image->height : image->width;
    }

    OvDetection detection = {.label = g_array_index(labels, int, (int)class), .score = (float)score};
    const double box[] = {v[0] - v[2] / 2, v[1] - v[3] / 2, v[0] + v[2] / 2, v[1] + v[3] / 2};

    if (!ov_collector_wants(collector, image, detection.label, score))
        return TRUE;
    return (n == 4 ||
            ov_mask_from_polygons(&detection.mask, runs, image->width, image->height, v, &n, 1, error)) &&
           ov_collector_add(collector, image, n == 4 ? box : NULL, detection, error);
}

gboolean ov_collect_yolo(OvCollector *collector, const char *path, const char *image_name,
                         const GArray *labels, GError **error)
{
    g_auto(GStrv) lines = ov_text_lines(path, error);
    g_autoptr(GHashTable) met =
        g_hash_table_new(g_str_hash, g_str_equal); /* a second run appends its lines again */
    OvSeenImage image;

    if (!lines)
        return FALSE;
    if (!ov_collector_see(&image, collector, image_name, 0, 0, error))
        return ov_fail_in(error, "%s", path);
    for (size_t i = 0; lines[i]; i++)
        if (*lines[i] && g_hash_table_add(met, lines[i]) &&
            !add_line(collector, &image, lines[i], labels, error))
            return ov_fail_in(error, "%s: line %zu", path, i + 1);
    return TRUE;
}

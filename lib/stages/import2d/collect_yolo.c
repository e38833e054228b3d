#include "base/text.h"
#include "formats/masks.h"
#include "stages/import2d/collector.h"
#include "store/class_list.h"

#include <math.h>
#include <string.h>

#define MAX_FRACTION 1.5 /* of the image, for a polygon's point; beyond this the scale is wrong */

static gboolean place_names(const char **by_number, const OvClassList *list, GError **error)
{
    const guint n = list->names->len;

    for (guint i = 0; i < n; i++) {
        const gint64 number = list->numbers->len == n ? g_array_index(list->numbers, gint64, i) : i;

        if (number >= n || by_number[number])
            return ov_fail(error,
                           "expected its %u classes to be numbered from 0 to %u, as YOLO's are, found %s as "
                           "%" G_GINT64_FORMAT,
                           n, n - 1, (char *)list->names->pdata[i], number);
        by_number[number] = list->names->pdata[i];
    }
    return n > 0 || ov_fail(error, "expected the detector's class names, found none");
}

/* An ordinary YAML or JSON list. */
static gboolean list_names(const char **by_number, const json_t *tree, GError **error)
{
    for (size_t i = 0; i < json_array_size(tree); i++)
        if (!(by_number[i] = json_string_value(json_array_get(tree, i))))
            return ov_fail(error, "expected a name for class %zu", i);
    return json_array_size(tree) > 0 ||
           ov_fail(error, "expected the detector's class names under 'names', found none");
}

GArray *ov_collect_yolo_names(OvCollector *collector, const char *path, GError **error)
{
    g_autoptr(OvClassList) list = NULL;
    g_autoptr(json_t) tree = NULL;

    if (!ov_class_list_read(&list, &tree, path, error))
        return NULL;

    const size_t n = list ? list->names->len : json_array_size(tree);
    g_autofree const char **names = g_new0(const char *, n + 1);

    if (!(list ? place_names(names, list, error) : list_names(names, tree, error))) {
        ov_fail_in(error, "%s", path);
        return NULL;
    }

    GArray *labels = g_array_new(FALSE, FALSE, sizeof(int));

    for (size_t i = 0; i < n; i++)
        g_array_append_vals(labels, &(int){ov_collector_label(collector, names[i])}, 1);
    return labels;
}

/* A line is the class, then a box or a polygon, then perhaps a score, then perhaps a track. Returns how many
 * coordinates it has. */
static guint count_coordinates(double *score, const GArray *numbers)
{
    const double *v = (const double *)numbers->data;
    guint last = numbers->len ? numbers->len - 1 : 0;

    /* Tracks count from 1, and six numbers are a triangle only if the last is a fraction. After an even
     * number of pixels, a whole number is one more of them. */
    if (last > 4 && v[last] == floor(v[last]) && (v[last] > 1 || (last == 6 && v[last] == 1)) &&
        (last % 2 || v[last - 1] <= 1))
        last--;
    *score = last % 2 ? v[last--] : 1;
    return last;
}

gboolean ov_yolo_count_lines(OvYolo *yolo, const char *path, GError **error)
{
    g_auto(GStrv) lines = ov_text_lines(path, error);
    double score;

    for (GStrv line = lines; line && *line; line++) {
        g_autoptr(GArray) numbers = ov_text_numbers(*line, NULL);
        const guint n = numbers ? count_coordinates(&score, numbers) : 0;

        yolo->n_four += n == 4;
        yolo->n_polygons += n > 4;
    }
    return lines != NULL;
}

static gboolean fill_polygon(OvMask *mask, GArray *runs, double *xy, guint n, OvBboxReading reading,
                             const OvSeenImage *image, GError **error)
{
    const double size[] = {image->width, image->height};

    for (guint i = 0; i < n; i++) {
        const double fraction = xy[i] / (reading.scale[i % 2] > 0 ? reading.scale[i % 2] : size[i % 2]);

        if (!(fabs(fraction) <= MAX_FRACTION))
            return ov_fail(error, "expected a polygon in its image, found a coordinate %g; see --bbox-scale",
                           xy[i]);
        xy[i] = fraction * size[i % 2];
    }
    return ov_mask_from_polygons(mask, runs, size[0], size[1], xy, &n, 1, error);
}

static gboolean add_line(OvCollector *collector, OvYolo *yolo, const OvSeenImage *image, const char *line,
                         GError **error)
{
    const OvBboxReading reading = ov_collector_expect(collector, OV_BBOX_CXCYWH, 1);
    g_autoptr(GArray) numbers = ov_text_numbers(line, error);
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    double score;

    if (!numbers)
        return FALSE;

    const guint n = count_coordinates(&score, numbers);

    if (n < 4 || (n == 4 && !yolo->boxes_given && yolo->n_polygons >= yolo->n_four)) {
        yolo->n_short++;
        return TRUE;
    }

    double class = g_array_index(numbers, double, 0), *v = &g_array_index(numbers, double, 1);
    const double *box = n == 4 ? v : NULL;

    if (!(class >= 0 && class < yolo->labels->len && class == floor(class)))
        return ov_fail(error, "expected one of the %u classes that --names lists, found %g",
                       yolo->labels->len, class);

    OvDetection detection = {.label = g_array_index(yolo->labels, int, (int)class), .score = (float)score};

    return !ov_collector_wants(collector, image, box, detection.label, score) ||
           ((box || fill_polygon(&detection.mask, runs, v, n, reading, image, error)) &&
            ov_collector_add(collector, image, box, detection, error));
}

gboolean ov_collect_yolo(OvCollector *collector, OvYolo *yolo, const char *path, const char *image_name,
                         GError **error)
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
        if (*lines[i] && *lines[i] != '#' && g_hash_table_add(met, lines[i]) &&
            !add_line(collector, yolo, &image, lines[i], error))
            return ov_fail_in(error, "%s: line %zu", path, i + 1);
    return TRUE;
}

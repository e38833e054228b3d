/* ScanNet's annotation: each vertex has a segment, and an object is a set of segments. */
#include "base/input.h"
#include "base/tree.h"
#include "formats/scannet/parts.h"
#include "geom/voxel.h"

#include <math.h>
#include <string.h>

enum { SEGMENTS_MAX_MB = 256 };

/* A flat object still needs a box with some volume. */
static const float LEAST_SIZE_M = 1e-4F;

typedef struct {
    float low[3], high[3];
    const char *label;
    int32_t class;
} Object;

static const char *skip_space(const char *at)
{
    while (g_ascii_isspace(*at))
        at++;
    return at;
}

/* Takes entries of the usual form, up to seven digits and a comma, with no branch on their lengths. */
static size_t take_plain_entries(uint64_t *entries, size_t room, const char **cursor, const char *end)
{
    const uint64_t each_byte = 0x0101010101010101;
    const char *at = *cursor;
    size_t n = 0;

    for (uint64_t word; n < room && end - at >= (ptrdiff_t)sizeof word;) {
        memcpy(&word, at, sizeof word);
        word ^= '0' * each_byte;

        const uint64_t not_digits = ((word + (0x80 - 10) * each_byte) | word) & 0x80 * each_byte;
        const int digits = not_digits ? __builtin_ctzll(not_digits) / 8 : 0;

        if (!digits || at[digits] != ',')
            break;
        word <<= 64 - 8 * digits; /* then pairs of digits join, then pairs of those */
        word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
        word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
        entries[n++] = word * (1 + (10000ULL << 32)) >> 32;
        at += digits + 1;
    }
    *cursor = at;
    return n;
}

/* Reads the one long array of the file in place: as a tree it would take most of a scan's time. */
static gboolean parse_segments(uint64_t *segments, size_t n, const char *text, const char *end,
                               GError **error)
{
    static const char KEY[] = "\"segIndices\"";
    const char *at = strstr(text, KEY);
    size_t found = 0;

    if (!at || *(at = skip_space(at + strlen(KEY))) != ':' || *(at = skip_space(at + 1)) != '[')
        return ov_fail(error, "expected a list named segIndices");
    do {
        uint64_t segment = 0;

        at++;
        if (found < n)
            found += take_plain_entries(segments + found, n - found, &at, end);
        at = skip_space(at);
        if (!g_ascii_isdigit(*at))
            break;
        for (; g_ascii_isdigit(*at); at++)
            segment = segment * 10 + (uint64_t)(*at - '0');
        if (found < n)
            segments[found] = segment;
        found++;
    } while (*(at = skip_space(at)) == ',');
    if (*at != ']')
        return ov_fail(error, "segIndices is cut short or damaged at byte %td", at - text);
    return found == n ||
           ov_fail(error, "expected a segment for each of the mesh's %zu vertices, found %zu", n, found);
}

static uint64_t *read_segments(const char *path, size_t n, GError **error)
{
    g_autoptr(GBytes) bytes = ov_input_bytes(path, SEGMENTS_MAX_MB, error);
    g_autofree uint64_t *segments = g_new(uint64_t, n);

    if (!bytes)
        return NULL;

    const char *text = g_bytes_get_size(bytes) ? g_bytes_get_data(bytes, NULL) : "";

    if (!parse_segments(segments, n, text, text + g_bytes_get_size(bytes), error)) {
        ov_fail_in(error, "%s", path);
        return NULL;
    }
    return g_steal_pointer(&segments);
}

/* Numbers the listed segments, and gives each its object. A later object takes a segment from an earlier one,
 * which removes the duplicates that some scans have. */
static gboolean assign_segments(OvVoxels *listed, GArray *owners, Object *objects, const json_t *groups,
                                GError **error)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i), *segments = json_object_get(group, "segments");

        objects[i] = (Object){{INFINITY, INFINITY, INFINITY},
                              {-INFINITY, -INFINITY, -INFINITY},
                              json_string_value(json_object_get(group, "label")),
                              -1};
        if (!objects[i].label || !json_is_array(segments))
            return ov_fail(error, "object %zu: expected a label and a list of segments", i);
        for (size_t k = 0; k < json_array_size(segments); k++) {
            const json_t *segment = json_array_get(segments, k);

            if (!json_is_integer(segment))
                return ov_fail(error, "object %zu: expected whole numbers as segments", i);

            int32_t number = ov_voxels_add(listed, (OvVoxelKey)json_integer_value(segment));

            g_array_set_size(owners, (guint)listed->count);
            g_array_index(owners, int32_t, number) = (int32_t)i;
        }
    }
    return TRUE;
}

/* Few points move a bound, so the branches cost less than storing every time. */
static inline void extend(Object *object, const float point[3])
{
    for (int k = 0; k < 3; k++) {
        if (G_UNLIKELY(point[k] < object->low[k]))
            object->low[k] = point[k];
        if (G_UNLIKELY(point[k] > object->high[k]))
            object->high[k] = point[k];
    }
}

/* Gives each vertex its object's number, or -1, and each object its extent. */
static void find_owners(int32_t *owner, Object *objects, const OvPoints *mesh, const uint64_t *segments,
                        const OvVoxels *listed, const GArray *owners)
{
    /* A segment is named after one of its vertices, so a table by vertex spares nearly all hashing. */
    g_autofree int32_t *by_vertex = memset(g_new(int32_t, mesh->n), -1, mesh->n * sizeof(int32_t));

    for (size_t s = 0; s < listed->count; s++)
        if (listed->keys[s] < mesh->n)
            by_vertex[listed->keys[s]] = (int32_t)s;
    for (size_t i = 0; i < mesh->n; i++) {
        int32_t number = segments[i] < mesh->n ? by_vertex[segments[i]] : ov_voxels_find(listed, segments[i]);

        owner[i] = number == OV_NO_VOXEL ? -1 : g_array_index(owners, int32_t, number);
        if (owner[i] >= 0)
            extend(&objects[owner[i]], mesh->xyz[i]);
    }
}

static void add_object(OvScan *scan, Object *object)
{
    float centre[3], size[3];

    for (int k = 0; k < 3; k++) {
        centre[k] = (object->low[k] + object->high[k]) / 2;
        size[k] = MAX(object->high[k] - object->low[k], LEAST_SIZE_M);
    }
    ov_scan_add_box(scan, (OvBox){centre[0], centre[1], centre[2], size[0], size[1], size[2], 0},
                    object->label);
    object->class = ov_names_find(scan->truth->classes, object->label);
}

gboolean ov_scannet_read_objects(OvScan *scan, const char *segments_path, const char *objects_path,
                                 GError **error)
{
    const OvPoints *mesh = scan->points;
    g_autofree uint64_t *segments = read_segments(segments_path, mesh->n, error);
    g_autoptr(json_t) tree = segments ? ov_json_read(objects_path, error) : NULL;
    const json_t *groups = json_object_get(tree, "segGroups");
    g_autofree Object *objects = g_new0(Object, json_array_size(groups) + 1);
    g_autoptr(OvVoxels) listed = ov_voxels_new(4096);
    g_autoptr(GArray) owners = g_array_new(FALSE, FALSE, sizeof(int32_t));

    if (!tree)
        return FALSE;
    if (!json_is_array(groups))
        return ov_fail(error, "%s: expected a list named segGroups", objects_path);
    if (!assign_segments(listed, owners, objects, groups, error))
        return ov_fail_in(error, "%s", objects_path);
    ov_scan_annotate(scan);

    int32_t *owner = scan->point_label = g_new(int32_t, mesh->n);

    find_owners(owner, objects, mesh, segments, listed, owners);
    for (size_t i = 0; i < json_array_size(groups); i++) {
        if (objects[i].low[0] <= objects[i].high[0])
            add_object(scan, &objects[i]);
        else
            ov_scan_skip(scan, "objects without a vertex of their own", NULL);
    }
    if (json_array_size(groups) && !scan->truth->n)
        return ov_fail(error, "%s: none of its segments is in %s", objects_path, segments_path);
    for (size_t i = 0; i < mesh->n; i++)
        scan->point_label[i] = owner[i] < 0 ? -1 : objects[owner[i]].class;
    return TRUE;
}

#include "stages/export/instances.h"

#include "geom/box_tree.h"
#include "geom/voxel.h"

#include <math.h>

/* An object's points reach as far as they would be apart if spread over half of its box's surface. */
static const float REACH_MIN_M = 0.04F, REACH_MAX_M = 0.15F;
/* Boxes are fitted to quantiles of an object's points, so some lie just outside. */
static const float MARGIN_M = 0.03F, BARE_MARGIN_M = 0.001F;
static const float BLOCK_M = 0.25F; /* the points of one block share a search for boxes */

typedef struct {
    const OvBox *box;
    const float *xyz; /* its own points; NULL for none */
    float reach;
    OvVoxels *cells; /* as wide as the reach */
    int32_t *last;   /* (cells) the last point in each */
    int32_t *before; /* (points) the one before it in its cell, or -1 */
} Instance;

struct OvInstances {
    Instance *all;
    OvBoxTree *tree;
};

static Instance instance_of(const OvBoxes *objects, size_t row)
{
    const OvBox *box = &objects->box[row];
    size_t count;
    Instance instance = {.box = box, .xyz = ov_boxes_points(&count, objects, row)};

    if (!instance.xyz)
        return instance;

    const float spacing = sqrtf((box->l * box->w + box->l * box->h + box->w * box->h) / (float)count);

    instance.reach = CLAMP(spacing, REACH_MIN_M, REACH_MAX_M);
    instance.cells = ov_voxels_new(count);
    instance.last = g_new(int32_t, count);
    instance.before = g_new(int32_t, count);
    for (size_t i = 0; i < count; i++) {
        const size_t known = instance.cells->count;
        const int32_t cell =
            ov_voxels_add(instance.cells, ov_voxel_key(instance.xyz + 3 * i, 1 / instance.reach));

        instance.before[i] = (size_t)cell < known ? instance.last[cell] : -1;
        instance.last[cell] = (int32_t)i;
    }
    return instance;
}

OvInstances *ov_instances_new(const OvBoxes *objects, size_t first, size_t end)
{
    OvInstances *instances = g_new(OvInstances, 1);

    *instances =
        (OvInstances){g_new(Instance, end - first), ov_box_tree_new(objects->box + first, end - first)};
    for (size_t row = first; row < end; row++)
        instances->all[row - first] = instance_of(objects, row);
    return instances;
}

void ov_instances_free(OvInstances *instances)
{
    for (size_t i = 0; i < instances->tree->n; i++) {
        g_clear_pointer(&instances->all[i].cells, ov_voxels_free);
        g_free(instances->all[i].last);
        g_free(instances->all[i].before);
    }
    ov_box_tree_free(instances->tree);
    g_free(instances->all);
    g_free(instances);
}

/* To the nearest of its own points; infinite beyond its reach. */
static float squared_distance(const Instance *instance, const float point[3])
{
    const OvVoxelKey key = ov_voxel_key(point, 1 / instance->reach);
    float nearest = INFINITY;

    for (int step = 0; step < 27; step++) {
        const int32_t cell =
            ov_voxels_find(instance->cells, ov_voxel_step(key, step / 9 - 1, step / 3 % 3 - 1, step % 3 - 1));

        for (int32_t i = cell == OV_NO_VOXEL ? -1 : instance->last[cell]; i >= 0; i = instance->before[i]) {
            const float *own = instance->xyz + 3 * (size_t)i;
            const float dx = own[0] - point[0], dy = own[1] - point[1], dz = own[2] - point[2];

            nearest = MIN(nearest, dx * dx + dy * dy + dz * dz);
        }
    }
    return nearest <= instance->reach * instance->reach ? nearest : INFINITY;
}

/* Ties go to the smaller box, and then to the earlier row. */
static int32_t choose(const OvInstances *instances, const GArray *near, const float point[3])
{
    int32_t best = OV_NO_INSTANCE;
    float best_distance = INFINITY;

    for (guint k = 0; k < near->len; k++) {
        const int32_t row = g_array_index(near, int32_t, k);
        const Instance *instance = &instances->all[row];

        if (!ov_box_contains(instance->box, point, instance->xyz ? MARGIN_M : BARE_MARGIN_M))
            continue;

        const float distance = instance->xyz ? squared_distance(instance, point) : G_MAXFLOAT;
        const gboolean tied = best != OV_NO_INSTANCE && distance == best_distance;
        const double larger =
            tied ? ov_box_volume(instance->box) - ov_box_volume(instances->all[best].box) : 0;

        if (distance < best_distance || (tied && (larger < 0 || (larger == 0 && row < best)))) {
            best = row;
            best_distance = distance;
        }
    }
    return best;
}

/* The objects that may hold a point of this point's block. `room` has a place for each. */
static GArray *find_near(const OvInstances *instances, const float point[3], int32_t *room)
{
    const OvPrism around =
        ov_prism(&(OvBox){point[0], point[1], point[2], 2 * BLOCK_M, 2 * BLOCK_M, 2 * BLOCK_M, 0});
    const size_t n = ov_box_tree_near(room, instances->tree, &around, 2 * MARGIN_M);

    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int32_t)), room, (guint)n);
}

int32_t *ov_instances_label(const OvInstances *instances, const float (*xyz)[3], size_t n)
{
    g_autoptr(OvVoxels) blocks = ov_voxels_new(0);
    g_autoptr(GPtrArray) near = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref); /* by block */
    g_autofree int32_t *room = g_new(int32_t, instances->tree->n + 1);
    int32_t *labels = g_new(int32_t, n + 1);

    for (size_t i = 0; i < n; i++) {
        const guint block = (guint)ov_voxels_add(blocks, ov_voxel_key(xyz[i], 1 / BLOCK_M));

        if (block == near->len)
            g_ptr_array_add(near, find_near(instances, xyz[i], room));
        labels[i] = choose(instances, near->pdata[block], xyz[i]);
    }
    return labels;
}

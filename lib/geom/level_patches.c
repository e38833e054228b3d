#include "geom/level_patches.h"

#include "geom/sets.h"

/* A patch is a peak of a column's histogram: its 3 bins hold CONTRAST times the points of the 3 above. */
enum { CONTRAST = 3, PEAK_BINS = 2, CLEAR_BINS = 4 };

static gboolean is_peak(float *z, const OvBin *bin, const OvBin *first, const OvBin *end)
{
    float count = 0, sum = 0, above = 0;

    for (const OvBin *other = bin - MIN(bin - first, PEAK_BINS); other < end; other++) {
        const int64_t up = (int64_t)(other->key - bin->key);

        if (up > CLEAR_BINS)
            break;
        if (up < -PEAK_BINS)
            continue;
        if (up <= PEAK_BINS && (up > 0 ? other->count >= bin->count : up == -1 && other->count > bin->count))
            return FALSE;
        if (up > 1) {
            above += other->count;
        } else if (up >= -1) {
            count += other->count;
            sum += other->count * (other->z - bin->z);
        }
    }
    *z = bin->z + sum / count;
    return count > CONTRAST * above;
}

int32_t ov_level_patch_between(const OvLevelPatches *patches, int32_t column, float low, float high)
{
    if (column == OV_NO_VOXEL || (size_t)column >= patches->columns->n)
        return -1;
    for (size_t i = patches->offsets[column]; i < patches->offsets[column + 1]; i++) {
        const float z = g_array_index(patches->all, OvLevelPatch, i).z;

        if (z > low)
            return z < high ? (int32_t)i : -1;
    }
    return -1;
}

/* Only squares of 2 x 2 patches join, so that the top of a wall or the edge of a shelf is no surface. */
static void join_square(int32_t *sets, gboolean *joined, const OvLevelPatches *patches, int32_t corner)
{
    const OvLevelPatch *patch = &g_array_index(patches->all, OvLevelPatch, corner);
    int32_t others[3];

    for (int k = 1; k <= 3; k++) {
        others[k - 1] =
            ov_level_patch_between(patches, ov_column_beside(patches->columns, patch->column, k & 1, k >> 1),
                                   patch->z - OV_PATCH_STEP_M, patch->z + OV_PATCH_STEP_M);
        if (others[k - 1] < 0)
            return;
    }
    for (int k = 0; k < 3; k++) {
        ov_sets_join(sets, corner, others[k]);
        joined[corner] = joined[others[k]] = TRUE;
    }
}

static int by_height(const void *left, const void *right)
{
    const OvLevelPatch *a = left, *b = right;

    return (a->z > b->z) - (a->z < b->z);
}

static int by_lowest_patch(const void *left, const void *right)
{
    return by_height((*(GArray *const *)left)->data, (*(GArray *const *)right)->data);
}

static void group(OvLevelPatches *patches)
{
    const size_t count = patches->all->len;
    g_autofree int32_t *sets = ov_sets_new(count);
    g_autofree gboolean *joined = g_new0(gboolean, count);

    for (size_t i = 0; i < count; i++)
        join_square(sets, joined, patches, (int32_t)i);
    g_autofree GArray **of_set = g_new0(GArray *, ov_sets_number(sets, count) + 1);

    for (size_t i = 0; i < count; i++) {
        if (!joined[i])
            continue;
        if (!of_set[sets[i]])
            g_ptr_array_add(patches->groups,
                            of_set[sets[i]] = g_array_new(FALSE, FALSE, sizeof(OvLevelPatch)));
        g_array_append_val(of_set[sets[i]], g_array_index(patches->all, OvLevelPatch, i));
    }
    for (guint g = 0; g < patches->groups->len; g++)
        g_array_sort(patches->groups->pdata[g], by_height);
    g_ptr_array_sort(patches->groups, by_lowest_patch);
}

OvLevelPatches *ov_level_patches_find(const OvColumns *columns)
{
    OvLevelPatches *patches = g_new(OvLevelPatches, 1);

    *patches = (OvLevelPatches){columns, g_array_new(FALSE, FALSE, sizeof(OvLevelPatch)),
                                g_new0(size_t, columns->n + 1),
                                g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    for (size_t c = 0; c < columns->n; c++) {
        const OvBin *first = columns->bins + columns->offsets[c],
                    *end = columns->bins + columns->offsets[c + 1];
        float z;

        for (const OvBin *bin = first; bin < end; bin++)
            if (bin->facing >= 0 && is_peak(&z, bin, first, end))
                g_array_append_vals(patches->all, &(OvLevelPatch){(int32_t)c, z, bin->facing > 0}, 1);
        patches->offsets[c + 1] = patches->all->len;
    }
    group(patches);
    return patches;
}

void ov_level_patches_free(OvLevelPatches *patches)
{
    g_array_unref(patches->all);
    g_free(patches->offsets);
    g_ptr_array_unref(patches->groups);
    g_free(patches);
}

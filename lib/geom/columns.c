#include "geom/columns.h"

struct OvColumnsBuilder {
    OvVoxels *voxels;
    GArray *bins; /* OvBin, by voxel */
};

OvColumnsBuilder *ov_columns_begin(void)
{
    OvColumnsBuilder *builder = g_new(OvColumnsBuilder, 1);

    *builder = (OvColumnsBuilder){ov_voxels_new(1 << 12), g_array_new(FALSE, FALSE, sizeof(OvBin))};
    return builder;
}

void ov_columns_builder_free(OvColumnsBuilder *builder)
{
    ov_voxels_free(builder->voxels);
    g_array_unref(builder->bins);
    g_free(builder);
}

void ov_columns_add(OvColumnsBuilder *builder, const float *xyz, size_t count, float eye_z)
{
    for (const float *p = xyz; p < xyz + 3 * count; p += 3) {
        if (!ov_point_in_range(p))
            continue;
        const OvVoxelKey key =
            ov_voxel_key((float[]){p[0], p[1], p[2] * (OV_COLUMN_M / OV_BIN_M)}, 1 / OV_COLUMN_M);
        const guint voxel = (guint)ov_voxels_add(builder->voxels, key);

        if (voxel == builder->bins->len)
            g_array_append_vals(builder->bins, &(OvBin){key, p[2], 0, 0}, 1);
        OvBin *bin = &g_array_index(builder->bins, OvBin, voxel);

        bin->z += (p[2] - bin->z) / ++bin->count;
        bin->facing += (eye_z > p[2]) - (eye_z < p[2]);
    }
}

static int by_key(const void *left, const void *right)
{
    const OvBin *a = left, *b = right;

    return (a->key > b->key) - (a->key < b->key);
}

OvColumns *ov_columns_finish(const OvColumnsBuilder *builder)
{
    const size_t count = builder->bins->len;
    OvColumns *columns = g_new(OvColumns, 1);

    *columns = (OvColumns){ov_voxels_new(count / 4), 0, g_new(OvBin, count + 1), g_new(size_t, count + 1)};
    for (size_t i = 0; i < count; i++)
        columns->bins[i] = g_array_index(builder->bins, OvBin, i);
    qsort(columns->bins, count, sizeof(OvBin), by_key);
    for (size_t i = 0; i < count; i++) {
        const OvVoxelKey key = (columns->bins[i].key >> OV_VOXEL_BITS << 1 | 1) << (OV_VOXEL_BITS - 1);

        if ((size_t)ov_voxels_add(columns->grid, key) == columns->n)
            columns->offsets[columns->n++] = i;
    }
    columns->offsets[columns->n] = count;
    return columns;
}

void ov_columns_free(OvColumns *columns)
{
    ov_voxels_free(columns->grid);
    g_free(columns->bins);
    g_free(columns->offsets);
    g_free(columns);
}

int ov_column_count_bins(const OvColumns *columns, int32_t column, float low, float high)
{
    if (column == OV_NO_VOXEL || (size_t)column >= columns->n)
        return 0;
    size_t first = columns->offsets[column];
    const size_t end = columns->offsets[column + 1];
    int count = 0;

    for (size_t last = end; first < last;) {
        const size_t middle = (first + last) / 2;

        if (columns->bins[middle].z > low)
            last = middle;
        else
            first = middle + 1;
    }
    for (; first < end && columns->bins[first].z < high; first++)
        count++;
    return count;
}

#include "base/output.h"
#include "formats/ply_private.h"

#include <math.h>

static const double FAR_M = 1024; /* from here on, floats are more than 0.1 mm apart */

static void place(double placed[3], const OvRigid *rigid, const float point[3])
{
    for (int k = 0; k < 3; k++)
        placed[k] = rigid->m[k][0] * point[0] + rigid->m[k][1] * point[1] + rigid->m[k][2] * point[2] +
                    rigid->m[k][3];
}

static gboolean is_far(const OvPoints *points, const OvRigid *rigid)
{
    double placed[3];

    for (size_t i = 0; i < points->n; i++) {
        place(placed, rigid, points->xyz[i]);
        if (MAX(MAX(fabs(placed[0]), fabs(placed[1])), fabs(placed[2])) >= FAR_M)
            return TRUE;
    }
    return FALSE;
}

static void put_header(FILE *file, const OvPlyCloud *cloud, gboolean z_is_up, gboolean doubles)
{
    fprintf(file, "ply\nformat binary_little_endian 1.0\n%selement vertex %zu\n",
            z_is_up ? UP_COMMENT "\n" : "", cloud->points->n);
    for (int k = 0; k < 3; k++)
        fprintf(file, "property %s %c\n", doubles ? "double" : "float", 'x' + k);
    if (cloud->points->rgb)
        fputs("property uchar red\nproperty uchar green\nproperty uchar blue\n", file);
    for (const char *const *name = cloud->properties; name && *name; name++)
        fprintf(file, "property int %s\n", *name);
    if (cloud->triangles)
        fprintf(file, "element face %zu\nproperty list uchar int vertex_indices\n", cloud->n_triangles);
    fputs("end_header\n", file);
}

void ov_ply_put(FILE *file, const OvPlyCloud *cloud)
{
    const OvPoints *points = cloud->points;
    const OvRigid rigid = cloud->file_from_points ? *cloud->file_from_points : OV_RIGID_IDENTITY;
    const size_t n_values = cloud->properties ? g_strv_length((GStrv)cloud->properties) : 0;
    const gboolean doubles = is_far(points, &rigid);

    put_header(file, cloud, rigid.m[2][2] == 1, doubles);
    for (size_t i = 0; i < points->n; i++) {
        double placed[3];

        place(placed, &rigid, points->xyz[i]);
        if (doubles)
            fwrite(placed, sizeof placed, 1, file);
        else
            fwrite((float[]){(float)placed[0], (float)placed[1], (float)placed[2]}, sizeof(float), 3, file);
        if (points->rgb)
            fwrite(points->rgb[i], sizeof *points->rgb, 1, file);
        if (n_values)
            fwrite(cloud->values + i * n_values, sizeof *cloud->values, n_values, file);
    }
    for (size_t i = 0; cloud->triangles && i < cloud->n_triangles; i++) {
        fputc(3, file);
        fwrite(cloud->triangles[i], sizeof *cloud->triangles, 1, file);
    }
}

gboolean ov_ply_write(const char *path, const OvPoints *points, const int32_t (*triangles)[3],
                      size_t n_triangles, GError **error)
{
    g_autoptr(OvOutput) output = ov_output_open(path, error);

    if (output)
        ov_ply_put(ov_output_stream(output),
                   &(OvPlyCloud){.points = points, .triangles = triangles, .n_triangles = n_triangles});
    return output && ov_output_commit(output, error);
}

#include "stages/synth/render.h"

#include "geom/outline.h"
#include "geom/vector.h"

#include <math.h>

#define SHADOW_CELLS 128      /* along each side of the floor */
#define SHADOW_REACH 0.22F    /* metres */
#define PLANK_WIDTH 0.16F     /* metres */
#define SKIRTING_HEIGHT 0.09F /* metres */
#define DEPTH_NOISE 0.001F    /* the largest error at 1 m; it grows with the square of the distance */
#define GRAZING_COSINE 0.06F  /* surfaces seen more obliquely give no depth */

/* A part scaled to the cube [-1, 1]^3. Pixel (u, v) shows origin + depth * (u du + v dv + corner). */
typedef struct {
    float origin[3], du[3], dv[3], corner[3];
    float cos_yaw, sin_yaw, inverse_half[3];
    const OvPart *part;
} Solid;

typedef struct {
    const OvRoom *room;
    const OvCamera *camera;
    float room_from_cam[3][4];
    OvRigid cam_from_room;
    Solid *solids;  /* the room itself, then its parts */
    float *depth;   /* (height, width) metres to the nearest surface so far */
    int32_t *solid; /* (height, width) whose surface that is */
    float shadow[SHADOW_CELLS][SHADOW_CELLS];
} Canvas;

static inline void to_solid(float out[3], const Solid *solid, float x, float y, float z)
{
    out[0] = (solid->cos_yaw * x + solid->sin_yaw * y) * solid->inverse_half[0];
    out[1] = (solid->cos_yaw * y - solid->sin_yaw * x) * solid->inverse_half[1];
    out[2] = z * solid->inverse_half[2];
}

static Solid prepare(const OvPart *part, const Canvas *canvas)
{
    const OvCamera *camera = canvas->camera;
    const OvBox *box = &part->box;
    const float(*m)[4] = canvas->room_from_cam;
    Solid solid = {.cos_yaw = cosf(box->yaw),
                   .sin_yaw = sinf(box->yaw),
                   .inverse_half = {2 / box->l, 2 / box->w, 2 / box->h},
                   .part = part};

    to_solid(solid.origin, &solid, m[0][3] - box->x, m[1][3] - box->y, m[2][3] - box->z);
    to_solid(solid.du, &solid, m[0][0] / camera->fx, m[1][0] / camera->fx, m[2][0] / camera->fx);
    to_solid(solid.dv, &solid, m[0][1] / camera->fy, m[1][1] / camera->fy, m[2][1] / camera->fy);
    to_solid(solid.corner, &solid, m[0][2], m[1][2], m[2][2]);
    for (int k = 0; k < 3; k++)
        solid.corner[k] -= camera->cx * solid.du[k] + camera->cy * solid.dv[k];
    return solid;
}

/* How many of a shape's axes, from x on, are bounded by the unit sphere and not by a pair of planes. */
static inline int round_axes(OvShape shape)
{
    return shape == OV_SHAPE_CUBOID ? 0 : shape == OV_SHAPE_CYLINDER ? 2 : 3;
}

/* The depths at which a pixel's ray enters and leaves the solid; enter > leave if it misses. */
static inline void pierce(float *enter, float *leave, const Solid *solid, int round, float u, float v)
{
    float a = 0, b = 0, c = -1;

    *enter = -INFINITY;
    *leave = INFINITY;
#pragma GCC unroll 3
    for (int k = 0; k < 3; k++) {
        const float origin = solid->origin[k], step = u * solid->du[k] + v * solid->dv[k] + solid->corner[k];

        if (k < round) {
            a += step * step;
            b += step * origin;
            c += origin * origin;
        } else {
            const float inverse = 1 / step, middle = -origin * inverse, half = fabsf(inverse);

            *enter = MAX(middle - half, *enter);
            *leave = MIN(middle + half, *leave);
        }
    }
    if (round) {
        const float square = b * b - a * c, half = copysignf(sqrtf(fabsf(square)), square);

        *enter = MAX((-b - half) / a, *enter);
        *leave = MIN((-b + half) / a, *leave);
    }
}

static inline void draw_row(float *restrict depth, int32_t *restrict owner, Solid solid, int32_t id,
                            int round, int from, int to, int v)
{
#pragma omp simd
    for (int u = from; u < to; u++) {
        float enter, leave;

        pierce(&enter, &leave, &solid, round, (float)u, (float)v);
        const int hit = (enter < leave) & (enter > 0) & (enter < depth[u]);

        depth[u] = hit ? enter : depth[u];
        owner[u] = hit ? id : owner[u];
    }
}

OV_VECTORISED static void draw_part(Canvas *canvas, int32_t id)
{
    const OvCamera *camera = canvas->camera;
    const Solid *solid = &canvas->solids[id];
    float bounds[4];

    if (!ov_box_image_bounds(bounds, &solid->part->box, &canvas->cam_from_room, camera))
        return;
    const int from = MAX(0, (int)bounds[0] - 1), to = MIN(camera->width, (int)bounds[2] + 2);

    for (int v = MAX(0, (int)bounds[1] - 1); v < MIN(camera->height, (int)bounds[3] + 2); v++) {
        float *depth = canvas->depth + (ptrdiff_t)v * camera->width;
        int32_t *owner = canvas->solid + (ptrdiff_t)v * camera->width;

        /* A constant for `round` lets the loop be vectorised. */
        if (solid->part->shape == OV_SHAPE_CUBOID)
            draw_row(depth, owner, *solid, id, round_axes(OV_SHAPE_CUBOID), from, to, v);
        else if (solid->part->shape == OV_SHAPE_CYLINDER)
            draw_row(depth, owner, *solid, id, round_axes(OV_SHAPE_CYLINDER), from, to, v);
        else
            draw_row(depth, owner, *solid, id, round_axes(OV_SHAPE_ELLIPSOID), from, to, v);
    }
}

OV_VECTORISED static void draw_walls(Canvas *canvas)
{
    const Solid walls = canvas->solids[0];
    const int width = canvas->camera->width;

    for (int v = 0; v < canvas->camera->height; v++) {
        float *depth = canvas->depth + (ptrdiff_t)v * width;

#pragma omp simd
        for (int u = 0; u < width; u++) {
            float enter, leave;

            pierce(&enter, &leave, &walls, 0, (float)u, (float)v);
            depth[u] = leave;
        }
    }
}

/* Darkens the floor under and around what stands on it. */
static void draw_shadows(Canvas *canvas)
{
    const OvRoom *room = canvas->room;

    for (const OvObject *object = room->objects; object < room->objects + room->object_count; object++) {
        const OvBox *box = &object->box;
        const float c = cosf(box->yaw), s = sinf(box->yaw);

        if (box->z > box->h * 0.51F)
            continue;
        for (int row = 0; row < SHADOW_CELLS; row++)
#pragma omp simd
            for (int column = 0; column < SHADOW_CELLS; column++) {
                const float x = (((float)column + 0.5F) / SHADOW_CELLS - 0.5F) * room->size[0] - box->x;
                const float y = (((float)row + 0.5F) / SHADOW_CELLS - 0.5F) * room->size[1] - box->y;
                const float outside =
                    MAX(fabsf(c * x + s * y) - box->l / 2, fabsf(c * y - s * x) - box->w / 2);
                const float shade = MIN(0.5F - outside / SHADOW_REACH, 1.0F);

                canvas->shadow[row][column] = MAX(canvas->shadow[row][column], shade);
            }
    }
}

/* The unit normal, in the room's frame, at a point of the solid's surface. */
static inline void normal_at(float normal[3], const Solid *solid, const float at[3])
{
    const int round = round_axes(solid->part->shape);
    const float x = fabsf(at[0]), y = fabsf(at[1]), z = fabsf(at[2]);
    float n[3] = {0};

    if (round < 3 && z * z > (round ? x * x + y * y : MAX(x * x, y * y))) {
        n[2] = copysignf(1, at[2]);
    } else if (round == 0) {
        n[y > x] = copysignf(1, at[y > x]);
    } else {
        for (int k = 0; k < round; k++)
            n[k] = at[k] * solid->inverse_half[k];
        const float inverse_length = 1 / sqrtf(n[0] * n[0] + n[1] * n[1] + n[2] * n[2]);

        for (int k = 0; k < round; k++)
            n[k] *= inverse_length;
    }
    normal[0] = solid->cos_yaw * n[0] - solid->sin_yaw * n[1];
    normal[1] = solid->sin_yaw * n[0] + solid->cos_yaw * n[1];
    normal[2] = n[2];
}

static inline int shadow_cell(float at)
{
    const int cell = (int)((at + 1) * SHADOW_CELLS / 2);

    return CLAMP(cell, 0, SHADOW_CELLS - 1);
}

/* Brightness of the floor's planks, the ceiling, or a wall with its skirting board and darker corners. */
static inline float room_brightness(const Canvas *canvas, const float at[3], const float outward[3])
{
    const float *size = canvas->room->size;

    if (outward[2] < 0) {
        const int plank = (int)((at[0] + 1) * size[0] / (2 * PLANK_WIDTH));
        const int board = (int)((at[1] + 1) * size[1] / 2 + 0.37F * (float)plank);

        return (0.90F + 0.025F * (float)((plank * 7 + board * 3) % 5)) *
               (1 - 0.4F * canvas->shadow[shadow_cell(at[1])][shadow_cell(at[0])]);
    }
    if (outward[2] > 0 || (at[2] + 1) * size[2] / 2 < SKIRTING_HEIGHT)
        return 1.1F;
    return 0.97F + 0.05F * outward[0] + 0.03F * outward[1] - 0.09F * at[0] * at[0] * at[1] * at[1] +
           0.04F * at[2];
}

static void shade_row(OvRendering *out, const Canvas *canvas, int v, OvRandom *random)
{
    const OvCamera *camera = canvas->camera;
    const float(*m)[4] = canvas->room_from_cam;
    const float down = ((float)v - camera->cy) / camera->fy, inverse_fx = 1 / camera->fx;

    for (int u = 0; u < camera->width; u++) {
        const ptrdiff_t pixel = (ptrdiff_t)v * camera->width + u;
        const Solid *solid = &canvas->solids[canvas->solid[pixel]];
        const float depth = canvas->depth[pixel], right = ((float)u - camera->cx) * inverse_fx;
        const float *colour = solid->part->colour;
        float at[3], normal[3], facing = 0, brightness;

        for (int k = 0; k < 3; k++)
            at[k] = solid->origin[k] +
                    depth * ((float)u * solid->du[k] + (float)v * solid->dv[k] + solid->corner[k]);
        normal_at(normal, solid, at);
        for (int k = 0; k < 3; k++)
            facing += normal[k] * (m[k][0] * right + m[k][1] * down + m[k][2]);
        /* The light does not depend on the viewer, so a surface has one colour in every frame. */
        if (solid == canvas->solids) {
            brightness = room_brightness(canvas, at, normal);
            colour = normal[2] < 0 ? canvas->room->floor_colour : canvas->room->wall_colour;
        } else {
            brightness = 0.78F + 0.12F * normal[0] + 0.06F * normal[1] + 0.22F * normal[2] + 0.04F * at[2];
        }
        for (int c = 0; c < 3; c++)
            out->colour->rgb[3 * pixel + c] = (uint8_t)(255 * MIN(brightness * colour[c], 1.0F));
        const float measured = depth + DEPTH_NOISE * depth * depth * ov_random_between(random, -1, 1);

        out->depth[pixel] = fabsf(facing) < GRAZING_COSINE ? 0 : (uint16_t)lrintf(1000 * measured);
        out->object[pixel] = (int8_t)solid->part->object;
    }
}

OvRendering *ov_render(const OvRoom *room, const OvCamera *camera, const OvRigid *room_from_cam,
                       OvRandom *random)
{
    const size_t pixels = (size_t)camera->width * (size_t)camera->height;
    const OvPart walls = {.box = {0, 0, room->size[2] / 2, room->size[0], room->size[1], room->size[2], 0},
                          .object = OV_NO_OBJECT};
    g_autofree Solid *solids = g_new(Solid, room->parts->len + 1);
    g_autofree float *depth = g_new(float, pixels);
    g_autofree int32_t *solid = g_new0(int32_t, pixels);
    Canvas canvas = {.room = room, .camera = camera, .solids = solids, .depth = depth, .solid = solid};
    OvRendering *out = g_new(OvRendering, 1);

    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 4; j++)
            canvas.room_from_cam[i][j] = (float)room_from_cam->m[i][j];
    canvas.cam_from_room = ov_rigid_inverse(room_from_cam);
    solids[0] = prepare(&walls, &canvas);
    draw_walls(&canvas);
    for (guint i = 1; i <= room->parts->len; i++) {
        solids[i] = prepare(&g_array_index(room->parts, OvPart, i - 1), &canvas);
        draw_part(&canvas, (int32_t)i);
    }
    draw_shadows(&canvas);
    *out = (OvRendering){ov_image_new(camera->width, camera->height), g_new(uint16_t, pixels),
                         g_new(int8_t, pixels)};
    for (int v = 0; v < camera->height; v++)
        shade_row(out, &canvas, v, random);
    return out;
}

void ov_rendering_free(OvRendering *rendering)
{
    ov_image_free(rendering->colour);
    g_free(rendering->depth);
    g_free(rendering->object);
    g_free(rendering);
}

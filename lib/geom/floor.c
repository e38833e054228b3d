/* Surfaces are judged from the lowest up. A floor is one that things rise from and that has nothing under its
 * rim. It then extends under the furniture, until it meets points that are lower than itself. */
#include "geom/floor.h"

#include "geom/level_patches.h"

#include <math.h>

static const float SAME_LEVEL_M = 0.15F;
static const float UNDER_M = 0.08F; /* a point this far under a floor may be its noise */
static const float NEAR_BAND_M = 0.06F, FAR_BAND_M = 0.18F; /* where walls are looked for, above and below */
static const float SLAB_M = 0.5F;                           /* the thickest floor over a ceiling */
static const float WIDE_M2 = 3, AROUND_M3 = 2.5F, MOST = 0.8F;

/* In columns. */
enum {
    FAR_REACH = 60, /* how far a floor extends from where it was seen */
    GAP = 15,       /* and across columns with nothing on it */
    AROUND = 20,    /* how far lower points are looked for */
    RIM = 2,        /* the width of a surface's rim */
    STRAY_COLUMNS = 2
};

/* A floor in one column. */
typedef struct {
    float z;
    int32_t steps; /* from where it was seen */
    int32_t surface;
    int32_t next; /* another in this column, or -1 */
} Level;

struct OvFloors {
    OvColumns *columns;
    GArray *first;  /* int32_t, by column: a place in `levels`, or -1 */
    GArray *levels; /* Level */
};

static float square_metres(int patches)
{
    return (float)patches * OV_COLUMN_M * OV_COLUMN_M;
}

static int32_t column_near(const OvFloors *floors, const float xy[2], int dx, int dy)
{
    return ov_voxels_find(floors->columns->grid, ov_column_key((float[]){xy[0] + (float)dx * OV_COLUMN_M,
                                                                         xy[1] + (float)dy * OV_COLUMN_M}));
}

/* The column's highest floor under this height, or NULL. */
static Level *level_under(const OvFloors *floors, int32_t column, float z)
{
    Level *best = NULL;

    if (column == OV_NO_VOXEL)
        return NULL;
    for (int32_t i = g_array_index(floors->first, int32_t, column); i >= 0;) {
        Level *level = &g_array_index(floors->levels, Level, i);

        if (level->z < z && (!best || level->z > best->z))
            best = level;
        i = level->next;
    }
    return best;
}

/* Whether the column has points under this height that are not a lower storey's. */
static gboolean is_undercut(const OvFloors *floors, int32_t column, float z)
{
    if (ov_column_count_bins(floors->columns, column, z - OV_STOREY_M, z - SAME_LEVEL_M) == 0)
        return FALSE;
    const Level *lower = level_under(floors, column, z - SAME_LEVEL_M);

    return !lower || lower->z > z - OV_STOREY_M;
}

static gboolean is_covered(const OvLevelPatches *patches, int32_t column, float z)
{
    return ov_level_patch_between(patches, column, z + NEAR_BAND_M, z + SLAB_M) >= 0;
}

typedef struct {
    int upward;     /* patches that were seen from above */
    int rise, drop; /* bins just above and just below its rim */
    int high_rise;  /* the same, SLAB_M higher */
    int upstairs;   /* patches a storey above another floor */
    int clear;      /* patches with no undercut column within RIM */
    int covered;    /* patches with another one just above */
} Evidence;

static void weigh_patch(Evidence *evidence, const OvFloors *floors, const OvLevelPatches *patches,
                        OvLevelPatch patch)
{
    const Level *lower = level_under(floors, patch.column, patch.z - SAME_LEVEL_M);
    gboolean clear = TRUE;

    for (int dx = -RIM; dx <= RIM; dx++)
        for (int dy = -RIM; dy <= RIM; dy++) {
            const int32_t column = ov_column_beside(floors->columns, patch.column, dx, dy);

            clear = clear && !is_undercut(floors, column, patch.z);
            if (abs(dx) + abs(dy) > RIM || ov_level_patch_between(patches, column, patch.z - OV_PATCH_STEP_M,
                                                                  patch.z + OV_PATCH_STEP_M) >= 0)
                continue;
            evidence->rise +=
                ov_column_count_bins(floors->columns, column, patch.z + NEAR_BAND_M, patch.z + FAR_BAND_M);
            evidence->high_rise += ov_column_count_bins(
                floors->columns, column, patch.z + SLAB_M + NEAR_BAND_M, patch.z + SLAB_M + FAR_BAND_M);
            evidence->drop +=
                ov_column_count_bins(floors->columns, column, patch.z - FAR_BAND_M, patch.z - NEAR_BAND_M);
        }
    evidence->clear += clear;
    evidence->upstairs += lower && lower->z < patch.z - OV_STOREY_M;
    evidence->covered += is_covered(patches, patch.column, patch.z);
    evidence->upward += patch.upward;
}

/* The smaller a surface, the further around it there must be nothing lower: to AROUND_M3 / its area. If it
 * may be a slab's underside, there must be little that could be that slab's top. */
static gboolean stands_alone(const OvFloors *floors, const OvLevelPatches *patches, const GArray *surface,
                             gboolean may_be_underside)
{
    const OvLevelPatch patch = g_array_index(surface, OvLevelPatch, surface->len / 2);
    const OvVoxelKey key = floors->columns->grid->keys[patch.column];
    const float xy[2] = {ov_column_middle(key, 0), ov_column_middle(key, 1)};
    const float area = square_metres((int)surface->len);
    const int reach = MIN((int)((AROUND_M3 / area + sqrtf(area) / 2) / OV_COLUMN_M), AROUND);
    guint undercut = 0, above = 0;

    for (int dx = -reach; dx <= reach; dx++)
        for (int dy = -reach; dy <= reach && undercut <= STRAY_COLUMNS; dy++) {
            const int32_t column = column_near(floors, xy, dx, dy);

            undercut += (guint)is_undercut(floors, column, patch.z);
            above += may_be_underside && is_covered(patches, column, patch.z);
        }
    return undercut <= STRAY_COLUMNS && 2 * above < surface->len;
}

static gboolean is_floor(const OvFloors *floors, const OvLevelPatches *patches, const GArray *surface)
{
    const int size = (int)surface->len;
    Evidence seen = {0};

    for (int i = 0; i < size; i++)
        weigh_patch(&seen, floors, patches, g_array_index(surface, OvLevelPatch, i));
    const gboolean upstairs = 2 * seen.upstairs > size, may_be_underside = upstairs && 2 * seen.upward < size;

    /* Walls hang from a ceiling. A lowered one, or the top of a cupboard, has little above it. */
    if (2 * seen.rise <= seen.drop || (upstairs && 3 * seen.high_rise < seen.rise))
        return FALSE;
    /* Walls pass the underside of a mezzanine, which has its floor just above. */
    if (may_be_underside && (2 * seen.drop > seen.rise ? 8 : 3) * seen.covered > size)
        return FALSE;
    if (square_metres(seen.clear) >= WIDE_M2 && 2 * seen.clear >= size)
        return TRUE;
    return (float)seen.clear >= MOST * (float)size && seen.rise > 2 * seen.drop &&
           stands_alone(floors, patches, surface, may_be_underside);
}

/* Whether a column belongs to a floor lower than z, beside a step. Points at either level settle it. Over and
 * inside furniture there are none, so the nearest column that has some votes, in each of eight directions. */
static gboolean is_downstairs(const OvFloors *floors, int32_t column, float z)
{
    const OvVoxelKey key = floors->columns->grid->keys[column];
    const float xy[2] = {ov_column_middle(key, 0), ov_column_middle(key, 1)};
    int votes = 0;

    for (int way = 0; way < 9; way++)
        for (int step = 0; step <= GAP && way != 4; step++) {
            const int32_t other = column_near(floors, xy, step * (way % 3 - 1), step * (way / 3 - 1));
            const int vote =
                is_undercut(floors, other, z)
                    ? 1
                    : -(ov_column_count_bins(floors->columns, other, z - UNDER_M, z + UNDER_M) > 0);

            if (vote != 0 && step == 0)
                return vote > 0;
            votes += vote;
            if (vote != 0)
                break;
        }
    return votes > 0;
}

/* Gives the column this floor, unless it has one of the same level that was seen nearer. */
static gboolean enter(OvFloors *floors, int32_t column, Level level)
{
    Level *held = level_under(floors, column, level.z + OV_STOREY_M);

    if (held && held->z > level.z - OV_STOREY_M) {
        const gboolean same = held->z > level.z - SAME_LEVEL_M || held->surface == level.surface;

        if (level.steps >= held->steps && same)
            return FALSE;
        if (!same && level.steps > 0 && is_downstairs(floors, column, level.z))
            return FALSE;
        level.next = held->next;
        *held = level;
        return TRUE;
    }
    level.next = g_array_index(floors->first, int32_t, column);
    g_array_index(floors->first, int32_t, column) = (int32_t)floors->levels->len;
    g_array_append_val(floors->levels, level);
    return TRUE;
}

typedef struct {
    OvLevelPatch patch;
    int32_t steps, gap; /* columns since it was seen, and since one with points above it */
} Front;

/* One column on, to the side 0 to 3. Returns FALSE if the floor cannot extend so far. */
static gboolean advance(Front *front, OvFloors *floors, int side)
{
    OvVoxels *grid = floors->columns->grid;
    const OvVoxelKey key = grid->keys[front->patch.column];
    const int way = side & 1 ? 1 : -1;
    const int32_t none = -1;
    const float z = front->patch.z;

    if (front->steps >= FAR_REACH || front->gap >= GAP)
        return FALSE;
    front->patch.column = ov_voxels_add(grid, ov_voxel_step(key, side < 2 ? way : 0, side < 2 ? 0 : way, 0));
    if ((guint)front->patch.column == floors->first->len)
        g_array_append_val(floors->first, none);
    front->steps++;
    front->gap =
        ov_column_count_bins(floors->columns, front->patch.column, z, z + OV_STOREY_M) ? 0 : front->gap + 1;
    return TRUE;
}

/* Breadth first, so that each column gets the height of the nearest patch. */
static void extend(OvFloors *floors, const GArray *surface, int32_t number)
{
    g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(Front));

    for (guint i = 0; i < surface->len; i++) {
        const Front front = {.patch = g_array_index(surface, OvLevelPatch, i)};

        if (enter(floors, front.patch.column, (Level){front.patch.z, 0, number, -1}))
            g_array_append_val(queue, front);
    }
    for (guint done = 0; done < queue->len; done++)
        for (int side = 0; side < 4; side++) {
            Front front = g_array_index(queue, Front, done);

            if (advance(&front, floors, side) &&
                enter(floors, front.patch.column, (Level){front.patch.z, front.steps, number, -1}))
                g_array_append_val(queue, front);
        }
}

OvFloors *ov_floors_find(OvColumns *columns)
{
    g_autoptr(OvLevelPatches) patches = ov_level_patches_find(columns);
    OvFloors *floors = g_new(OvFloors, 1);
    const int32_t none = -1;

    *floors =
        (OvFloors){columns, g_array_new(FALSE, FALSE, sizeof none), g_array_new(FALSE, FALSE, sizeof(Level))};
    for (size_t c = 0; c < columns->n; c++)
        g_array_append_val(floors->first, none);
    for (guint s = 0; s < patches->groups->len; s++)
        if (is_floor(floors, patches, patches->groups->pdata[s]))
            extend(floors, patches->groups->pdata[s], (int32_t)s);
    return floors;
}

OvFloors *ov_floors_of_points(const float *xyz, size_t count)
{
    g_autoptr(OvColumnsBuilder) builder = ov_columns_begin();

    ov_columns_add(builder, xyz, count, NAN);
    return ov_floors_find(ov_columns_finish(builder));
}

void ov_floors_free(OvFloors *floors)
{
    if (!floors)
        return;
    ov_columns_free(floors->columns);
    g_array_unref(floors->first);
    g_array_unref(floors->levels);
    g_free(floors);
}

static const Level *level_at(const OvFloors *floors, int32_t column, float z)
{
    const Level *level = level_under(floors, column, z + UNDER_M);

    return level ? level : level_under(floors, column, z + OV_STOREY_M);
}

float ov_floor_under(const OvFloors *floors, const float point[3])
{
    const Level *level = level_at(floors, column_near(floors, point, 0, 0), point[2]);

    return level ? level->z : NAN;
}

float ov_floor_bound(const OvFloors *floors, const float point[3])
{
    enum { LAYERS = 32, STRAY_BINS = 4 };
    const OvColumns *columns = floors->columns;
    const float layer_m = OV_STOREY_M / LAYERS;
    int counts[LAYERS] = {0}, filled = 0;

    for (int dx = -AROUND; dx <= AROUND; dx++)
        for (int dy = -AROUND; dy <= AROUND; dy++) {
            const int32_t column = column_near(floors, point, dx, dy);

            if (column == OV_NO_VOXEL || (size_t)column >= columns->n)
                continue;
            for (size_t i = columns->offsets[column]; i < columns->offsets[column + 1]; i++) {
                const float layer = (point[2] - columns->bins[i].z) / layer_m;

                if (layer >= 0 && layer < LAYERS)
                    counts[(int)layer]++;
            }
        }
    while (filled < LAYERS && counts[filled] > STRAY_BINS)
        filled++;
    return point[2] - layer_m * MAX((float)filled - 0.5F, 0);
}

float ov_floors_area_off(const OvFloors *floors, float z, float tolerance)
{
    int count = 0;

    for (guint i = 0; i < floors->levels->len; i++) {
        const Level *level = &g_array_index(floors->levels, Level, i);

        count += level->steps == 0 && fabsf(level->z - z) > tolerance;
    }
    return square_metres(count);
}

float ov_floors_footprint(const OvFloors *floors)
{
    return square_metres((int)floors->columns->n);
}

GArray *ov_floors_places(const OvFloors *floors)
{
    const OvColumns *columns = floors->columns;
    GArray *places = g_array_new(FALSE, FALSE, sizeof(OvFloorPlace));

    for (size_t c = 0; c < columns->n; c++) {
        const OvVoxelKey key = columns->grid->keys[c];
        const Level *last = NULL;

        for (size_t i = columns->offsets[c]; i < columns->offsets[c + 1]; i++) {
            const float z = columns->bins[i].z;
            const Level *level = level_at(floors, (int32_t)c, z);
            const OvFloorPlace place = {
                {ov_column_middle(key, 0), ov_column_middle(key, 1)}, level ? level->z : NAN, z, z};

            if (i == columns->offsets[c] || level != last ||
                (!level && z > columns->bins[i - 1].z + 2 * OV_BIN_M))
                g_array_append_val(places, place);
            g_array_index(places, OvFloorPlace, places->len - 1).high = z;
            last = level;
        }
    }
    return places;
}

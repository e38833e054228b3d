/* The footprint is halved, at its emptiest line, until each part is small. Each part is then cut into bands
 * by the height of its floors. */
#include "geom/tiles.h"

#include <math.h>

static const float SIDE_M = 10, CONTEXT_M = 1.2F, SEAM_M = 0.2F;
/* A band with its context is under OV_STOREY_M, so that a column has one floor in it. */
static const float BAND_M = 1.2F, BAND_CONTEXT_M = 0.35F, BAND_SEAM_M = 0.05F;
static const float FLAT_M = 0.15F; /* a floor that varies less is level but for drift, and stays as it is */
static const float PIT_M = 0.15F;  /* points this far under their floor are left out */

enum { LEAST_PLACES = 4 };

typedef struct {
    OvFloorPlace *places;
    size_t count;
    float own_low[2], own_high[2];
} Part;

static void bound(float low[2], float high[2], const OvFloorPlace *places, size_t count)
{
    for (int k = 0; k < 2; k++) {
        low[k] = INFINITY;
        high[k] = -INFINITY;
        for (size_t i = 0; i < count; i++) {
            low[k] = MIN(low[k], places[i].xy[k]);
            high[k] = MAX(high[k], places[i].xy[k]);
        }
    }
}

/* Of the lines between columns in the middle half, the one with the fewest places beside it; of equal ones,
 * that nearest to the middle. */
static float emptiest_line(const Part *part, int axis, float low, float high)
{
    const int lines = (int)lroundf((high - low) / OV_COLUMN_M);
    g_autofree int *counts = g_new0(int, (size_t)lines + 2);
    int best = lines / 2;

    for (size_t i = 0; i < part->count; i++)
        counts[lroundf((part->places[i].xy[axis] - low) / OV_COLUMN_M)]++;
    for (int away = 1; away <= lines / 4; away++)
        for (int line = lines / 2 - away; line <= lines / 2 + away; line += 2 * away)
            if (counts[line] + counts[line + 1] < counts[best] + counts[best + 1])
                best = line;
    return low + ((float)best + 0.5F) * OV_COLUMN_M;
}

static void halve(GArray *parts, Part part, int axis, float line)
{
    Part upper = part;
    size_t before = 0;

    for (size_t i = 0; i < part.count; i++)
        if (part.places[i].xy[axis] < line) {
            const OvFloorPlace place = part.places[i];

            part.places[i] = part.places[before];
            part.places[before++] = place;
        }
    upper.places += before;
    upper.count -= before;
    part.count = before;
    part.own_high[axis] = upper.own_low[axis] = line;
    g_array_append_val(parts, upper);
    g_array_append_val(parts, part);
}

/* Those without a floor come last, lowest first. */
static int by_floor(const void *left, const void *right)
{
    const OvFloorPlace *a = left, *b = right;
    const gboolean floorless = !!isnan(a->floor_z);

    if (floorless != !!isnan(b->floor_z))
        return floorless ? 1 : -1;
    return floorless ? (a->low > b->low) - (a->low < b->low)
                     : (a->floor_z > b->floor_z) - (a->floor_z < b->floor_z);
}

/* How many of the sorted places make the first band, and its ends. Where no floor shows, a storey ends at an
 * empty layer. */
static size_t first_band(float ends[2], const OvFloorPlace *places, size_t count)
{
    size_t n = 0;

    if (isnan(places[0].floor_z)) {
        ends[0] = ends[1] = places[0].low;
        for (; n < count && places[n].low < MAX(ends[0] + OV_STOREY_M, ends[1] + 2 * OV_BIN_M); n++)
            ends[1] = MAX(ends[1], places[n].high);
    } else {
        ends[0] = places[0].floor_z;
        for (; n < count && places[n].floor_z <= ends[0] + BAND_M; n++)
            ends[1] = places[n].floor_z;
    }
    return MAX(n, 1);
}

static OvTile tile_of(const Part *part, const OvFloorPlace *places, size_t count, const float ends[2])
{
    const gboolean floorless = !!isnan(places[0].floor_z);
    const float context_m = floorless ? OV_BIN_M : BAND_CONTEXT_M;
    const float lower = places[count / 20].floor_z, upper = places[count - 1 - count / 20].floor_z;
    OvTile tile = {.flat_z = upper - lower < FLAT_M ? places[count / 2].floor_z : NAN,
                   .low[2] = ends[0] - context_m,
                   .high[2] = ends[1] + context_m,
                   .own_low[2] = ends[0] - BAND_SEAM_M,
                   .own_high[2] = ends[1] + BAND_SEAM_M,
                   .floorless = floorless};

    bound(tile.low, tile.high, places, count);
    for (int k = 0; k < 2; k++) {
        tile.origin[k] = (tile.low[k] + tile.high[k]) / 2;
        tile.low[k] -= CONTEXT_M;
        tile.high[k] += CONTEXT_M;
        tile.own_low[k] = part->own_low[k] - SEAM_M;
        tile.own_high[k] = part->own_high[k] + SEAM_M;
    }
    return tile;
}

/* Returns how many places it leaves out. */
static size_t add_bands(GArray *tiles, const Part *part)
{
    const OvFloorPlace *places = part->places;
    size_t strays = 0;

    qsort(part->places, part->count, sizeof *places, by_floor);
    for (size_t first = 0, end = 0; first < part->count; first = end) {
        float ends[2] = {0};

        end += first_band(ends, places + first, part->count - first);
        const OvTile tile = tile_of(part, places + first, end - first, ends);

        if (end - first >= LEAST_PLACES)
            g_array_append_val(tiles, tile);
        else
            strays += end - first;
    }
    return strays;
}

GArray *ov_tiles_plan(float *stray_share, const OvFloors *floors)
{
    g_autoptr(GArray) places = ov_floors_places(floors);
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(Part));
    GArray *tiles = g_array_new(FALSE, FALSE, sizeof(OvTile));
    const Part whole = {(void *)places->data, places->len, {-INFINITY, -INFINITY}, {INFINITY, INFINITY}};
    size_t strays = 0;

    for (g_array_append_vals(parts, &whole, places->len > 0); parts->len > 0;) {
        const Part part = g_array_index(parts, Part, parts->len - 1);
        float low[2], high[2];

        g_array_set_size(parts, parts->len - 1);
        bound(low, high, part.places, part.count);
        const int axis = high[1] - low[1] > high[0] - low[0];

        if (part.count < LEAST_PLACES)
            strays += part.count;
        else if (high[axis] - low[axis] > SIDE_M)
            halve(parts, part, axis, emptiest_line(&part, axis, low[axis], high[axis]));
        else
            strays += add_bands(tiles, &part);
    }
    *stray_share = places->len ? (float)strays / (float)places->len : 1;
    return tiles;
}

static float floor_under(const OvTile *tile, const OvFloors *floors, const float point[3])
{
    const float z = ov_floor_under(floors, point);

    return fabsf(z - tile->flat_z) < FLAT_M ? tile->flat_z : z;
}

static gboolean take(float point[3], const OvTile *tile, const OvFloors *floors, float margin_m)
{
    for (int k = 0; k < 2; k++)
        if (!(point[k] >= tile->low[k] - margin_m && point[k] <= tile->high[k] + margin_m))
            return FALSE;
    const float floor_z = floor_under(tile, floors, point);
    const float height = tile->floorless ? point[2] : floor_z;

    if (!(height >= tile->low[2] && height <= tile->high[2]) ||
        (tile->floorless ? !isnan(floor_z) : point[2] < floor_z - PIT_M))
        return FALSE;
    point[0] -= tile->origin[0];
    point[1] -= tile->origin[1];
    point[2] -= tile->floorless ? tile->low[2] : floor_z;
    return TRUE;
}

gboolean ov_tile_take_point(float point[3], const OvTile *tile, const OvFloors *floors)
{
    return take(point, tile, floors, 0);
}

gboolean ov_tile_take_box(OvBox *box, const OvTile *tile, const OvFloors *floors, float margin_m)
{
    float centre[3] = {box->x, box->y, box->z};
    const gboolean taken = take(centre, tile, floors, margin_m);

    *box = (OvBox){centre[0], centre[1], centre[2], box->l, box->w, box->h, box->yaw};
    return taken;
}

gboolean ov_tile_offset(float offset[3], const OvTile *tile, const OvFloors *floors, float x, float y)
{
    float place[3] = {x + tile->origin[0], y + tile->origin[1], tile->high[2]};
    gboolean owned = TRUE;

    place[2] = tile->floorless ? NAN : floor_under(tile, floors, place);
    for (int k = 0; k < (tile->floorless ? 2 : 3); k++)
        owned = owned && place[k] >= tile->own_low[k] && place[k] <= tile->own_high[k];
    offset[0] = tile->origin[0];
    offset[1] = tile->origin[1];
    offset[2] = tile->floorless                                         ? tile->low[2]
                : place[2] >= tile->low[2] && place[2] <= tile->high[2] ? place[2]
                                                                        : tile->own_low[2];
    return owned;
}

#include "stages/synth/simulate.h"

#include "store/mask.h"

#include <math.h>

#define SMALLEST_SHARE 0.0008F /* of the image; smaller objects are never detected */
#define EASY_SHARE 0.02F       /* of the image; recall stops rising at this size */
#define EDGE_ERROR 0.025F      /* the standard deviation of a box's edges, as a fraction of its size */
#define CONFUSION_RATE 0.08F   /* the similar class instead of its own */
#define SECOND_GUESS_RATE 0.2F /* the similar class as well, with a lower score */
#define FALSE_ALARM_TRIES 3
#define FALSE_ALARM_RATE 0.25F

typedef struct {
    OvKindId kind;
    int object; /* whose pixels make the mask; OV_NO_OBJECT is the room */
    float score;
    int bounds[4], slip[2]; /* the mask is cut to the bounds, and off by `slip` pixels */
} Detection;

typedef struct {
    GString *text;
    const OvRendering *rendering;
    int64_t image_id;
    gboolean masks;
} Results;

void ov_find_sightings(OvSighting sightings[OV_ROOM_MAX_OBJECTS], const OvRendering *rendering)
{
    const int width = rendering->colour->width, height = rendering->colour->height;
    const int8_t *object = rendering->object;

    for (int i = 0; i < OV_ROOM_MAX_OBJECTS; i++)
        sightings[i] = (OvSighting){0, {width, height, 0, 0}};
    for (int v = 0; v < height; v++)
        for (int u = 0; u < width; u++, object++)
            if (*object != OV_NO_OBJECT) {
                const int *b = sightings[*object].bounds;

                sightings[*object] = (OvSighting){sightings[*object].pixels + 1,
                                                  {MIN(b[0], u), MIN(b[1], v), MAX(b[2], u + 1), v + 1}};
            }
}

static void append_mask(GString *text, const OvRendering *rendering, const Detection *found)
{
    const int width = rendering->colour->width, height = rendering->colour->height;
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(GString) rle = g_string_new(NULL);
    int run_start = 0;

    /* Runs go down the columns. One row past the box closes the column's last run. */
    for (int u = found->bounds[0]; u < found->bounds[2]; u++)
        for (int v = found->bounds[1]; v <= found->bounds[3]; v++) {
            const int source =
                CLAMP(v + found->slip[1], 0, height - 1) * width + CLAMP(u + found->slip[0], 0, width - 1);
            const guint inside = v < found->bounds[3] && rendering->object[source] == found->object;
            const int run = u * height + v - run_start;

            if (inside != runs->len % 2) {
                g_array_append_val(runs, run);
                run_start += run;
            }
        }
    const int rest = width * height - run_start;

    if (rest > 0)
        g_array_append_val(runs, rest);
    ov_mask_encode(&(OvMask){.n_runs = runs->len, .runs = (const uint32_t *)runs->data}, rle);
    g_string_replace(rle, "\\", "\\\\", 0);
    g_string_append_printf(text, ", \"segmentation\": {\"size\": [%d, %d], \"counts\": \"%s\"}", height,
                           width, rle->str);
}

static void append_detection(const Results *results, const Detection *found)
{
    const int *b = found->bounds;

    if (b[2] <= b[0] || b[3] <= b[1])
        return;
    g_string_append_printf(results->text,
                           ",\n{\"image_id\": %" G_GINT64_FORMAT
                           ", \"category_id\": %d, \"score\": 0.%04d, \"bbox\": [%d, %d, %d, %d]",
                           results->image_id, (int)found->kind + 1, (int)(found->score * 10000), b[0], b[1],
                           b[2] - b[0], b[3] - b[1]);
    if (results->masks)
        append_mask(results->text, results->rendering, found);
    g_string_append_c(results->text, '}');
}

static gboolean chance(OvRandom *random, float probability)
{
    return ov_random_between(random, 0, 1) < probability;
}

static void detect_object(const Results *results, OvKindId kind, int object, const OvSighting *sighting,
                          OvRandom *random)
{
    const int size[2] = {results->rendering->colour->width, results->rendering->colour->height};
    const float share = (float)sighting->pixels / (float)(size[0] * size[1]);
    const float ease = sqrtf(fminf(1, share / EASY_SHARE));

    if (share < SMALLEST_SHARE || !chance(random, 0.45F + 0.48F * ease))
        return;
    const gboolean confused = chance(random, CONFUSION_RATE);
    const float score = (0.35F + 0.6F * ease) * ov_random_between(random, 0.4F, confused ? 0.7F : 1);
    Detection found = {.kind = confused ? ov_kinds[kind].look_alike : kind, .object = object, .score = score};

    for (int edge = 0; edge < 4; edge++) {
        const int axis = edge % 2, extent = sighting->bounds[axis + 2] - sighting->bounds[axis];
        const int moved =
            sighting->bounds[edge] + (int)lrintf(EDGE_ERROR * (float)extent * ov_random_normal(random));

        found.bounds[edge] = CLAMP(moved, 0, size[axis]);
        found.slip[axis] = (int)ov_random_below(random, 3) - 1;
    }
    append_detection(results, &found);
    if (!confused && chance(random, SECOND_GUESS_RATE)) {
        found.kind = ov_kinds[kind].look_alike;
        found.score *= ov_random_between(random, 0.2F, 0.8F);
        append_detection(results, &found);
    }
}

static void raise_false_alarm(const Results *results, OvRandom *random)
{
    const int size[2] = {results->rendering->colour->width, results->rendering->colour->height};
    Detection found = {.kind = (OvKindId)ov_random_below(random, OV_KIND_COUNT)};
    int centre[2];

    found.score = ov_random_between(random, 0.05F, 0.3F);
    for (int axis = 0; axis < 2; axis++) {
        const int extent = (int)((float)size[axis] * ov_random_between(random, 0.08F, 0.35F));

        found.bounds[axis] = (int)ov_random_below(random, (unsigned)(size[axis] - extent));
        found.bounds[axis + 2] = found.bounds[axis] + extent;
        centre[axis] = found.bounds[axis] + extent / 2;
    }
    found.object = (int)results->rendering->object[centre[1] * size[0] + centre[0]];
    append_detection(results, &found);
}

void ov_simulate_detections(GString *text, const OvRoom *room, const OvRendering *rendering,
                            const OvSighting *sightings, int64_t image_id, gboolean masks, OvRandom *random)
{
    const Results results = {text, rendering, image_id, masks};

    for (int object = 0; object < room->object_count; object++)
        detect_object(&results, room->objects[object].kind, object, &sightings[object], random);
    for (int try = 0; try < FALSE_ALARM_TRIES; try++)
        if (chance(random, FALSE_ALARM_RATE))
            raise_false_alarm(&results, random);
}

#include "stages/train/loader.h"

#include "base/random.h"
#include "base/tool.h"
#include "models/detector/example.h"
#include "stages/train/augment.h"
#include "stages/train/ranks.h"

/* A batch that has been asked for. */
typedef struct {
    gint64 step;
    gboolean done;
    OvBatch *batch;
    GError *error;
} Order;

struct OvLoader {
    const OvDatasetCache *dataset;
    const OvDetector *detector;
    const OvTrainOptions *options;
    gint64 next, end;
    int threads;
    GThreadPool *pool; /* in the background */
    GQueue orders;     /* by step */
    GMutex lock;
    GCond delivered;
};

size_t *ov_batch_draw(const OvDatasetCache *dataset, const OvTrainOptions *options, gint64 step)
{
    const size_t scenes = (size_t)options->recipe.batch, all = dataset->examples->len;
    g_autofree size_t *order = g_new(size_t, all);
    size_t *scene = g_new(size_t, scenes);

    for (size_t s = 0; s < scenes; s++) {
        const size_t drawn = (size_t)step * scenes + s;

        if (s == 0 || drawn % all == 0) {
            OvRandom random = ov_random((uint64_t)options->seed, "epoch", drawn / all);

            ov_random_permutation(order, all, &random);
        }
        scene[s] = order[drawn % all];
    }
    return scene;
}

OvBatch *ov_batch_new(const OvDatasetCache *dataset, const OvDetector *detector,
                      const OvTrainOptions *options, gint64 step, GError **error)
{
    const size_t whole = (size_t)options->recipe.batch;
    const uint64_t seed = (uint64_t)options->seed;
    g_autofree size_t *scene = ov_batch_draw(dataset, options, step);
    g_autoptr(OvBatch) batch = g_new(OvBatch, 1);
    size_t first, end;

    ov_shard_range(&first, &end, (OvShard){(size_t)ov_rank().index, (size_t)ov_rank().count}, whole);

    const size_t scenes = end - first;

    *batch = (OvBatch){detector->preset, (int)scenes, g_memdup2(scene + first, scenes * sizeof *scene),
                       g_new0(OvExample, scenes), NULL};
    for (size_t s = 0; s < scenes; s++) {
        const size_t drawn = (size_t)step * whole + first + s;
        OvExample *example = &batch->examples[s];

        example->key = ov_random(seed, ov_dataset_cache_name(dataset, batch->scene[s]), drawn).state;
        if (!ov_dataset_cache_read(example, dataset, batch->scene[s], error) ||
            (!options->no_augment && !ov_augment(example, dataset, options, error)))
            return NULL;
    }
    batch->inputs = detector->preset->prepare(detector->net, batch->examples, batch->scenes, TRUE);
    return g_steal_pointer(&batch);
}

void ov_batch_free(OvBatch *batch)
{
    if (!batch)
        return;
    if (batch->inputs)
        batch->preset->inputs_free(batch->inputs);
    for (int s = 0; s < batch->scenes; s++)
        ov_example_clear(&batch->examples[s]);
    g_free(batch->examples);
    g_free(batch->scene);
    g_free(batch);
}

static void fill_order(void *data, void *context)
{
    Order *order = data;
    OvLoader *loader = context;

    order->batch =
        ov_batch_new(loader->dataset, loader->detector, loader->options, order->step, &order->error);
    g_mutex_lock(&loader->lock);
    order->done = TRUE;
    g_cond_signal(&loader->delivered);
    g_mutex_unlock(&loader->lock);
}

static void place_order(OvLoader *loader)
{
    if (loader->next == loader->end)
        return;

    Order *order = g_new0(Order, 1);

    order->step = loader->next++;
    g_queue_push_tail(&loader->orders, order);
    if (loader->pool)
        g_thread_pool_push(loader->pool, order, NULL);
}

static void refill(OvLoader *loader)
{
    for (int i = 0; i < loader->threads; i++)
        place_order(loader);
#pragma omp parallel for
    for (guint i = 0; i < loader->orders.length; i++)
        fill_order(g_queue_peek_nth(&loader->orders, i), loader);
}

static void order_free(void *data)
{
    Order *order = data;

    ov_batch_free(order->batch);
    g_clear_error(&order->error);
    g_free(order);
}

OvLoader *ov_loader_new(const OvDatasetCache *dataset, const OvDetector *detector,
                        const OvTrainOptions *options, gint64 first, gint64 end, int threads,
                        gboolean background, GError **error)
{
    g_autoptr(OvLoader) loader = g_new0(OvLoader, 1);
    GError *failure = NULL;

    *loader = (OvLoader){.dataset = dataset,
                         .detector = detector,
                         .options = options,
                         .next = first,
                         .end = end,
                         .threads = threads};
    g_mutex_init(&loader->lock);
    g_cond_init(&loader->delivered);
    if (!background)
        return g_steal_pointer(&loader);
    loader->pool = g_thread_pool_new(fill_order, loader, threads, TRUE, &failure);
    if (failure) {
        g_propagate_prefixed_error(error, failure, "cannot start the data loader: ");
        return NULL;
    }
    for (int i = 0; i <= threads; i++)
        place_order(loader);
    return g_steal_pointer(&loader);
}

void ov_loader_free(OvLoader *loader)
{
    if (!loader)
        return;
    if (loader->pool)
        g_thread_pool_free(loader->pool, TRUE, TRUE);
    g_queue_clear_full(&loader->orders, order_free);
    g_mutex_clear(&loader->lock);
    g_cond_clear(&loader->delivered);
    g_free(loader);
}

OvBatch *ov_loader_next(OvLoader *loader, GError **error)
{
    if (g_queue_is_empty(&loader->orders))
        refill(loader);

    g_autofree Order *order = g_queue_pop_head(&loader->orders);

    g_mutex_lock(&loader->lock);
    while (!order->done)
        g_cond_wait(&loader->delivered, &loader->lock);
    g_mutex_unlock(&loader->lock);
    if (loader->pool)
        place_order(loader);
    if (order->error)
        g_propagate_error(error, order->error);
    return order->batch;
}

#include "base/parallel.h"

#include "base/log.h"

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>

#define SLOTS_PER_THREAD 4

typedef struct {
    gboolean done;
    void *result;
    GError *error;
} Slot;

typedef struct {
    const OvJob *job;
    GMutex lock;
    GCond room;
    size_t next, emitted, end;
    Slot *slots; /* a ring: item i waits in slots[i % n_slots] */
    size_t n_slots;
    GError *error;
    OvProgress *progress;
} Queue;

static void clear_slot(Slot *slot, const OvJob *job)
{
    if (slot->result && job->free_result)
        job->free_result(slot->result);
    g_clear_error(&slot->error);
    *slot = (Slot){0};
}

/* Called with the lock held. It is let go meanwhile, so that the other threads keep working. */
static void emit_ready(Queue *queue)
{
    const OvJob *job = queue->job;

    for (Slot *slot; !queue->error && (slot = &queue->slots[queue->emitted % queue->n_slots])->done;
         queue->emitted++) {
        Slot taken = *slot;
        GError *error = g_steal_pointer(&taken.error);

        *slot = (Slot){0}; /* so no other thread finds anything to emit */
        g_mutex_unlock(&queue->lock);
        if (!error && job->emit)
            job->emit(queue->emitted, taken.result, job->context, &error);
        clear_slot(&taken, job);
        if (queue->progress)
            ov_progress_add(queue->progress, 1);
        g_mutex_lock(&queue->lock);
        queue->error = error;
        g_cond_broadcast(&queue->room);
    }
}

static void serve(Queue *queue)
{
    g_mutex_lock(&queue->lock);
    while (!queue->error && queue->next < queue->end) {
        if (queue->next - queue->emitted == queue->n_slots) {
            g_cond_wait(&queue->room, &queue->lock);
            continue;
        }

        size_t item = queue->next++;
        Slot slot = {.done = TRUE};

        g_mutex_unlock(&queue->lock);
        slot.result = queue->job->work(item, queue->job->context, &slot.error);
        g_mutex_lock(&queue->lock);
        queue->slots[item % queue->n_slots] = slot;
        emit_ready(queue);
    }
    g_mutex_unlock(&queue->lock);
}

gboolean ov_parallel(const OvJob *job, size_t first, size_t end, GError **error)
{
    if (!ov_threads_start(error))
        return FALSE;

    size_t n_slots = SLOTS_PER_THREAD * (size_t)ov_threads();
    g_autofree Slot *slots = g_new0(Slot, n_slots);
    g_autoptr(OvProgress) progress = job->what ? ov_progress_new(job->what, end - first) : NULL;
    Queue queue = {job, .next = first, .emitted = first, end, slots, n_slots, .progress = progress};

    if (end - first > 1) { // NOLINT(bugprone-branch-clone): the pragma is the difference
#pragma omp parallel
        serve(&queue);
    } else {
        serve(&queue);
    }
    for (size_t i = 0; i < n_slots; i++)
        clear_slot(&slots[i], job);
    if (queue.error)
        g_propagate_error(error, queue.error);
    return !queue.error;
}

int ov_threads(void)
{
    return omp_get_max_threads();
}

static void *pass_gate(void *gate)
{
    g_mutex_lock(gate);
    g_mutex_unlock(gate);
    return NULL;
}

/* Runs `count` more threads at once, and ends them. Returns 0, or pthread_create()'s error number. */
static int try_threads(int count)
{
    static GMutex gate;
    g_autofree pthread_t *threads = g_new(pthread_t, (size_t)count);
    int started = 0, failure = 0;

    g_mutex_lock(&gate);
    while (started < count && !(failure = pthread_create(&threads[started], NULL, pass_gate, &gate)))
        started++;
    g_mutex_unlock(&gate);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return failure;
}

gboolean ov_threads_start(GError **error)
{
    static atomic_int running;

    if (running > 0)
        return TRUE;

    const int failure = try_threads(ov_threads() - 1);

    if (failure)
        return ov_fail(error, "cannot start %d threads: %s; try a smaller --threads", ov_threads(),
                       g_strerror(failure));
#pragma omp parallel
    running++;
    return TRUE;
}

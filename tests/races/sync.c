/* ThreadSanitizer sees only the synchronisation in code that it instruments, and in pthreads. libgomp and
 * GLib use futexes and atomics of their own, so the linker routes our calls to them through here (--wrap),
 * where each declares the ordering that it gives and no other. A call that is missing here shows as a false
 * report; it hides no race. */
#include <glib.h>
#include <sanitizer/tsan_interface.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker chooses these names
#define WRAP(result, name, ...)                                                                              \
    result __real_##name(__VA_ARGS__);                                                                       \
    result __wrap_##name(__VA_ARGS__)

/* ---- OpenMP ---- */

typedef struct {
    void (*run)(void *);
    void *data;
    char begun, ended; /* only their addresses count */
} Region;

static void run_region(void *pointer)
{
    Region *region = pointer;

    __tsan_acquire(&region->begun);
    region->run(region->data);
    __tsan_release(&region->ended);
}

WRAP(void, GOMP_parallel, void (*run)(void *), void *data, unsigned threads, unsigned flags)
{
    Region region = {run, data};

    __tsan_release(&region.begun);
    __real_GOMP_parallel(run_region, &region, threads, flags);
    __tsan_acquire(&region.ended);
}

/* ---- Locks ---- */

WRAP(void, g_mutex_lock, GMutex *mutex)
{
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

WRAP(void, g_mutex_unlock, GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

WRAP(void, g_cond_wait, GCond *cond, GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_cond_wait(cond, mutex);
    __tsan_acquire(mutex);
}

/* ---- What is handed from thread to thread ---- */

WRAP(void, g_async_queue_push_front, GAsyncQueue *queue, void *item)
{
    __tsan_release(item);
    __real_g_async_queue_push_front(queue, item);
}

WRAP(void *, g_async_queue_pop, GAsyncQueue *queue)
{
    void *item = __real_g_async_queue_pop(queue);

    __tsan_acquire(item);
    return item;
}

/* The one thread pool is the training loader's. */
static GFunc pool_function;

static void run_pool_item(void *item, void *context)
{
    __tsan_acquire(item);
    pool_function(item, context);
    __tsan_release(&pool_function);
}

WRAP(GThreadPool *, g_thread_pool_new, GFunc function, void *context, int threads, gboolean exclusive,
     GError **error)
{
    g_assert(!pool_function || pool_function == function);
    pool_function = function;
    return __real_g_thread_pool_new(run_pool_item, context, threads, exclusive, error);
}

WRAP(gboolean, g_thread_pool_push, GThreadPool *pool, void *item, GError **error)
{
    __tsan_release(item);
    return __real_g_thread_pool_push(pool, item, error);
}

WRAP(void, g_thread_pool_free, GThreadPool *pool, gboolean at_once, gboolean wait)
{
    __real_g_thread_pool_free(pool, at_once, wait);
    if (wait)
        __tsan_acquire(&pool_function);
}

/* ---- Reference counts: the last owner's clean-up follows every other owner's use ---- */

static _Thread_local GDestroyNotify clear_box;

static void acquire_and_clear(void *box)
{
    __tsan_acquire(box);
    clear_box(box);
}

WRAP(void, g_atomic_rc_box_release_full, void *box, GDestroyNotify clear)
{
    clear_box = clear;
    __tsan_release(box);
    __real_g_atomic_rc_box_release_full(box, acquire_and_clear);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)

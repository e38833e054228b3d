#include "nn/cpu/device.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <xmmintrin.h>
#endif

enum { ALIGNMENT = 256, HUGE_PAGE = 2 << 20 };

const char *const OV_ISA_NAMES[OV_ISAS + 1] = {"portable", "avx2", "avx512", NULL};

static void *cpu_alloc(OvDevice *device, size_t bytes)
{
    size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : ALIGNMENT;
    void *memory = NULL;

    (void)device;
    if (posix_memalign(&memory, alignment, MAX(bytes, 1)) != 0)
        return NULL;
    if (alignment == HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE); /* only a hint; gathered rows miss the TLB without it */
    return memory;
}

static void cpu_free(OvDevice *device, void *memory)
{
    (void)device;
    free(memory);
}

void *ov_cpu_reserve(OvCpuBuffer *buffer, size_t bytes)
{
    if (bytes > buffer->bytes || !buffer->data) {
        free(buffer->data);
        buffer->bytes = bytes + bytes / 4;
        buffer->data = cpu_alloc(NULL, buffer->bytes);
        if (!buffer->data)
            g_error("out of memory"); /* as g_malloc() does */
    }
    return buffer->data;
}

/* Denormal numbers take some CPUs a hundred times as long, and small gradients are full of them. */
static void run_flushing_denormals(OvCpuTask *run, const void *job, int task, void *local)
{
#ifdef __x86_64__
    enum { FLUSH_INPUTS = 0x40, FLUSH_RESULTS = 0x8000 };
    unsigned before = _mm_getcsr();

    _mm_setcsr(before | FLUSH_INPUTS | FLUSH_RESULTS);
    run(job, task, local);
    _mm_setcsr(before);
#else
    run(job, task, local);
#endif
}

void ov_cpu_run(OvCpu *cpu, OvCpuTask *run, const void *job, int count, size_t local_bytes)
{
    if (count <= 1 || cpu->threads == 1) {
        for (int task = 0; task < count; task++)
            run_flushing_denormals(run, job, task, ov_cpu_reserve(cpu->local, local_bytes));
        return;
    }
    const int threads = cpu->threads;

    /* A thread starts on its own share of the tasks, and then helps with the others'. From one op to the next
     * it so keeps to the same rows, which are in its cache. */
    for (int t = 0; t < threads; t++)
        cpu->shares[t] =
            (OvCpuShare){(int)((int64_t)count * t / threads), (int)((int64_t)count * (t + 1) / threads)};
#pragma omp parallel num_threads(threads)
    for (int i = 0, self = omp_get_thread_num(); i < threads; i++) {
        OvCpuShare *share = &cpu->shares[(self + i) % threads];

        for (int task; share->next < share->end && (task = share->next++) < share->end;)
            run_flushing_denormals(run, job, task, ov_cpu_reserve(&cpu->local[self], local_bytes));
    }
}

static void cpu_close(OvDevice *device)
{
    OvCpu *cpu = (OvCpu *)device;

    for (int t = 0; t < cpu->threads; t++)
        free(cpu->local[t].data);
    free(cpu->weights.data);
    free(cpu->inputs.data);
    free(cpu->links.data);
    free(cpu->partials.data);
    free(cpu->left_scales.data);
    free(cpu->right_scales.data);
    free(cpu->tiles.data);
    g_free(cpu->local);
    free(cpu->shares);
    g_free(cpu);
}

static const char *cpu_sync(OvDevice *device)
{
    (void)device;
    return NULL;
}

static const void *cpu_input(OvDevice *device, const void *host, size_t bytes)
{
    (void)device, (void)bytes;
    return host;
}

static void cpu_release_inputs(OvDevice *device)
{
    (void)device;
}

static void cpu_copy(OvDevice *device, void *to, const void *from, size_t bytes)
{
    (void)device;
    memcpy(to, from, bytes);
}

static void cpu_zero(OvDevice *device, void *memory, size_t bytes)
{
    (void)device;
    memset(memory, 0, bytes);
}

#ifdef __x86_64__

static bool is_limited_to(OvIsa isa)
{
    const char *limit = g_getenv(OV_ISA_VARIABLE);

    return limit && g_ascii_strcasecmp(limit, OV_ISA_NAMES[isa]) == 0;
}

OvIsa ov_cpu_best_isa(void)
{
    if (is_limited_to(OV_ISA_PORTABLE) || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return OV_ISA_PORTABLE;
    if (is_limited_to(OV_ISA_AVX2) || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return OV_ISA_AVX2;
    return OV_ISA_AVX512;
}

/* Intel's bfloat16 instruction does no more in a cycle than its float32 ones; AMD's does twice as much. int16
 * gains a half with AVX2 and doubles with VNNI, but gains nothing with AVX-512 alone. */
OvPrecision ov_cpu_best_precision(OvIsa isa)
{
    if (isa != OV_ISA_AVX512)
        return isa == OV_ISA_AVX2 ? OV_INT16 : OV_FLOAT32;
    if (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd"))
        return OV_BFLOAT16;
    return __builtin_cpu_supports("avx512vnni") ? OV_INT16 : OV_FLOAT32;
}

static bool has_avx_vnni(void)
{
    unsigned a, b, c, d;

    return __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & bit_AVXVNNI);
}

static void fill(OvCpu *cpu, OvIsa isa)
{
    if (isa == OV_ISA_AVX512) {
        cpu->has_bf16_dot = __builtin_cpu_supports("avx512bf16");
        cpu->has_vnni = __builtin_cpu_supports("avx512vnni");
        ov_cpu_fill_avx512(&cpu->table);
    } else if (isa == OV_ISA_AVX2) {
        /* On a CPU with AVX-512, AVX2 was chosen to stand for an older one. */
        cpu->has_vnni = has_avx_vnni() && !__builtin_cpu_supports("avx512f");
        ov_cpu_fill_avx2(&cpu->table);
    } else {
        ov_cpu_fill_portable(&cpu->table);
    }
}

#else

OvIsa ov_cpu_best_isa(void)
{
    return OV_ISA_PORTABLE;
}

OvPrecision ov_cpu_best_precision(OvIsa isa)
{
    (void)isa;
    return OV_FLOAT32;
}

static void fill(OvCpu *cpu, OvIsa isa)
{
    (void)isa;
    ov_cpu_fill_portable(&cpu->table);
}

#endif

OvDevice *ov_cpu_open(OvIsa isa, int threads, OvPrecision precision)
{
    static const char *const names[OV_ISAS] = {"portable code", "AVX2", "AVX-512"};
    OvCpu *cpu = g_new(OvCpu, 1);

    g_assert(threads >= 1);
    *cpu = (OvCpu){.table = {.dtype = OV_F32,
                             .rounds_products = precision == OV_BFLOAT16,
                             .rounds_convolutions = precision == OV_INT16,
                             .close = cpu_close,
                             .sync = cpu_sync,
                             .alloc = cpu_alloc,
                             .free = cpu_free,
                             .host_alloc = cpu_alloc,
                             .host_free = cpu_free,
                             .input = cpu_input,
                             .release_inputs = cpu_release_inputs,
                             .upload = cpu_copy,
                             .download = cpu_copy,
                             .zero = cpu_zero},
                   .threads = threads,
                   .local = g_new0(OvCpuBuffer, (size_t)threads),
                   .shares = cpu_alloc(NULL, (size_t)threads * sizeof(OvCpuShare))};
    fill(cpu, isa);
    g_snprintf(cpu->table.name, sizeof cpu->table.name, "CPU (%s, %d thread%s)", names[isa], threads,
               threads == 1 ? "" : "s");
    return &cpu->table;
}

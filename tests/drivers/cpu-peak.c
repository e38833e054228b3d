/* Prints the CPU's limit in FLOP/s, as JSON: a loop of multiply-adds on registers, on every thread, with the
 * instructions that the CPU's ops use. */
#include "base/parallel.h"
#include "base/tool.h"
#include "nn/cpu/device.h"
#include "nn/open.h"

#include <stdio.h>

enum { CHAINS = 12, STEPS = 2000000, TRIES = 12 }; /* enough chains to hide an instruction's latency */

/* Defines a function that returns its number of FLOPs. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define LOOP(name, attributes, lanes, flops_per_lane, step, constraint, clobber)                             \
    attributes static double name(void)                                                                      \
    {                                                                                                        \
        float __attribute__((vector_size(4 * (lanes)))) x = {0}, sums[CHAINS] = {0};                         \
        for (int i = 0; i < STEPS; i++) {                                                                    \
            _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) __asm__ volatile(                      \
                step : "+" constraint(sums[c]) : constraint(x) : clobber);                                   \
        }                                                                                                    \
        return (double)STEPS * CHAINS * (lanes) * (flops_per_lane);                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

typedef double Loop(void);

#if defined(__x86_64__)
LOOP(sse, , 4, 2, "mulps %1, %0; addps %1, %0", "x", "cc")
LOOP(avx2, __attribute__((target("avx2,fma"))), 8, 2, "vfmadd231ps %1, %1, %0", "x", "cc")
LOOP(avx512, __attribute__((target("avx512f"))), 16, 2, "vfmadd231ps %1, %1, %0", "v", "cc")
LOOP(avx512_bf16, __attribute__((target("avx512f"))), 16, 4, "vdpbf16ps %1, %1, %0", "v", "cc")
LOOP(avx2_int16, __attribute__((target("avx2"))), 8, 4, "vpmaddwd %1, %1, %%ymm15; vpaddd %%ymm15, %0, %0",
     "x", "xmm15")
LOOP(avx512_int16, __attribute__((target("avx512f"))), 16, 4, "vpdpwssd %1, %1, %0", "v", "cc")
LOOP(avx2_int8, __attribute__((target("avx2"))), 8, 8, "vpmaddubsw %1, %1, %%ymm15; vpaddw %%ymm15, %0, %0",
     "x", "xmm15")
LOOP(avx2_vnni, __attribute__((target("avx2"))), 8, 8, "%{vex%} vpdpbusd %1, %1, %0", "x", "cc")
LOOP(avx512_int8, __attribute__((target("avx512f"))), 16, 8,
     "vpmaddubsw %1, %1, %%zmm15; vpaddw %%zmm15, %0, %0", "v", "xmm15")
LOOP(avx512_vnni, __attribute__((target("avx512f"))), 16, 8, "vpdpbusd %1, %1, %0", "v", "cc")
static Loop *const byte_loops[OV_ISAS][2] = {{sse}, {avx2_int8, avx2_vnni}, {avx512_int8, avx512_vnni}};
static Loop *const loops[OV_ISAS][OV_INT16 + 1] = {
    {sse}, {avx2, NULL, avx2_int16}, {avx512, avx512_bf16, avx512_int16}};
#elif defined(__aarch64__)
LOOP(neon, , 4, 2, "fmla %0.4s, %1.4s, %1.4s", "w", "cc")
static Loop *const loops[OV_ISAS][OV_INT16 + 1] = {{neon}};
static Loop *const byte_loops[OV_ISAS][2] = {{neon}};
#else
static Loop *const loops[OV_ISAS][OV_INT16 + 1];
static Loop *const byte_loops[OV_ISAS][2];
#endif

static double best_rate(Loop *loop)
{
    double best = 0;

    for (int try = 0; loop && try < TRIES; try++) {
        gint64 start = g_get_monotonic_time();
        double flops = 0;

#pragma omp parallel num_threads(ov_threads()) reduction(+ : flops)
        flops += loop();
        double rate = flops * G_USEC_PER_SEC / (double)(g_get_monotonic_time() - start);
        best = MAX(best, rate);
    }
    return best;
}

int main(int argc, char **argv)
{
    g_auto(GStrv) none =
        ov_tool_parse(&(OvTool){.summary = "Measure the CPU's FLOP/s.", .operands = ""}, argc, argv);
    OvIsa isa = ov_cpu_best_isa();
    OvDevice *cpu = ov_cpu_open(isa, 1, OV_FLOAT32);
    double bytes = best_rate(byte_loops[isa][isa != OV_ISA_PORTABLE && ((OvCpu *)cpu)->has_vnni]);
    double plain = best_rate(loops[isa][OV_FLOAT32]);

    printf("{\"threads\": %d, \"float32\": %.4g, \"int8\": %.4g, \"default\": %.4g}\n", ov_threads(), plain,
           bytes, best_rate(loops[isa][ov_cpu_best_precision(isa)]));
    ov_device_close(cpu);
    return 0;
}

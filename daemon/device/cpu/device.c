/* The cpu device: OpenBLAS, one block to a thread.
 *
 * It asks of the core all that a GPU does, staged operands and aligned layouts included, so that a
 * host with no GPU tests the same paths.
 */
#include <assert.h>
#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "daemon/device/cpu/block.h"
#include "daemon/device/cpu/pool.h"
#include "daemon/system/capacity.h"
#include "proto/base/list.h"

enum {
    MAX_THREADS = 64, /* OpenBLAS has a fixed number of buffers for its callers. */
    SLICE_NS = 4000000,
    MAX_SLICE_DEPTH = 32 * BLOCK_DEPTH,

    /* Rough speeds of one core. */
    F32_PRODUCTS_PER_NS = 32,
    COPY_BYTES_PER_NS = 2,
    DECODE_NS = 3,
    PROBLEM_NS = 2000
};

enum variant {
    VARIANT_F32,
    VARIANT_F64,
    VARIANT_INT8,
    VARIANT_COUNT
};

struct cpu {
    struct device device;
    struct cpu_pool *pool;
    int thread_count;
    uint64_t launches[VARIANT_COUNT];
};

static const struct layout_rule rule = {.row_major = true, .column_major = true, .align_bytes = 16};

static struct cpu *cpu_of(const struct device *device)
{
    return container_of(device, struct cpu, device);
}

static void cpu_destroy(struct device *device)
{
    struct cpu *cpu = cpu_of(device);
    cpu_pool_destroy(cpu->pool);
    free(cpu);
}

static struct layout_rule cpu_layout(const struct device *device, const struct problem *problem,
                                     enum operand operand)
{
    (void)device;
    /* A group's rows may start anywhere, and a problem is cut between its groups. */
    const bool rows_cut = operand == OPERAND_A && problem->ragged == RAGGED_M;
    return (struct layout_rule){true, !rows_cut, rule.align_bytes};
}

static uint32_t cpu_summation(const struct device *device, const struct problem *problem)
{
    (void)device, (void)problem;
    return 0;
}

static int64_t count_blocks(int64_t length)
{
    return howmany(length, BLOCK_SIDE);
}

/* One thread's time for a part of a problem: its products, and 1 ns for each element converted. */
static double work_ns(const struct problem *problem, int64_t rows, int64_t cols, int64_t depth)
{
    const double m = (double)rows, n = (double)cols, k = problem->a.data ? (double)depth : 0;
    const double products_per_ns = F32_PRODUCTS_PER_NS * (problem->a.type == ELEMENT_F64 ? 0.5 : 1);
    const double outputs = problem->ragged == RAGGED_K ? (double)problem->sizes.cols : 1;
    const int64_t weights = problem->ragged == RAGGED_M ? MIN(problem->sizes.cols, rows) : 0;
    const int64_t b_ns = (problem->b_coding ? DECODE_NS : 1) * MAX(count_blocks(rows), weights);
    const double conversions =
        m * k * (double)count_blocks(cols) + n * k * (double)b_ns + m * n * outputs;
    return PROBLEM_NS + m * n * k / products_per_ns + conversions;
}

/* Slices fall on the edges of blocks, so they change no bit, and may follow the thread count. */
static struct slice_shape slice_dense(const struct problem *problem, int64_t threads)
{
    const int64_t m = problem->d.rows, n = problem->d.cols, k = problem->a.cols;
    struct slice_shape slice = {.rows = MIN(m, BLOCK_SIDE), .cols = MIN(n, BLOCK_SIDE), .depth = k};
    if (problem->a.data) {
        const double steps = SLICE_NS / work_ns(problem, slice.rows, slice.cols, BLOCK_DEPTH);
        slice.depth = MIN(k, MIN((int64_t)(steps + 1) * BLOCK_DEPTH, MAX_SLICE_DEPTH));
    }
    const double each = SLICE_NS / work_ns(problem, slice.rows, slice.cols, slice.depth);
    const int64_t blocks = MAX((int64_t)(each * (double)threads), threads);
    slice.cols = MIN(n, blocks * BLOCK_SIDE);
    slice.rows = MIN(m, slice.rows * MAX(blocks / MAX(count_blocks(n), 1), 1));
    return slice;
}

static struct slice_shape cpu_slice(const struct device *device, const struct problem *problem)
{
    const int64_t m = problem->d.rows, n = problem->d.cols, k = problem->a.cols;
    const int64_t threads = cpu_of(device)->thread_count;
    if (!problem->ragged)
        return slice_dense(problem, threads);
    struct problem group = *problem;
    group.ragged = RAGGED_NONE;
    const double block_ns = work_ns(&group, MIN(m, BLOCK_SIDE), MIN(n, BLOCK_SIDE), k);
    if (MAX(work_ns(problem, m, n, k) / (double)threads, block_ns) <= 2 * SLICE_NS)
        return (struct slice_shape){.rows = m, .cols = n, .depth = k};
    struct slice_shape slice = slice_dense(&group, threads);
    slice.by_groups = true;
    return slice;
}

static uint64_t cpu_cost_ns(const struct device *device, const struct problem *problem)
{
    const double total_ns = work_ns(problem, problem->d.rows, problem->d.cols, problem->a.cols);
    return (uint64_t)MIN(total_ns / cpu_of(device)->thread_count + 1, 0x1p60);
}

static void *cpu_memory_create(struct device *device, enum memory kind, uint64_t size_bytes)
{
    (void)device, (void)kind;
    void *data = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return data == MAP_FAILED ? NULL : data;
}

static void cpu_memory_trim(struct device *device, void *data, uint64_t size_bytes)
{
    (void)device;
    madvise(data, size_bytes, MADV_DONTNEED);
}

static void cpu_memory_destroy(struct device *device, enum memory kind, void *data,
                               uint64_t size_bytes)
{
    (void)device, (void)kind;
    munmap(data, size_bytes);
}

static bool cpu_pin(struct device *device, void *data, uint64_t size_bytes)
{
    (void)device, (void)data, (void)size_bytes;
    return true;
}

static void cpu_unpin(struct device *device, void *data)
{
    (void)device, (void)data;
}

static bool cpu_write(struct device *device, void *to, const void *from, uint64_t size_bytes)
{
    (void)device;
    memcpy(to, from, size_bytes);
    return true;
}

static inline bool obeys_rule(struct matrix matrix)
{
    return !matrix.data || layout_adopt(&rule, &matrix);
}

static enum variant variant_of(const struct problem *problem)
{
    assert(obeys_rule(problem->a));
    assert(problem->b_coding ||
           obeys_rule(problem->b_offsets ? matrix_group(&problem->b, 0) : problem->b));
    const enum element type = problem->a.type;
    return type == ELEMENT_F64 ? VARIANT_F64 : type == ELEMENT_INT8 ? VARIANT_INT8 : VARIANT_F32;
}

static enum status cpu_submit(struct device *device, enum lane lane, const struct launch *launch,
                              struct error *error)
{
    (void)error;
    struct cpu *cpu = cpu_of(device);
    bool used[VARIANT_COUNT] = {false};
    for (size_t stage = 0; stage < launch->stage_count; stage++)
        for (size_t i = 0; i < launch->stages[stage].problem_count; i++)
            used[variant_of(&launch->stages[stage].problems[i])] = true;
    for (int variant = 0; variant < VARIANT_COUNT; variant++)
        cpu->launches[variant] += used[variant];
    cpu_pool_submit(cpu->pool, lane, launch);
    return STATUS_OK;
}

static enum status cpu_poll(struct device *device, enum lane lane, uint64_t *ended,
                            struct error *error)
{
    return cpu_pool_poll(cpu_of(device)->pool, lane, ended, error);
}

static bool cpu_variant(const struct device *device, int index, const char **name,
                        uint64_t *launches)
{
    static const char *const names[] = {"openblas_f32", "openblas_f64", "openblas_int8"};
    if (index >= VARIANT_COUNT)
        return false;
    *name = names[index];
    *launches = cpu_of(device)->launches[index];
    return true;
}

static const struct device_ops ops = {
    .destroy = cpu_destroy,
    .layout = cpu_layout,
    .summation = cpu_summation,
    .slice = cpu_slice,
    .cost_ns = cpu_cost_ns,
    .memory_create = cpu_memory_create,
    .memory_trim = cpu_memory_trim,
    .memory_destroy = cpu_memory_destroy,
    .pin = cpu_pin,
    .unpin = cpu_unpin,
    .write = cpu_write,
    .submit = cpu_submit,
    .poll = cpu_poll,
    .variant = cpu_variant,
};

enum status cpu_device_create(const struct device_options *options, struct device **device,
                              struct error *error)
{
    if (options->cpu_threads < 0 || options->cpu_threads > MAX_THREADS)
        return failure(error, STATUS_INVALID, "cpu_threads is %d, but the limit is %d",
                       options->cpu_threads, MAX_THREADS);
    struct cpu *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return failure(error, STATUS_NO_MEMORY, "no memory for the cpu device");

    openblas_set_num_threads(1);
    const struct capacity capacity = capacity_read("");
    cpu->thread_count =
        options->cpu_threads ? options->cpu_threads : MIN(capacity.processors, MAX_THREADS);
    const enum status status = cpu_pool_create(options, cpu->thread_count, &cpu->pool, error);
    if (status != STATUS_OK) {
        free(cpu);
        return status;
    }

    /* The other half of the host's memory is for sets, regions and streams. */
    cpu->device = (struct device){
        .ops = &ops,
        .name = "cpu",
        .memory_bytes = capacity.memory_bytes / 2,
        .page_bytes = (uint64_t)sysconf(_SC_PAGESIZE),
        .workspace_bytes = cpu->thread_count * sizeof(struct block_scratch),
        .quantum_ns = SLICE_NS,
        .bus_bytes_per_ns = COPY_BYTES_PER_NS,
        .copy_bytes_per_ns = COPY_BYTES_PER_NS,
        .is_host = true,
        .wakes = true,
    };
    snprintf(cpu->device.model, sizeof cpu->device.model, "OpenBLAS %s", openblas_get_corename());
    *device = &cpu->device;
    return STATUS_OK;
}

#include "tests/unit/core/fake_device.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/device/cpu/decode.h"
#include "daemon/device/cpu/passes.h"
#include "proto/base/list.h"
#include "proto/problem/number.h"

enum {
    MEMORY_BYTES = 256 << 20,
    COPY_BYTES_PER_NS = 40
};

static const struct layout_rule rule = {.row_major = true, .align_bytes = 16};

static struct fake_device *fake_of(struct device *device)
{
    return container_of(device, struct fake_device, device);
}

static struct layout_rule layout(const struct device *device, const struct problem *problem,
                                 enum operand operand)
{
    (void)device, (void)problem, (void)operand;
    return rule;
}

static uint32_t summation(const struct device *device, const struct problem *problem)
{
    (void)device;
    return !problem->ragged && !problem->row_invariant &&
           problem->d.rows > 8; /* Backwards when 1: a wrong stack then changes bits. */
}

/* A full slice takes 204 µs, of which reading B is 8. */
static uint64_t cost_ns(const struct device *device, const struct problem *problem)
{
    const double weight = (double)problem->b.rows * (double)problem->b.cols;
    const double reads = problem->ragged == RAGGED_M ? (double)problem->sizes.cols : 1;
    const double cost = reads * weight / 4 + weight * (double)problem->d.rows * 3 / 64;
    (void)device;
    return cost < 1e9 ? (uint64_t)cost : 1000000000;
}

static struct slice_shape slice(const struct device *device, const struct problem *problem)
{
    if (problem->ragged && cost_ns(device, problem) < FAKE_QUANTUM_NS)
        return (struct slice_shape){.rows = INT64_MAX, .cols = INT64_MAX, .depth = INT64_MAX};
    return (struct slice_shape){FAKE_SLICE_SIDE, FAKE_SLICE_SIDE, FAKE_SLICE_DEPTH,
                                .by_groups = problem->ragged != RAGGED_NONE};
}

static void *memory_create(struct device *device, enum memory kind, uint64_t size_bytes)
{
    struct fake_device *fake = fake_of(device);
    if (kind == MEMORY_DEVICE && size_bytes > fake->free_bytes)
        return NULL;
    void *data = aligned_alloc(kind == MEMORY_DEVICE ? FAKE_PAGE_BYTES : 256, size_bytes);
    if (data && kind == MEMORY_DEVICE) {
        fake->free_bytes -= size_bytes;
        if (!fake->skips_products)
            memset(data, 0xff, size_bytes);
    }
    return data;
}

static void memory_trim(struct device *device, void *data, uint64_t size_bytes)
{
    struct fake_device *fake = fake_of(device);
    assert((uintptr_t)data % FAKE_PAGE_BYTES == 0 && size_bytes % FAKE_PAGE_BYTES == 0);
    fake->free_bytes += size_bytes;
    if (!fake->skips_products)
        memset(data, 0xff, size_bytes);
}

static void memory_destroy(struct device *device, enum memory kind, void *data, uint64_t size_bytes)
{
    (void)device, (void)kind, (void)size_bytes;
    free(data);
}

static bool pin(struct device *device, void *data, uint64_t size_bytes)
{
    (void)device;
    return data && size_bytes;
}

static void unpin(struct device *device, void *data)
{
    (void)device;
    (void)data;
}

static bool write_memory(struct device *device, void *to, const void *from, uint64_t size_bytes)
{
    fake_of(device)->writes++;
    memcpy(to, from, size_bytes);
    return true;
}

static void *element(const struct matrix *matrix, int64_t row, int64_t col)
{
    return matrix_window(matrix, row, col, 1, 1).data;
}

static float load(const struct matrix *matrix, int64_t row, int64_t col, float absent)
{
    return matrix->data ? (float)number_load(matrix->type, element(matrix, row, col)) : absent;
}

static float load_term(const struct problem *p, int64_t i, int64_t j, int64_t at)
{
    uint16_t decoded;
    struct matrix b = matrix_window(&p->b, at, j, 1, 1);
    if (p->b_coding)
        b = decode_block(p->b_coding, &b, &decoded);
    const float term = load(&p->a, i, at, 0) * (float)number_load(b.type, b.data);
    if (!p->has_block_scales)
        return term;
    return term * load(&p->scale_a, i, at / SCALE_BLOCK, 0) *
           load(&p->scale_b, at / SCALE_BLOCK, j / SCALE_BLOCK, 0);
}

static void multiply(const struct problem *p)
{
    const int64_t k = p->a.data ? p->a.cols : 0;
    for (int64_t i = 0; i < p->d.rows; i++) {
        for (int64_t j = 0; j < p->d.cols; j++) {
            float sum = 0;
            for (int64_t step = 0; step < k; step++) {
                const int64_t at = p->summation ? k - 1 - step : step;
                sum += load_term(p, i, j, at);
            }
            sum = (sum + load(&p->carry, i, j, 0)) * (float)p->alpha;
            if (!p->has_block_scales)
                sum = sum * load(&p->scale_a, i, 0, 1) * load(&p->scale_b, 0, j, 1);
            sum += (float)p->beta * load(&p->c, i, j, 0) + load(&p->bias, 0, j, 0);
            number_store(p->d.type, element(&p->d, i, j), sum);
        }
    }
}

static void multiply_groups(const struct fake_device *fake, const struct problem *problem)
{
    const int64_t end = problem_length(problem, problem_ragged_axis(problem));
    int64_t start = problem->lead;
    for (int32_t group = 0; group < problem->sizes.cols; group++) {
        const int64_t size = problem->sizes.data ? problem_group_size(problem, group) : end - start;
        if (size < 0 || size > end - start) {
            *problem->fault = (struct ragged_fault){1, group, size};
            return;
        }
        struct problem one = *problem;
        problem_take_group(&one, group, start, size);
        if (!fake->skips_products)
            multiply(&one);
        start += size;
    }
    if (problem->ragged == RAGGED_M && !fake->skips_products) {
        const struct matrix rest =
            matrix_window(&problem->d, start, 0, end - start, problem->d.cols);
        matrix_copy(&rest, &(struct matrix){0});
    }
}

static void carry_out_stage(const struct fake_device *fake, const struct stage *stage)
{
    for (size_t i = 0; i < stage->copy_in_count; i++)
        matrix_copy(&stage->copies_in[i].to, &stage->copies_in[i].from);
    /* Backwards, since a stage promises no order. */
    for (size_t i = stage->problem_count; i-- > 0;) {
        struct problem problem = stage->problems[i];
        const bool is_readable = layout_adopt(&rule, &problem.a) &&
                                 (problem.b_coding || layout_adopt(&rule, &problem.b));
        assert(!problem.a.data || is_readable);
        if (problem.ragged)
            multiply_groups(fake, &problem);
        else if (!fake->skips_products)
            multiply(&problem);
    }
    for (size_t i = stage->pass_count; i-- > 0;)
        cpu_pass_run(&stage->passes[i]);
    for (size_t i = 0; i < stage->copy_out_count; i++)
        matrix_copy(&stage->copies_out[i].to, &stage->copies_out[i].from);
}

static void carry_out(const struct fake_device *fake, struct fake_lane *queue, uint64_t number)
{
    const struct launch *launch = queue->launches[number % LANE_DEPTH];
    if (queue->done[number % LANE_DEPTH] || fake->skips_copies)
        return;
    if (number + 1 < queue->submitted &&
        queue->launches[(number + 1) % LANE_DEPTH]->order == LAUNCH_OVERLAPS)
        carry_out(fake, queue, number + 1);
    for (size_t i = 0; i < launch->stage_count; i++)
        carry_out_stage(fake, &launch->stages[i]);
    queue->done[number % LANE_DEPTH] = true;
}

static uint64_t time_ns(const struct fake_device *fake, const struct launch *launch)
{
    uint64_t total_ns = 1;
    for (const struct stage *stage = launch->stages; stage < launch->stages + launch->stage_count;
         stage++) {
        for (size_t i = 0; i < stage->problem_count; i++)
            total_ns += cost_ns(&fake->device, &stage->problems[i]) *
                        (stage->problems[i].a.cols == fake->slow_depth ? 10 : 1);
        for (size_t i = 0; i < stage->copy_in_count; i++)
            total_ns += matrix_bytes(&stage->copies_in[i].to) / COPY_BYTES_PER_NS;
        for (size_t i = 0; i < stage->pass_count; i++)
            if (stage->passes[i].kind == PASS_SELECT)
                total_ns += 4 * matrix_bytes(&stage->passes[i].from) / COPY_BYTES_PER_NS;
    }
    return total_ns;
}

static enum status submit(struct device *device, enum lane lane, const struct launch *launch,
                          struct error *error)
{
    struct fake_device *fake = fake_of(device);
    struct fake_lane *queue = &fake->lanes[lane];
    const uint64_t length_ns = time_ns(fake, launch);
    (void)error;
    assert(queue->submitted - queue->ended < LANE_DEPTH);
    fake->overlaps += lane != LANE_COMPUTE && fake->lanes[LANE_COMPUTE].free_ns > *fake->now_ns;
    fake->stages += lane == LANE_COMPUTE ? launch->stage_count : 0;
    fake->longest_ns = MAX(fake->longest_ns, length_ns);
    queue->free_ns = MAX(queue->free_ns, *fake->now_ns) + length_ns;
    fake->overlapping += launch->order == LAUNCH_OVERLAPS;
    queue->launches[queue->submitted % LANE_DEPTH] = launch;
    queue->done[queue->submitted % LANE_DEPTH] = false;
    queue->end_ns[queue->submitted++ % LANE_DEPTH] = queue->free_ns;
    return STATUS_OK;
}

static enum status poll_lane(struct device *device, enum lane lane, uint64_t *ended,
                             struct error *error)
{
    struct fake_device *fake = fake_of(device);
    struct fake_lane *queue = &fake->lanes[lane];
    if (fake->broken)
        return failure(error, STATUS_DEVICE_LOST, "it broke");
    while (!fake->stopped && queue->ended < queue->submitted &&
           queue->end_ns[queue->ended % LANE_DEPTH] <= *fake->now_ns)
        carry_out(fake, queue, queue->ended++);
    *ended = queue->ended;
    return STATUS_OK;
}

uint64_t fake_device_next_ns(const struct fake_device *fake)
{
    uint64_t next_ns = UINT64_MAX;
    for (const struct fake_lane *queue = fake->lanes; queue < fake->lanes + LANE_COUNT; queue++)
        if (!fake->stopped && queue->ended < queue->submitted &&
            queue->end_ns[queue->ended % LANE_DEPTH] < next_ns)
            next_ns = queue->end_ns[queue->ended % LANE_DEPTH];
    return next_ns;
}

void fake_device_init(struct fake_device *fake, const uint64_t *now_ns)
{
    static const struct device_ops ops = {.layout = layout,
                                          .summation = summation,
                                          .slice = slice,
                                          .cost_ns = cost_ns,
                                          .memory_create = memory_create,
                                          .memory_trim = memory_trim,
                                          .memory_destroy = memory_destroy,
                                          .pin = pin,
                                          .unpin = unpin,
                                          .write = write_memory,
                                          .submit = submit,
                                          .poll = poll_lane};
    *fake = (struct fake_device){.device = {.ops = &ops,
                                            .name = "fake",
                                            .memory_bytes = MEMORY_BYTES,
                                            .page_bytes = FAKE_PAGE_BYTES,
                                            .quantum_ns = FAKE_QUANTUM_NS,
                                            .bus_bytes_per_ns = COPY_BYTES_PER_NS,
                                            .copy_bytes_per_ns = COPY_BYTES_PER_NS,
                                            .stacks = true},
                                 .now_ns = now_ns,
                                 .free_bytes = MEMORY_BYTES};
}

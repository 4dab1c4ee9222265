#include "tests/unit/core/fake_device.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "proto/list.h"
#include "proto/number.h"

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
    (void)device;
    (void)problem;
    (void)operand;
    return rule;
}

static uint32_t summation(const struct device *device, const struct problem *problem)
{
    (void)device;
    return problem->d.rows > 8; /* Backwards when 1: a wrong stack then changes bits. */
}

static struct slice_shape slice(const struct device *device, const struct problem *problem)
{
    (void)device;
    return (struct slice_shape){problem->ragged ? INT64_MAX : FAKE_SLICE_SIDE, FAKE_SLICE_SIDE,
                                problem->ragged ? INT64_MAX : FAKE_SLICE_DEPTH};
}

/* A full slice takes 204 µs, of which reading B is 8. */
static uint64_t cost_ns(const struct device *device, const struct problem *problem)
{
    const double weight = (double)problem->b.rows * (double)problem->b.cols;
    const double cost = weight / 4 + weight * (double)problem->d.rows * 3 / 64;
    (void)device;
    return cost < 1e9 ? (uint64_t)cost : 1000000000;
}

static void *memory_create(struct device *device, enum memory kind, uint64_t size_bytes)
{
    struct fake_device *fake = fake_of(device);
    if (kind == MEMORY_DEVICE && size_bytes > fake->free_bytes)
        return NULL;
    void *data = aligned_alloc(256, size_bytes);
    if (data && kind == MEMORY_DEVICE) {
        fake->free_bytes -= size_bytes;
        if (!fake->skips_products)
            memset(data, 0xff, size_bytes);
    }
    return data;
}

static void memory_destroy(struct device *device, enum memory kind, void *data, uint64_t size_bytes)
{
    fake_of(device)->free_bytes += kind == MEMORY_DEVICE ? size_bytes : 0;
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

static void multiply(const struct problem *p)
{
    const int64_t k = p->a.data ? p->a.cols : 0;
    for (int64_t i = 0; i < p->d.rows; i++) {
        for (int64_t j = 0; j < p->d.cols; j++) {
            float sum = 0;
            for (int64_t step = 0; step < k; step++) {
                const int64_t at = p->summation ? k - 1 - step : step;
                sum += load(&p->a, i, at, 0) * load(&p->b, at, j, 0);
            }
            sum = (sum + load(&p->carry, i, j, 0)) * (float)p->alpha;
            sum = sum * load(&p->scale_a, i, 0, 1) * load(&p->scale_b, 0, j, 1);
            sum += (float)p->beta * load(&p->c, i, j, 0) + load(&p->bias, 0, j, 0);
            number_store(p->d.type, element(&p->d, i, j), sum);
        }
    }
}

static void carry_out(const struct fake_device *fake, const struct batch *batch)
{
    for (size_t i = 0; i < batch->copy_in_count; i++)
        matrix_copy(&batch->copies_in[i].to, &batch->copies_in[i].from);
    /* Backwards, since a batch promises no order. */
    for (size_t i = batch->problem_count; i-- > 0;) {
        struct problem problem = batch->problems[i];
        const bool is_readable = layout_adopt(&rule, &problem.a) && layout_adopt(&rule, &problem.b);
        assert(!problem.a.data || is_readable);
        if (!fake->skips_products && !problem.ragged)
            multiply(&problem);
        if (problem.ragged && load(&problem.sizes, 0, 0, 0) < 0)
            *problem.fault = (struct ragged_fault){.found = 1, .size = -1};
    }
    for (size_t i = 0; i < batch->copy_out_count; i++)
        matrix_copy(&batch->copies_out[i].to, &batch->copies_out[i].from);
}

static enum status submit(struct device *device, enum lane lane, const struct batch *batch,
                          struct error *error)
{
    struct fake_device *fake = fake_of(device);
    struct fake_lane *queue = &fake->lanes[lane];
    (void)error;
    assert(queue->submitted - queue->ended < LANE_DEPTH);
    fake->overlaps += lane != LANE_COMPUTE && fake->lanes[LANE_COMPUTE].free_ns > *fake->now_ns;
    queue->free_ns = (queue->free_ns > *fake->now_ns ? queue->free_ns : *fake->now_ns) + 1;
    for (size_t i = 0; i < batch->problem_count; i++)
        queue->free_ns += cost_ns(device, &batch->problems[i]);
    for (size_t i = 0; i < batch->copy_in_count; i++)
        queue->free_ns += matrix_bytes(&batch->copies_in[i].to) / COPY_BYTES_PER_NS;
    queue->batches[queue->submitted % LANE_DEPTH] = batch;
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
        carry_out(fake, queue->batches[queue->ended++ % LANE_DEPTH]);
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
                                          .memory_destroy = memory_destroy,
                                          .pin = pin,
                                          .unpin = unpin,
                                          .write = write_memory,
                                          .submit = submit,
                                          .poll = poll_lane};
    *fake = (struct fake_device){.device = {.ops = &ops,
                                            .name = "fake",
                                            .memory_bytes = MEMORY_BYTES,
                                            .quantum_ns = FAKE_QUANTUM_NS,
                                            .stacks = true},
                                 .now_ns = now_ns,
                                 .free_bytes = MEMORY_BYTES};
}

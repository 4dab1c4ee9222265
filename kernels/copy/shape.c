#include "kernels/copy/shape.h"

#include "proto/base/limits.h"

enum {
    SHORTEST_LINE_BYTES = 16,
    SHORTEST_TILE_SIDE = 8
};

static int64_t divide_up(int64_t value, int64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

/* An axis of length 1 gets a stride of 0, which spoils no alignment. */
static struct copy_strides strides_of(const struct matrix *matrix, int64_t size)
{
    return (struct copy_strides){matrix->groups > 1 ? matrix->group_stride * size : 0,
                                 matrix->rows > 1 ? matrix->row_stride * size : 0,
                                 matrix->cols > 1 ? matrix->col_stride * size : 0};
}

/* The largest power of two, up to a vector, that divides everything or-ed into `bits`. */
static uint16_t alignment_of(uint64_t bits)
{
    return (uint16_t)(1U << __builtin_ctzll(bits | COPY_VECTOR_BYTES));
}

static bool is_packed(const struct matrix *matrix)
{
    return matrix->col_stride == 1 && matrix->row_stride == matrix->cols;
}

/* Puts the shorter step of `to` along the rows, and joins rows that follow one another. */
static struct copy straighten(const struct copy *copy)
{
    struct copy straight = *copy;
    if (!copy->from.data) {
        straight.from = copy->to;
        straight.from.data = NULL;
    }
    if (matrix_is_column_major(&straight.to)) {
        straight.to = matrix_transposed(&straight.to);
        straight.from = matrix_transposed(&straight.from);
    }
    const int64_t count = straight.to.rows * straight.to.cols;
    if (is_packed(&straight.to) && is_packed(&straight.from) && count <= LIMIT_DIMENSION) {
        straight.to.rows = straight.from.rows = 1;
        straight.to.cols = straight.from.cols = count;
    }
    return straight;
}

static void plan_slots(struct copy_shape *shape, enum copy_method method, int64_t row_slots)
{
    shape->method = method;
    shape->row_slots = (uint32_t)row_slots;
    shape->group_chunks = (uint32_t)divide_up(row_slots * shape->rows, COPY_CHUNK_SLOTS);
}

static void plan_lines(struct copy_shape *shape, const void *to)
{
    const int64_t align_bytes =
        alignment_of((uintptr_t)to | (uint64_t)(shape->to.group_bytes | shape->to.row_bytes));
    shape->cols *= shape->element_bytes;
    /* A line may start this far into its first vector. */
    const int64_t lead_bytes = COPY_VECTOR_BYTES - align_bytes;
    plan_slots(shape, COPY_LINES, divide_up(lead_bytes + shape->cols, COPY_VECTOR_BYTES));
}

static void plan_tiles(struct copy_shape *shape, uint64_t addresses)
{
    const int64_t side = COPY_TILE_SIDE(shape->element_bytes);
    shape->method = COPY_TILES;
    shape->row_slots = (uint32_t)divide_up(shape->cols, side);
    shape->group_chunks = shape->row_slots * (uint32_t)divide_up(shape->rows, side);
    if (shape->to.col_bytes == shape->element_bytes &&
        shape->from.row_bytes == shape->element_bytes)
        shape->align_bytes =
            alignment_of(addresses | (uint64_t)(shape->to.group_bytes | shape->to.row_bytes |
                                                shape->from.group_bytes | shape->from.col_bytes));
}

struct copy_shape copy_shape_plan(const struct copy *copy)
{
    const struct copy straight = straighten(copy);
    const struct matrix *to = &straight.to, *from = &straight.from;
    const int64_t size = (int64_t)element_size(to->type);
    const uint64_t addresses = (uintptr_t)to->data | (uintptr_t)from->data;
    struct copy_shape shape = {.to = strides_of(to, size),
                               .from = strides_of(from, size),
                               .cols = to->cols,
                               .rows = (uint32_t)to->rows,
                               .element_bytes = (uint16_t)size,
                               .align_bytes = alignment_of(addresses | (uint64_t)size)};
    if (to->col_stride == 1 && from->col_stride == 1 && to->cols * size >= SHORTEST_LINE_BYTES)
        plan_lines(&shape, to->data);
    else if (matrix_is_column_major(from) && shape.align_bytes == size &&
             to->rows >= SHORTEST_TILE_SIDE && to->cols >= SHORTEST_TILE_SIDE)
        plan_tiles(&shape, addresses);
    else
        plan_slots(&shape, COPY_ELEMENTS, to->cols);
    shape.chunks = shape.group_chunks * (uint32_t)to->groups;
    return shape;
}

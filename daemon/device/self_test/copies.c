#include "daemon/device/self_test/copies.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_COPIES = 450
};

/* Lengths on both sides of each size of kernel parameters, with sides that keep the bytes few. */
static const struct {
    int count, longest_side;
} lists[COPY_LIST_LENGTHS] = {{1, 600}, {3, 300},  {12, 140},
                              {40, 70}, {120, 40}, {MOST_COPIES, 20}};

static const struct {
    const char *name;
    enum lane lane;
    bool from_host, to_host;
} routes[ROUTE_COUNT] = {
    [ROUTE_GATHER] = {"gather", LANE_COMPUTE, true, false},
    [ROUTE_REPACK] = {"repack", LANE_COMPUTE, false, false},
    [ROUTE_SCATTER] = {"scatter", LANE_COMPUTE, false, true},
    [ROUTE_UPLOAD] = {"upload", LANE_UPLOAD, true, false},
    [ROUTE_DOWNLOAD] = {"download", LANE_DOWNLOAD, false, true},
};

const char *route_name(enum route route)
{
    return routes[route].name;
}

static int64_t draw(uint64_t *state, int64_t bound)
{
    *state = scramble(*state, 0);
    return (int64_t)(*state >> 8) % bound;
}

static struct matrix draw_shape(uint64_t *state, int longest_side)
{
    static const enum element types[] = {ELEMENT_INT8, ELEMENT_BF16, ELEMENT_F32, ELEMENT_F64};
    struct matrix shape = {.type = types[draw(state, 4)]};
    shape.groups = draw(state, 4) == 0 ? 2 : 1;
    shape.rows = draw(state, 8) == 0 ? 1 : 1 + draw(state, longest_side);
    shape.cols = draw(state, 8) == 0 ? 1 : 1 + draw(state, longest_side);
    return shape;
}

static struct matrix draw_layout(struct rig *rig, uint64_t *state, const struct matrix *shape,
                                 bool may_repeat)
{
    const bool aligned = draw(state, 2), column_major = draw(state, 3) == 0;
    struct matrix matrix = matrix_packed(shape, column_major, aligned ? 16 : 1);
    switch (draw(state, 12)) {
    case 0:
        matrix.row_stride *= -1;
        break;
    case 1:
        matrix.col_stride *= -1;
        break;
    case 2:
        matrix.group_stride *= 2, matrix.row_stride *= 2, matrix.col_stride *= 2;
        break;
    case 3:
        matrix.row_stride *= !may_repeat;
        break;
    default:
        break;
    }
    const int64_t unit_bytes = draw(state, 8) == 0 ? 1 : (int64_t)element_size(shape->type);
    rig_place(rig, &matrix, aligned ? 0 : (size_t)(draw(state, 16) * unit_bytes));
    return matrix;
}

/* Runs of one shape are what a stage mostly holds. */
static void draw_list(struct rig *rig, uint64_t seed, struct copy *copies, int count, int side)
{
    const bool alike = seed / COPY_LIST_LENGTHS % 3 == 2;
    rig_clear(rig);
    for (int i = 0; i < count; i++) {
        uint64_t state = scramble(seed, alike ? i / 50 : i);
        const struct matrix shape = draw_shape(&state, side);
        copies[i].to = draw_layout(rig, &state, &shape, false);
        copies[i].from = draw_layout(rig, &state, &shape, true);
        if (draw(&state, 10) == 0)
            copies[i].from.data = NULL;
    }
    for (size_t offset = 0; offset < rig->used_bytes; offset += sizeof(uint64_t))
        memcpy(rig->before + offset, &(uint64_t){scramble(seed, offset)}, sizeof(uint64_t));
}

static enum status run_list(struct rig *rig, enum route route, const struct copy *copies, int count,
                            struct error *error)
{
    struct copy routed[MOST_COPIES];
    for (int i = 0; i < count; i++) {
        char *to = routes[route].to_host ? rig->after : rig->memory;
        char *from = routes[route].from_host ? rig->before : rig->memory;
        routed[i] =
            (struct copy){rig_view(rig, to, &copies[i].to), rig_view(rig, from, &copies[i].from)};
    }
    const struct stage stage = route == ROUTE_SCATTER
                                   ? (struct stage){.copies_out = routed, .copy_out_count = count}
                                   : (struct stage){.copies_in = routed, .copy_in_count = count};
    memcpy(rig->after, rig->before, rig->used_bytes);
    if (rig_upload(rig, error) || rig_run(rig, routes[route].lane, &stage, error))
        return error->status;
    return routes[route].to_host ? STATUS_OK : rig_download(rig, error);
}

static enum status blame(const struct rig *rig, const struct copy *copies, int count,
                         int64_t offset, struct error *error)
{
    const char *byte = rig->memory + offset;
    int index = 0;
    while (index + 1 < count &&
           (char *)copies[index + 1].to.data + matrix_extent(&copies[index + 1].to).first <= byte)
        index++;
    const struct matrix *to = &copies[index].to, *from = &copies[index].from;
    return failure(error, STATUS_DEVICE_LOST,
                   "byte %td of copy %d of %d is wrong: %" PRId64 "x%" PRId64 "x%" PRId64
                   " %s from %p with strides %" PRId64 ", %" PRId64 " to %p with strides %" PRId64
                   ", %" PRId64,
                   byte - (char *)to->data, index, count, to->groups, to->rows, to->cols,
                   element_name(to->type), from->data, from->row_stride, from->col_stride, to->data,
                   to->row_stride, to->col_stride);
}

enum status copies_check(struct rig *rig, enum route route, unsigned seed, struct error *error)
{
    struct copy copies[MOST_COPIES] = {0};
    const int count = lists[seed % COPY_LIST_LENGTHS].count;
    draw_list(rig, seed, copies, count, lists[seed % COPY_LIST_LENGTHS].longest_side);
    char *expected = malloc(rig->used_bytes);
    if (!expected)
        return failure(error, STATUS_NO_MEMORY, "no memory for the expected bytes");
    memcpy(expected, rig->before, rig->used_bytes);
    for (int i = 0; i < count; i++) {
        const struct matrix to = rig_view(rig, expected, &copies[i].to);
        const struct matrix from = rig_view(rig, rig->before, &copies[i].from);
        matrix_copy(&to, &from);
    }
    /* The comparison follows the stage's end at once, to catch a flag that outruns the data. */
    enum status status = run_list(rig, route, copies, count, error);
    const int64_t offset = status == STATUS_OK ? rig_difference(rig, rig->after, expected) : -1;
    if (offset >= 0)
        status = blame(rig, copies, count, offset, error);
    free(expected);
    return status;
}

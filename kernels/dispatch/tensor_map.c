#include "kernels/dispatch/tensor_map.h"

#include <cuda_runtime_api.h>

enum {
    RANK = 4
};

/* Dimension 0 is contiguous, so strides_bytes[0] is unused. A box is 128 bytes of `box_lines`. */
struct geometry {
    enum element type;
    uintptr_t base;
    cuuint64_t extents[RANK], strides_bytes[RANK];
    cuuint32_t box_lines;
};

int map_encoder_find(map_encoder *encode)
{
    enum cudaDriverEntryPointQueryResult found;
    const cudaError_t result = cudaGetDriverEntryPointByVersion(
        "cuTensorMapEncodeTiled", (void **)encode, 12000, cudaEnableDefault, &found);
    if (result == cudaSuccess && found != cudaDriverEntryPointSuccess)
        return cudaErrorSymbolNotFound;
    return (int)result;
}

static struct geometry geometry_of_lines(void *data, enum element type, int32_t length,
                                         int32_t lines, int64_t stride, int32_t box_lines)
{
    const cuuint64_t stride_bytes = (cuuint64_t)stride * element_size(type);
    return (struct geometry){type,
                             (uintptr_t)data,
                             {(cuuint64_t)length, (cuuint64_t)lines, 1, 1},
                             {0, stride_bytes, SM90_ALIGN_BYTES, SM90_ALIGN_BYTES},
                             (cuuint32_t)box_lines};
}

/* TMA clips a box only at a map's edge, but a ragged group ends anywhere. So dimension 1 becomes a
 * window of one box, and dimension 2, with the same stride, says where the window ends. The box at
 * (box_lines - count, first + count) is then the `count` lines from `first`, and nothing more. No
 * line before the operand is ever addressed. */
static void make_window(struct geometry *geometry)
{
    geometry->base -= geometry->box_lines * geometry->strides_bytes[1];
    geometry->extents[2] = geometry->extents[1] + 1;
    geometry->strides_bytes[2] = geometry->strides_bytes[1];
    geometry->extents[1] = geometry->box_lines;
}

static void add_groups(struct geometry *geometry, int dimension, int32_t groups, int64_t stride)
{
    if (stride == 0)
        return;
    geometry->extents[dimension] = (cuuint64_t)groups;
    geometry->strides_bytes[dimension] = (cuuint64_t)stride * element_size(geometry->type);
}

static int encode_geometry(map_encoder encode, const struct geometry *geometry, void *map)
{
    /* TMA rounds f32 to tf32, where wgmma would truncate. It only moves the other types. */
    const size_t size = element_size(geometry->type);
    const CUtensorMapDataType type = size == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                     : size == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                 : CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
    const cuuint32_t box[RANK] = {(cuuint32_t)(SM90_LINE_BYTES / size), geometry->box_lines, 1, 1};
    static const cuuint32_t steps[RANK] = {1, 1, 1, 1};
    const CUresult result = encode(
        map, type, RANK, (void *)geometry->base, geometry->extents, geometry->strides_bytes + 1,
        box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

int map_a(map_encoder encode, const struct sm90_task *entry, void *map)
{
    const struct task *task = &entry->task;
    struct geometry geometry = entry->a_transposed
                                   ? geometry_of_lines(task->a.data, task->a_type, task->m, task->k,
                                                       task->a.col_stride, SM90_PANEL)
                                   : geometry_of_lines(task->a.data, task->a_type, task->k, task->m,
                                                       task->a.row_stride, entry->a_box_lines);
    if (task->ragged == RAGGED_K)
        make_window(&geometry);
    return encode_geometry(encode, &geometry, map);
}

int map_b(map_encoder encode, const struct sm90_task *entry, void *map)
{
    const struct task *task = &entry->task;
    struct geometry geometry = entry->b_transposed
                                   ? geometry_of_lines(task->b.data, task->b_type, task->n, task->k,
                                                       task->b.row_stride, SM90_PANEL)
                                   : geometry_of_lines(task->b.data, task->b_type, task->k, task->n,
                                                       task->b.col_stride, entry->b_box_lines);
    if (task->ragged == RAGGED_K) {
        make_window(&geometry);
    } else if (task->b_offsets) {
        /* Two dimensions together reach every aligned address, so one map serves any list. */
        geometry.extents[2] = 1 << SM90_OFFSET_LOW_BITS;
        geometry.extents[3] = 1 << 24;
        geometry.strides_bytes[3] = (cuuint64_t)SM90_ALIGN_BYTES << SM90_OFFSET_LOW_BITS;
    } else {
        add_groups(&geometry, 2, task->groups, task->b.group_stride);
    }
    return encode_geometry(encode, &geometry, map);
}

int map_d(map_encoder encode, const struct sm90_task *entry, void *map)
{
    const struct task *task = &entry->task;
    struct geometry geometry = geometry_of_lines(task->d.data, task->d_type, task->n, task->m,
                                                 task->d.row_stride, SM90_STORE_ROWS);
    make_window(&geometry);
    add_groups(&geometry, 3, task->groups, task->d.group_stride);
    return encode_geometry(encode, &geometry, map);
}

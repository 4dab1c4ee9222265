#include "kernels/sm90/dispatch/tensor_map.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/common/dispatch/driver.h"
#include "kernels/common/tile.h"

enum {
    RANK = 4,
    MEMO_COUNT = 4096,
    INDEX_BITS = 14
};

/* All that a map depends on, with no padding. Dimension 0 is contiguous, so strides_bytes[0] is the
 * size of an element. A box is `line_bytes` of each of `box_lines`. */
struct geometry {
    uint64_t base;
    cuuint64_t extents[RANK], strides_bytes[RANK];
    uint16_t box_lines, line_bytes;
    uint16_t rank;
    uint16_t tf32; /* TMA rounds f32 to tf32, where wgmma would truncate. */
};

/* Encoding takes the driver 150 ns, which is most of what a small problem costs the host. Weights
 * and scratch addresses recur, and a map holds no more than its geometry, so it never goes stale.
 */
struct memo {
    CUtensorMap map;
    struct geometry geometry;
};

/* Memos are kept in the order of their making. A list that recurs asks for them in that order, so
 * it reads them in one sweep, and finds even those that have lost their place in the index. */
struct map_encoder {
    struct memo memos[MEMO_COUNT];
    uint16_t index[1 << INDEX_BITS]; /* The latest memo for each hash. */
    uint32_t oldest, last_used;
    PFN_cuTensorMapEncodeTiled_v12000 encode;
};

int map_encoder_create(struct map_encoder **encoder)
{
    void *function;
    const cudaError_t result = driver_find("cuTensorMapEncodeTiled", &function);
    if (result != cudaSuccess)
        return (int)result;

    *encoder = aligned_alloc(alignof(struct map_encoder), sizeof **encoder);
    if (!*encoder)
        return cudaErrorMemoryAllocation;
    memset(*encoder, 0, sizeof **encoder);
    (*encoder)->encode = (PFN_cuTensorMapEncodeTiled_v12000)function;
    return cudaSuccess;
}

void map_encoder_destroy(struct map_encoder *encoder)
{
    free(encoder);
}

static struct geometry geometry_of_lines(void *data, enum element type, int32_t length,
                                         int32_t lines, int64_t stride, int32_t box_lines)
{
    const cuuint64_t size = element_size(type);
    return (struct geometry){
        .base = (uintptr_t)data,
        .extents = {(cuuint64_t)length, (cuuint64_t)lines, 1, 1},
        .strides_bytes = {size, (cuuint64_t)stride * size, SM90_ALIGN_BYTES, SM90_ALIGN_BYTES},
        .box_lines = (uint16_t)box_lines,
        .line_bytes = SM90_LINE_BYTES,
        .rank = RANK,
    };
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
    geometry->strides_bytes[dimension] = (cuuint64_t)stride * geometry->strides_bytes[0];
}

/* Two dimensions together reach every aligned address, so one map serves any list. */
static void add_weights(struct geometry *geometry, bool is_list, int32_t groups, int64_t stride)
{
    if (!is_list) {
        add_groups(geometry, 2, groups, stride);
        return;
    }
    geometry->extents[2] = 1 << SM90_OFFSET_LOW_BITS;
    geometry->extents[3] = 1 << 24;
    geometry->strides_bytes[3] = (cuuint64_t)SM90_ALIGN_BYTES << SM90_OFFSET_LOW_BITS;
}

static CUresult encode_geometry(const struct map_encoder *encoder, const struct geometry *geometry,
                                CUtensorMap *map)
{
    const cuuint64_t size = geometry->strides_bytes[0];
    const CUtensorMapDataType type = geometry->tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                     : size == 4    ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                     : size == 2    ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                    : CU_TENSOR_MAP_DATA_TYPE_UINT8;
    const cuuint32_t box[RANK] = {(cuuint32_t)(geometry->line_bytes / size), geometry->box_lines, 1,
                                  1};
    const CUtensorMapSwizzle swizzle =
        geometry->line_bytes < SM90_LINE_BYTES    ? CU_TENSOR_MAP_SWIZZLE_64B
        : geometry->line_bytes == SM90_LINE_BYTES ? CU_TENSOR_MAP_SWIZZLE_128B
                                                  : CU_TENSOR_MAP_SWIZZLE_NONE;
    static const cuuint32_t steps[RANK] = {1, 1, 1, 1};
    return encoder->encode(map, type, geometry->rank, (void *)(uintptr_t)geometry->base,
                           geometry->extents, geometry->strides_bytes + 1, box, steps,
                           CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                           CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static bool holds(const struct memo *memo, const struct geometry *geometry)
{
    return memcmp(&memo->geometry, geometry, sizeof *geometry) == 0;
}

/* NULL if the driver refuses the geometry. */
static const struct memo *find_or_encode(struct map_encoder *encoder,
                                         const struct geometry *geometry)
{
    const uint64_t key = geometry->base + (geometry->extents[1] << 40) + geometry->box_lines;
    uint16_t *place = &encoder->index[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - INDEX_BITS)];
    if (holds(&encoder->memos[*place], geometry))
        return &encoder->memos[*place];

    struct memo *memo = &encoder->memos[encoder->oldest];
    memo->geometry.rank = 0;
    if (encode_geometry(encoder, geometry, &memo->map) != CUDA_SUCCESS)
        return NULL;
    memo->geometry = *geometry;
    *place = (uint16_t)encoder->oldest;
    encoder->oldest = (encoder->oldest + 1) % MEMO_COUNT;
    return memo;
}

static int write_map(struct map_encoder *encoder, const struct geometry *geometry, void *map)
{
    const struct memo *memo = &encoder->memos[(encoder->last_used + 1) % MEMO_COUNT];
    if (!holds(memo, geometry))
        memo = find_or_encode(encoder, geometry);
    if (!memo)
        return cudaErrorInvalidValue;
    encoder->last_used = (uint32_t)(memo - encoder->memos);
    memcpy(map, &memo->map, sizeof memo->map);
    return cudaSuccess;
}

static int write_input_map(struct map_encoder *encoder, const struct task *task,
                           struct sm90_boxes boxes, struct geometry *geometry, void *map)
{
    geometry->tf32 = task->a_type == ELEMENT_F32;
    if (boxes.flat)
        geometry->rank = 2;
    if (task->ragged == RAGGED_K && boxes.transposed)
        make_window(geometry);
    return write_map(encoder, geometry, map);
}

int map_a(struct map_encoder *encoder, const struct sm90_task *entry, void *map)
{
    const struct task *task = &entry->task;
    struct geometry geometry = entry->a_boxes.transposed
                                   ? geometry_of_lines(task->a.data, task->a_type, task->m, task->k,
                                                       task->a.col_stride, SM90_PANEL)
                                   : geometry_of_lines(task->a.data, task->a_type, task->k, task->m,
                                                       task->a.row_stride, entry->a_boxes.lines);
    return write_input_map(encoder, task, entry->a_boxes, &geometry, map);
}

int map_b(struct map_encoder *encoder, const struct sm90_task *entry, void *map)
{
    const struct task *task = &entry->task;
    struct geometry geometry = entry->b_boxes.transposed
                                   ? geometry_of_lines(task->b.data, task->b_type, task->n, task->k,
                                                       task->b.row_stride, SM90_PANEL)
                                   : geometry_of_lines(task->b.data, task->b_type, task->k, task->n,
                                                       task->b.col_stride, entry->b_boxes.lines);
    add_weights(&geometry, task->b_offsets, task->groups, task->b.group_stride);
    return write_input_map(encoder, task, entry->b_boxes, &geometry, map);
}

/* GPTQ's lines are words, since a box has at most 256 elements across. Any other's are bytes. */
static struct geometry geometry_of_codes(const struct task *task, enum sm90_decoder decoder,
                                         const struct annex_coding *coding)
{
    const struct annex_plane *plane = &coding->planes[PLANE_DATA];
    char *data = (char *)plane->data;
    const int32_t row = coding->row, col = coding->col, word_bytes = sizeof(uint32_t);
    if (decoder == SM90_GPTQ)
        return geometry_of_lines(data + row * plane->row_stride + col / 8 * plane->col_stride,
                                 ELEMENT_UINT32, task->n, tile_cover(task->k, 8),
                                 plane->col_stride / word_bytes, SM90_CODED_DEPTH / 8);
    if (decoder == SM90_AWQ)
        return geometry_of_lines(data + row / 2 + col * plane->col_stride, ELEMENT_UINT8,
                                 tile_cover(task->n, 8) * word_bytes, task->k, plane->col_stride,
                                 SM90_CODED_DEPTH);
    const int32_t in_byte = coding->codes == CODES_BYTE ? 1 : 2;
    return geometry_of_lines(data + row * plane->row_stride + col / in_byte, ELEMENT_UINT8,
                             tile_cover(task->k, in_byte), task->n,
                             plane->row_stride * coding->row_step, task->tile_cols);
}

int map_codes(struct map_encoder *encoder, const struct sm90_task *entry,
              const struct annex_coding *coding, void *map)
{
    const struct annex_plane *plane = &coding->planes[PLANE_DATA];
    struct geometry geometry = geometry_of_codes(&entry->task, entry->codes->decoder, coding);
    geometry.line_bytes = (uint16_t)(SM90_CODES_BYTES(entry->codes->decoder) / SM90_BLOCK_COLS *
                                     entry->b_boxes.lines / geometry.box_lines);
    add_weights(&geometry, plane->offsets, entry->task.groups,
                plane->group_stride / (int64_t)geometry.strides_bytes[0]);
    return write_input_map(encoder, &entry->task, entry->b_boxes, &geometry, map);
}

int map_d(struct map_encoder *encoder, const struct sm90_task *entry, void *map)
{
    const struct task *task = &entry->task;
    struct geometry geometry = geometry_of_lines(task->d.data, task->d_type, task->n, task->m,
                                                 task->d.row_stride, entry->store_rows);
    make_window(&geometry);
    add_groups(&geometry, 3, task->groups, task->d.group_stride);
    return write_map(encoder, &geometry, map);
}

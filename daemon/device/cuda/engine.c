#include "daemon/device/cuda/engine.h"

#include "kernels/copy/shape.h"

/* A copy engine pays for each line, and the host for each group. */
enum {
    ENGINE_SHORTEST_LINE_BYTES = 256,
    ENGINE_MOST_GROUPS = 16,
    ENGINE_MOST_SPANS = 64,
    ENGINE_LONGEST_PITCH_BYTES = INT32_MAX
};

static bool pitch_suits_engine(int64_t pitch_bytes, int64_t line_bytes)
{
    return pitch_bytes >= line_bytes && pitch_bytes <= ENGINE_LONGEST_PITCH_BYTES;
}

static bool suits_engine(const struct copy *copy, const struct copy_shape *shape)
{
    if (!copy->from.data || shape->method != COPY_LINES || copy->to.groups > ENGINE_MOST_GROUPS)
        return false;
    return shape->rows == 1 || (shape->cols >= ENGINE_SHORTEST_LINE_BYTES &&
                                pitch_suits_engine(shape->to.row_bytes, shape->cols) &&
                                pitch_suits_engine(shape->from.row_bytes, shape->cols));
}

static cudaError_t copy_lines(cudaStream_t stream, void *to, const void *from,
                              const struct copy_shape *shape)
{
    if (shape->rows == 1)
        return cudaMemcpyAsync(to, from, shape->cols, cudaMemcpyDefault, stream);
    return cudaMemcpy2DAsync(to, shape->to.row_bytes, from, shape->from.row_bytes, shape->cols,
                             shape->rows, cudaMemcpyDefault, stream);
}

/* Copies with no gaps, which one call to the driver starts together. */
struct spans {
    void *to[ENGINE_MOST_SPANS];
    const void *from[ENGINE_MOST_SPANS];
    size_t sizes_bytes[ENGINE_MOST_SPANS];
    size_t count;
};

/* CUDA 12.8 has batched copies too, but a build that called them would fail on the drivers before
 * it. */
static cudaError_t copy_spans(cudaStream_t stream, const struct spans *spans)
{
#if CUDART_VERSION >= 13000
    struct cudaMemcpyAttributes attributes = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream,
                                              .flags = cudaMemcpyFlagPreferOverlapWithCompute};
    size_t first = 0;
    if (spans->count > 1)
        return cudaMemcpyBatchAsync(spans->to, spans->from, spans->sizes_bytes, spans->count,
                                    &attributes, &first, 1, stream);
#endif
    cudaError_t result = cudaSuccess;
    for (size_t i = 0; i < spans->count && result == cudaSuccess; i++)
        result = cudaMemcpyAsync(spans->to[i], spans->from[i], spans->sizes_bytes[i],
                                 cudaMemcpyDefault, stream);
    return result;
}

static enum status transfer(cudaStream_t stream, struct copier *copier, const struct copy *copy,
                            struct spans *spans, struct error *error)
{
    if (matrix_is_empty(&copy->to))
        return STATUS_OK;
    const struct copy_shape shape = copy_shape_plan(copy);
    if (!suits_engine(copy, &shape))
        return copier_run(copier, copy, 1, NULL, error);
    if (shape.rows == 1 && copy->to.groups == 1 && spans->count < ENGINE_MOST_SPANS) {
        spans->to[spans->count] = copy->to.data;
        spans->from[spans->count] = copy->from.data;
        spans->sizes_bytes[spans->count++] = shape.cols;
        return STATUS_OK;
    }
    for (int64_t group = 0; group < copy->to.groups; group++)
        if (cuda_status(copy_lines(stream, matrix_group(&copy->to, group).data,
                                   matrix_group(&copy->from, group).data, &shape),
                        "start a copy", error))
            return error->status;
    return STATUS_OK;
}

enum status engine_copy(cudaStream_t stream, struct copier *copier, const struct copy *copies,
                        size_t count, struct error *error)
{
    struct spans spans = {.count = 0};
    for (size_t i = 0; i < count; i++)
        if (transfer(stream, copier, &copies[i], &spans, error) != STATUS_OK)
            return error->status;
    return cuda_status(copy_spans(stream, &spans), "start copies", error);
}

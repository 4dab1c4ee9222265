/* The list of copies travels in the kernel's parameters, so no table has to cross to the device
 * first. Parameters cost the driver time by the byte: pieces share their shapes, and a short list
 * has a kernel of its own. */
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "kernels/common/kernel/start.cuh"
#include "kernels/copy/move.cuh"

extern "C" {
#include "kernels/copy/copy.h"
}

namespace copy_kernel
{

/* A longer copy gives each of its blocks several chunks. */
constexpr uint32_t MOST_PIECE_BLOCKS = 16384;

/* How far back to look for an equal shape. */
constexpr uint32_t RECENT_SHAPES = 8;

struct Piece {
    char *to;
    const char *from;
    uint32_t first_block;
    uint16_t blocks, shape;
};

struct Header {
    uint32_t pieces, shapes, blocks;
    copy_signal signal;
    uint32_t *ended_blocks; /* Zero between grids. */
};

template <uint32_t PieceRoom, uint32_t ShapeRoom> struct List {
    static constexpr uint32_t PIECE_ROOM = PieceRoom, SHAPE_ROOM = ShapeRoom;
    Header header;
    Piece pieces[PieceRoom];
    copy_shape shapes[ShapeRoom];
};

using ShortList = List<16, 3>;
using MediumList = List<128, 12>;
using LongList = List<384, 128>;

/* Pieces are mostly of one size, so the first guess is mostly right. */
template <typename L> __device__ const Piece &find_piece(const L &list)
{
    uint32_t low = 0, high = list.header.pieces, probe = blockIdx.x * high / gridDim.x;
    for (;; probe = (low + high) / 2) {
        const Piece &piece = list.pieces[probe];
        if (blockIdx.x < piece.first_block)
            high = probe;
        else if (blockIdx.x >= piece.first_block + piece.blocks)
            low = probe + 1;
        else
            return piece;
    }
}

static_assert(uint64_t{LongList::PIECE_ROOM} * LongList::PIECE_ROOM * MOST_PIECE_BLOCKS <=
                  UINT32_MAX,
              "the first guess must not overflow");

/* Fences are cumulative, so only the last block pays for one that reaches the host. */
__device__ inline void signal_if_last(const Header &header)
{
    __syncthreads(); /* Thread 0 waits for the block's stores. */
    if (threadIdx.x != 0)
        return;
    if (gridDim.x > 1) {
        __threadfence();
        if (atomicInc(header.ended_blocks, gridDim.x - 1) != gridDim.x - 1)
            return;
    }
    __threadfence_system();
    *static_cast<volatile uint32_t *>(header.signal.flag) = header.signal.value;
}

template <typename L>
__global__ void __launch_bounds__(COPY_THREADS, 6) copy_list(const __grid_constant__ L list)
{
    __shared__ AnyTile tile;
    if (list.header.pieces == 0) {
        grid_wait();
    } else {
        const Piece &piece = find_piece(list);
        const copy_shape &shape = list.shapes[piece.shape];
        grid_wait();
        for (uint32_t chunk = blockIdx.x - piece.first_block; chunk < shape.chunks;
             chunk += piece.blocks)
            move_chunk(piece.to, piece.from, shape, chunk, tile);
    }
    if (list.header.signal.flag)
        signal_if_last(list.header);
}

} // namespace copy_kernel

using namespace copy_kernel;

struct copier {
    cudaStream_t stream;
    bool overlaps; /* The GPU has programmatic dependent launch. */
    LongList list;
};

template <typename L> static bool fits(const Header &header)
{
    return header.pieces <= L::PIECE_ROOM && header.shapes <= L::SHAPE_ROOM;
}

template <typename L> static cudaError_t start_as(const copier *copier)
{
    L list;
    list.header = copier->list.header;
    memcpy(list.pieces, copier->list.pieces, list.header.pieces * sizeof(Piece));
    memcpy(list.shapes, copier->list.shapes, list.header.shapes * sizeof(copy_shape));
    const unsigned blocks = list.header.blocks > 0 ? list.header.blocks : 1;
    return kernel_start(copy_list<L>, {blocks, COPY_THREADS, 0, 1, copier->overlaps},
                        copier->stream, list);
}

/* Starts the list and empties it. */
static enum status flush(copier *copier, const copy_signal *signal, error *error)
{
    Header &header = copier->list.header;
    header.signal = signal ? *signal : copy_signal{};
    const cudaError_t result = fits<ShortList>(header)    ? start_as<ShortList>(copier)
                               : fits<MediumList>(header) ? start_as<MediumList>(copier)
                                                          : start_as<LongList>(copier);
    header.pieces = header.shapes = header.blocks = 0;
    if (result != cudaSuccess)
        return failure(error, STATUS_DEVICE_LOST, "cannot start the copy kernel: %s",
                       cudaGetErrorString(result));
    return STATUS_OK;
}

static uint16_t intern_shape(LongList &list, const copy_shape &shape)
{
    uint32_t &count = list.header.shapes;
    for (uint32_t back = 1; back <= count && back <= RECENT_SHAPES; back++)
        if (memcmp(&list.shapes[count - back], &shape, sizeof shape) == 0)
            return uint16_t(count - back);
    list.shapes[count] = shape;
    return uint16_t(count++);
}

static bool same_layout(const matrix &a, const matrix &b)
{
    return a.type == b.type && a.groups == b.groups && a.rows == b.rows && a.cols == b.cols &&
           a.group_stride == b.group_stride && a.row_stride == b.row_stride &&
           a.col_stride == b.col_stride && !a.data == !b.data &&
           (uintptr_t(a.data) ^ uintptr_t(b.data)) % COPY_VECTOR_BYTES == 0;
}

/* `last` is what the list's last piece was made from, if it has one. Planning costs as much as the
 * rest of a piece's enqueueing, so a run of like copies is planned once. */
static void append(LongList &list, const copy &next, const copy *last)
{
    Header &header = list.header;
    const bool alike =
        header.pieces > 0 && same_layout(next.to, last->to) && same_layout(next.from, last->from);
    const uint16_t shape =
        alike ? list.pieces[header.pieces - 1].shape : intern_shape(list, copy_shape_plan(&next));
    const uint32_t blocks = std::min(list.shapes[shape].chunks, MOST_PIECE_BLOCKS);
    list.pieces[header.pieces++] = {static_cast<char *>(next.to.data),
                                    static_cast<const char *>(next.from.data), header.blocks,
                                    uint16_t(blocks), shape};
    header.blocks += blocks;
}

enum status copier_run(copier *copier, const copy *copies, size_t count, const copy_signal *signal,
                       error *error)
{
    const Header &header = copier->list.header;
    const copy *last = nullptr;
    for (size_t i = 0; i < count; i++) {
        if (matrix_is_empty(&copies[i].to))
            continue;
        const bool full =
            header.pieces == LongList::PIECE_ROOM || header.shapes == LongList::SHAPE_ROOM;
        if (full && flush(copier, nullptr, error) != STATUS_OK)
            return error->status;
        append(copier->list, copies[i], last);
        last = &copies[i];
    }
    return header.pieces > 0 || signal ? flush(copier, signal, error) : STATUS_OK;
}

/* Asking for a kernel's attributes loads it. */
static cudaError_t prepare(copier *copier)
{
    cudaFuncAttributes attributes;
    uint32_t **counter = &copier->list.header.ended_blocks;
    cudaError_t result;
    if ((result = cudaFuncGetAttributes(&attributes, copy_list<ShortList>)) ||
        (result = cudaFuncGetAttributes(&attributes, copy_list<MediumList>)) ||
        (result = cudaFuncGetAttributes(&attributes, copy_list<LongList>)) ||
        (result = cudaMalloc(counter, sizeof **counter)))
        return result;
    copier->overlaps = attributes.ptxVersion >= 90;
    return cudaMemsetAsync(*counter, 0, sizeof **counter, copier->stream);
}

enum status copier_create(CUstream_st *stream, copier **created, error *error)
{
    auto *copier = static_cast<struct copier *>(calloc(1, sizeof **created));
    if (!copier)
        return failure(error, STATUS_NO_MEMORY, "no memory for the list of copies");
    copier->stream = stream;
    if (const cudaError_t result = prepare(copier)) {
        copier_destroy(copier);
        return failure(error, STATUS_DEVICE_LOST, "cannot load the copy kernel: %s",
                       cudaGetErrorString(result));
    }
    *created = copier;
    return STATUS_OK;
}

void copier_destroy(copier *copier)
{
    if (!copier)
        return;
    cudaFree(copier->list.header.ended_blocks);
    free(copier);
}

/* How a block moves one chunk of a copy, by each method.
 *
 * Every method issues all of a thread's loads before its first store, since a load from the host
 * takes over a microsecond. Loads pass by the caches' copies of host memory, which could be stale
 * when one grid overlaps the last. A NULL `from` reads as zeros.
 */
#ifndef KERNELS_COPY_MOVE_CUH
#define KERNELS_COPY_MOVE_CUH

extern "C" {
#include "kernels/copy/shape.h"
}

namespace copy_kernel
{

constexpr int VECTOR = COPY_VECTOR_BYTES, SLOTS = COPY_SLOTS_PER_THREAD;

struct Slot {
    uint64_t row;
    uint32_t index;
};

/* This thread's slots, in row-major order through the group. */
__device__ inline void find_slots(const copy_shape &shape, uint32_t chunk, Slot (&slots)[SLOTS])
{
    const uint64_t first = uint64_t{chunk} * COPY_CHUNK_SLOTS, row = first / shape.row_slots;
    const uint32_t start = uint32_t(first - row * shape.row_slots) + threadIdx.x;
#pragma unroll
    for (int i = 0; i < SLOTS; i++) {
        const uint32_t index = start + i * COPY_THREADS;
        slots[i] = {row + index / shape.row_slots, index % shape.row_slots};
    }
}

__device__ inline int vector_phase(const void *address)
{
    return int(reinterpret_cast<uintptr_t>(address) % VECTOR);
}

/* The aligned vector at `offset` in a line, if any of it is in the line. */
__device__ inline uint4 load_vector(const char *line, int64_t offset, int64_t line_bytes)
{
    if (offset <= -VECTOR || offset >= line_bytes)
        return uint4{};
    return __ldcv(reinterpret_cast<const uint4 *>(line + offset));
}

__device__ inline uint4 next_lane(uint4 v)
{
    return {__shfl_down_sync(~0U, v.x, 1), __shfl_down_sync(~0U, v.y, 1),
            __shfl_down_sync(~0U, v.z, 1), __shfl_down_sync(~0U, v.w, 1)};
}

/* The 16 bytes that start `shift` bytes into `low` and run on into `high`. */
__device__ inline uint4 splice(uint4 low, uint4 high, int shift)
{
    uint32_t w[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; i++)
        w[i] = shift & 8 ? w[i + 2] : w[i];
#pragma unroll
    for (int i = 0; i < 5; i++)
        w[i] = shift & 4 ? w[i + 1] : w[i];
    const int bits = shift % 4 * 8;
    return {__funnelshift_r(w[0], w[1], bits), __funnelshift_r(w[1], w[2], bits),
            __funnelshift_r(w[2], w[3], bits), __funnelshift_r(w[3], w[4], bits)};
}

/* Writes the part of the aligned vector at `offset` that is in the line. */
__device__ inline void store_vector(char *line, int64_t offset, int64_t line_bytes, uint4 value)
{
    if (offset >= 0 && offset + VECTOR <= line_bytes) {
        *reinterpret_cast<uint4 *>(line + offset) = value;
        return;
    }
    const int64_t end = offset + VECTOR < line_bytes ? offset + VECTOR : line_bytes;
#pragma unroll 1
    for (int64_t at = offset; at < end; at++) {
        if (at >= 0)
            line[at] = char(value.x);
        value = splice(value, uint4{}, 1);
    }
}

/* Where the two sides are aligned differently, a vector of `to` spans two of `from`. The second is
 * the next lane's first, so only the last lane of a warp or a line loads both. */
__device__ inline void move_lines(char *to, const char *from, const copy_shape &shape,
                                  uint32_t chunk)
{
    Slot slots[SLOTS];
    find_slots(shape, chunk, slots);
    uint4 low[SLOTS] = {}, high[SLOTS] = {};
    int shift[SLOTS];
    bool last[SLOTS];
#pragma unroll
    for (int i = 0; i < SLOTS; i++) {
        const int64_t row = int64_t(slots[i].row);
        const char *line = from + row * shape.from.row_bytes;
        const int64_t offset =
            int64_t{slots[i].index} * VECTOR - vector_phase(to + row * shape.to.row_bytes);
        shift[i] = vector_phase(line + offset);
        last[i] = threadIdx.x % 32 == 31 || slots[i].index + 1 == shape.row_slots;
        if (!from || row >= shape.rows)
            continue;
        low[i] = load_vector(line, offset - shift[i], shape.cols);
        if (shift[i] != 0 && last[i])
            high[i] = load_vector(line, offset - shift[i] + VECTOR, shape.cols);
    }
#pragma unroll
    for (int i = 0; i < SLOTS; i++) {
        if (__any_sync(~0U, shift[i] != 0)) {
            const uint4 next = next_lane(low[i]);
            low[i] = splice(low[i], last[i] ? high[i] : next, shift[i]);
        }
        char *line = to + int64_t(slots[i].row) * shape.to.row_bytes;
        if (slots[i].row < shape.rows)
            store_vector(line, int64_t{slots[i].index} * VECTOR - vector_phase(line), shape.cols,
                         low[i]);
    }
}

__device__ inline int64_t offset_of(const copy_strides &strides, int64_t row, int64_t col)
{
    return row * strides.row_bytes + col * strides.col_bytes;
}

/* Word is the element, or a part of one that is not aligned. */
template <typename Word>
__device__ void move_elements(char *to, const char *from, const copy_shape &shape, uint32_t chunk)
{
    Slot slots[SLOTS];
    find_slots(shape, chunk, slots);
#pragma unroll 1
    for (int part = 0; part < shape.element_bytes; part += sizeof(Word)) {
        Word words[SLOTS] = {};
#pragma unroll
        for (int i = 0; i < SLOTS; i++)
            if (from && slots[i].row < shape.rows)
                words[i] = __ldcv(reinterpret_cast<const Word *>(
                    from + offset_of(shape.from, slots[i].row, slots[i].index) + part));
#pragma unroll
        for (int i = 0; i < SLOTS; i++)
            if (slots[i].row < shape.rows)
                *reinterpret_cast<Word *>(to + offset_of(shape.to, slots[i].row, slots[i].index) +
                                          part) = words[i];
    }
}

/* One more word to a row spreads a column over the banks. */
template <typename Element> struct Tile {
    static constexpr int SIDE = COPY_TILE_SIDE(sizeof(Element));
    Element at[SIDE][SIDE + (sizeof(Element) < 4 ? 4 / sizeof(Element) : 1)];
};

union AnyTile {
    Tile<uint8_t> of_8;
    Tile<uint16_t> of_16;
    Tile<uint32_t> of_32;
    Tile<uint64_t> of_64;
};

/* Reads down the columns and writes along the rows, a Word of one or more elements at a time. */
template <typename Element, typename Word>
__device__ void transpose(char *to, const char *from, const copy_shape &shape, int rows, int cols,
                          Tile<Element> &tile)
{
    constexpr int SIDE = Tile<Element>::SIDE, RUN = sizeof(Word) / sizeof(Element);
    constexpr int LINE_WORDS = SIDE / RUN, LINES_PER_STEP = COPY_THREADS / LINE_WORDS;
    constexpr int STEPS = SIDE / LINES_PER_STEP, BURST = STEPS < 8 ? STEPS : 8;
    union Run {
        Word word;
        Element elements[RUN];
    };
    const int along = threadIdx.x % LINE_WORDS * RUN, first_line = threadIdx.x / LINE_WORDS;
#pragma unroll 1
    for (int start = first_line; start < SIDE; start += BURST * LINES_PER_STEP) {
        Run runs[BURST] = {};
#pragma unroll
        for (int i = 0; i < BURST; i++)
            if (const int col = start + i * LINES_PER_STEP; along < rows && col < cols)
                runs[i].word = __ldcv(
                    reinterpret_cast<const Word *>(from + offset_of(shape.from, along, col)));
#pragma unroll
        for (int i = 0; i < BURST * RUN; i++)
            tile.at[along + i % RUN][start + i / RUN * LINES_PER_STEP] =
                runs[i / RUN].elements[i % RUN];
    }
    __syncthreads(); /* Writers of rows wait for the readers of columns. */
#pragma unroll 1
    for (int row = first_line; row < rows && along < cols; row += LINES_PER_STEP) {
        Run run;
#pragma unroll
        for (int i = 0; i < RUN; i++)
            run.elements[i] = tile.at[row][along + i];
        *reinterpret_cast<Word *>(to + offset_of(shape.to, row, along)) = run.word;
    }
    __syncthreads(); /* The next tile waits until this one has left. */
}

template <typename Element>
__device__ void move_tile(char *to, const char *from, const copy_shape &shape, uint32_t chunk,
                          Tile<Element> &tile)
{
    constexpr int64_t SIDE = Tile<Element>::SIDE;
    const int64_t row = chunk / shape.row_slots * SIDE, col = chunk % shape.row_slots * SIDE;
    const int rows = int(min(SIDE, shape.rows - row)), cols = int(min(SIDE, shape.cols - col));
    to += offset_of(shape.to, row, col);
    from += offset_of(shape.from, row, col);
    if (shape.align_bytes == VECTOR && rows == SIDE && cols == SIDE)
        transpose<Element, uint4>(to, from, shape, rows, cols, tile);
    else
        transpose<Element, Element>(to, from, shape, rows, cols, tile);
}

template <typename Word>
__device__ void move_words(char *to, const char *from, const copy_shape &shape, uint32_t chunk,
                           Tile<Word> &tile)
{
    if (shape.method == COPY_TILES)
        move_tile(to, from, shape, chunk, tile);
    else
        move_elements<Word>(to, from, shape, chunk);
}

/* The whole block calls this together. */
__device__ inline void move_chunk(char *to, const char *from, const copy_shape &shape,
                                  uint32_t chunk, AnyTile &tile)
{
    const uint32_t group = chunk / shape.group_chunks;
    chunk %= shape.group_chunks;
    to += group * shape.to.group_bytes;
    if (from)
        from += group * shape.from.group_bytes;
    const int word_bytes = min(shape.element_bytes, shape.align_bytes);
    if (shape.method == COPY_LINES)
        move_lines(to, from, shape, chunk);
    else if (word_bytes == 1)
        move_words(to, from, shape, chunk, tile.of_8);
    else if (word_bytes == 2)
        move_words(to, from, shape, chunk, tile.of_16);
    else if (word_bytes == 4)
        move_words(to, from, shape, chunk, tile.of_32);
    else
        move_words(to, from, shape, chunk, tile.of_64);
}

} // namespace copy_kernel

#endif

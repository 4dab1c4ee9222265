/* A consumer's dock: shared memory that holds some rows of its panel, in the layout of TMA's
 * boxes. D leaves through it and C arrives through it, since a thread's sums lie too far apart in
 * either to be moved one by one. */
#ifndef KERNELS_SM90_KERNEL_DOCK_CUH
#define KERNELS_SM90_KERNEL_DOCK_CUH

#include "kernels/sm90/kernel/shared.cuh"

namespace sm90
{

/* A piece is `WORDS` registers from each thread: sums in their order, or pairs of 16-bit ones. Rows
 * of 32-bit elements take two boxes side by side. */
template <int Bytes, int BufferBytes> class basic_dock
{
  public:
    static constexpr int WORDS = Bytes / WARPGROUP_THREADS / 4;
    static constexpr int BYTES = Bytes, HALF_BYTES = Bytes / 2, BUFFER_BYTES = BufferBytes;
    const uint32_t start;

    /* It starts `depth_bytes` before the end of the ring's buffer. */
    SM90_FUNCTION basic_dock(const shared_memory &shared, int consumer, int depth_bytes)
        : start(address_of(shared.ring) + BufferBytes - depth_bytes), barrier(1 + consumer)
    {
    }

    static constexpr SM90_FUNCTION int rows_for(int element_bytes)
    {
        return Bytes / SM90_PANEL / element_bytes;
    }

    /* The thread that starts the stores. */
    static SM90_FUNCTION bool leads()
    {
        return threadIdx.x % WARPGROUP_THREADS == 0;
    }

    /* The warpgroup waits for its last store to leave, and for each other's last reads. */
    SM90_FUNCTION void claim() const
    {
        if (leads())
            tma_store_wait();
        warpgroup_sync(barrier);
    }

    /* The leader waits until TMA can see the new rows. */
    SM90_FUNCTION void publish() const
    {
        tma_publish();
        warpgroup_sync(barrier);
    }

    /* `Count` pairs, for the rows from `top` on. */
    template <int Count = WORDS>
    SM90_FUNCTION void put_pairs(const uint32_t *pairs, int top = 0) const
    {
        visit_pairs<Count>([&](int i, uint32_t address) {
            store_transposed(address + top * SM90_LINE_BYTES, pairs + i);
        });
    }

    SM90_FUNCTION void get_pairs(uint32_t *pairs) const
    {
        visit_pairs<WORDS>([&](int i, uint32_t address) { load_transposed(address, pairs + i); });
    }

    /* Calls use(index, address) for each of the thread's 32-bit elements. */
    template <typename Use> SM90_FUNCTION void visit_sums(Use use) const
    {
        const unsigned thread = threadIdx.x, lane = thread % 32, warp = thread / 32 % 4;
        const uint32_t box = start + warp / 2 * HALF_BYTES + lane / 4 % 4 * 4;
        for_each<4>([&](int first) {
            const int chunk = warp % 2 * 4 + first / 2 * 2 + lane / 16;
            const uint32_t top = box + swizzled(lane % 4 * 2 + first % 2, chunk);
            for_each<WORDS / 4>([&](int i) { use(first + 4 * i, top + 8 * i * SM90_LINE_BYTES); });
        });
    }

    template <typename Bits>
    static SM90_FUNCTION bool has_chunks(const Bits *first, const task_view &view)
    {
        return uniform(view.col_stride == 1 &&
                       (uintptr_t(first) | view.row_stride * sizeof(Bits)) % CHUNK_BYTES == 0);
    }

    /* Claims it, and fills it with `rows` by `cols` elements that start at `first`. */
    template <typename Bits>
    SM90_FUNCTION void fetch(const Bits *first, const task_view &view, int rows, int cols) const
    {
        claim();
        if (has_chunks(first, view))
            fetch_chunks(first, view.row_stride, rows, cols);
        else
            fetch_elements(first, view, rows, cols);
        warpgroup_sync(barrier);
    }

    /* A whole piece of 16-bit elements on its way in, as each thread's chunks of it. */
    struct parcel {
        uint4 chunks[WORDS / 4];
    };

    /* Starts to load one, from rows that `has_chunks`. */
    static SM90_FUNCTION void order(const uint16_t *first, int64_t stride, parcel &to)
    {
        const int thread = fresh_thread_index() % WARPGROUP_THREADS;
        first += thread / 8 * stride + thread % 8 * 8;
        __builtin_assume(__isGlobal(first));
        for_each<WORDS / 4>([&](int i) {
            to.chunks[i] = *reinterpret_cast<const uint4 *>(first + 16 * i * stride);
        });
    }

    /* As `fetch`. */
    SM90_FUNCTION void unpack(const parcel &from) const
    {
        const int thread = fresh_thread_index() % WARPGROUP_THREADS;
        const uint32_t top = start + swizzled(thread / 8, thread % 8);
        claim();
        for_each<WORDS / 4>(
            [&](int i) { store_shared(top + 16 * i * SM90_LINE_BYTES, from.chunks[i]); });
        warpgroup_sync(barrier);
    }

  private:
    const int barrier;

    /* Calls use(index, this lane's line) for every four pairs, which span 16 rows. */
    template <int Count, typename Use> SM90_FUNCTION void visit_pairs(Use use) const
    {
        const unsigned thread = threadIdx.x, lane = thread % 32, warp = thread / 32 % 4;
        const uint32_t top = start + swizzled(lane / 16 * 8 + lane % 8, warp * 2 + lane / 8 % 2);
        for_each<Count / 4>([&](int i) { use(4 * i, top + 16 * i * SM90_LINE_BYTES); });
    }

    SM90_FUNCTION uint32_t byte_address(int row, int byte) const
    {
        return start + byte / SM90_LINE_BYTES * HALF_BYTES + byte % CHUNK_BYTES +
               swizzled(row, byte % SM90_LINE_BYTES / CHUNK_BYTES);
    }

    template <typename Bits>
    SM90_FUNCTION void fetch_chunks(const Bits *first, int64_t stride, int rows, int cols) const
    {
        constexpr int length = CHUNK_BYTES / sizeof(Bits), across = SM90_PANEL / length;
        const int thread = fresh_thread_index() % WARPGROUP_THREADS, col = thread % across * length;
        const int size_bytes = min(cols - col, length) * int(sizeof(Bits));
#pragma unroll 1
        for (int row = thread / across; row < rows && col < cols; row += WARPGROUP_THREADS / across)
            copy_chunk(byte_address(row, col * sizeof(Bits)), first + row * stride + col,
                       size_bytes);
        copy_wait();
    }

    template <typename Bits>
    SM90_FUNCTION void fetch_elements(const Bits *first, const task_view &view, int rows,
                                      int cols) const
    {
        constexpr int in_flight = 8, step = WARPGROUP_THREADS / SM90_PANEL;
        const int thread = fresh_thread_index() % WARPGROUP_THREADS, col = thread % SM90_PANEL;
        const int64_t stride = view.row_stride;
        first += min(col, cols - 1) * view.col_stride;
        __builtin_assume(__isGlobal(first));
#pragma unroll 1
        for (int row = thread / SM90_PANEL; row < rows; row += in_flight * step) {
            Bits bits[in_flight];
            for_each<in_flight>(
                [&](int i) { bits[i] = first[min(row + i * step, rows - 1) * stride]; });
            for_each<in_flight>([&](int i) {
                store_shared(byte_address(row + i * step, col * sizeof(Bits)), bits[i]);
            });
        }
    }
};

/* As sm90_has_small_docks. */
template <typename Input>
constexpr bool has_small_docks = Input::consumers == 3 || Input::slim ||
                                 ((Input::coded || Input::scaled) && !Input::gated);

template <typename Input>
using dock_for =
    basic_dock<SM90_DOCK_BYTES(has_small_docks<Input>), SM90_BUFFER_BYTES(Input::slim)>;

} // namespace sm90

#endif

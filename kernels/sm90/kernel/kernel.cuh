/* The persistent kernel: a warp that schedules, two that load, a fourth that trims, scales or
 * gathers, and two or three warpgroups that consume. */
#ifndef KERNELS_SM90_KERNEL_KERNEL_CUH
#define KERNELS_SM90_KERNEL_KERNEL_CUH

#include "kernels/sm90/kernel/coded_loop.cuh"
#include "kernels/sm90/kernel/gate_writer.cuh"
#include "kernels/sm90/kernel/output.cuh"
#include "kernels/sm90/kernel/producer.cuh"
#include "kernels/sm90/kernel/scaler.cuh"
#include "kernels/sm90/kernel/scheduler.cuh"
#include "kernels/sm90/kernel/trimmer.cuh"

namespace sm90
{

/* No promoted or coded loop, and no wide block, has registers to spare for held rows. A gated tile
 * has few to hold. */
template <typename Input>
constexpr bool holds_rows =
    !Input::promoted && !Input::coded && !Input::gated && Input::consumers == 2;
template <typename Input>
using writer_for = std::conditional_t<Input::gated, gate_writer<Input>,
                                      panel_writer<dock_for<Input>, holds_rows<Input>>>;

template <typename Input>
SM90_FUNCTION void sum_panel(const work &work, int consumer, int count, ring_reader &ring,
                             thread_sums &sums, writer_for<Input> &writer)
{
    const int loop = uniform(loop_of<Input>(work));
    if constexpr (holds_rows<Input>) {
        /* While they hold rows, the consumers take turns to pause, so one keeps the cores busy. */
        int first = 0;
#pragma unroll 1
        do {
            const int end = writer.holds_rows() ? min(count, max(first + 2, 2 + consumer)) : count;
            if (first < end)
                sum_stages<Input>(loop, ring, sums, first, end);
            if (writer.holds_rows())
                writer.work_off();
            first = end;
        } while (first < count || writer.holds_rows());
    } else if (count > 0) {
        sum_stages<Input>(loop, ring, sums, 0, count);
    }
}

template <typename Input>
SM90_FUNCTION void compute_panel(const sm90_grid &grid, const work &work, int consumer, int count,
                                 ring_reader &ring, writer_for<Input> &writer)
{
    thread_sums sums;
    if (Input::promoted || Input::coded || count == 0)
        for_each<THREAD_SUMS>([&](int i) { sums[i] = 0; });
    if constexpr (!Input::coded)
        sum_panel<Input>(work, consumer, count, ring, sums, writer);
    else if (count > 0)
        sum_coded<Input>(annex_of(grid, work), work, consumer, ring, sums);
    if constexpr (Input::gated)
        writer.write(work, sums);
    else if constexpr (Input::slim)
        write_slim_tile(work, consumer, sums);
    else
        write_tile<Input>(work, consumer, sums, writer);
}

template <typename Input>
SM90_FUNCTION void consume(const sm90_grid &grid, shared_memory &shared, int consumer)
{
    ring_reader ring(grid, shared, consumer, Input::scaled);
    writer_for<Input> writer(grid, shared, consumer);
    grid_wait();
    for (cursor slot;; slot.advance(QUEUE_SLOTS)) {
        const work &work = work_wait(shared, slot);
        if (uniform(work.last))
            break;
        const int count = uniform(count_stages<Input>(work.tile));
        if (uniform(work.tile.rows > 0 &&
                    work.tile.cols > (Input::gated ? 0 : consumer * SM90_PANEL))) {
            compute_panel<Input>(grid, work, consumer, count, ring, writer);
        } else {
#pragma unroll 1
            for (int i = 0; i < count; i++) {
                const int index = ring.take();
                __syncwarp();
                ring.release(index);
            }
        }
        barrier_arrive(address_of(&shared.retired[slot.index]));
    }
    if constexpr (holds_rows<Input>)
        while (writer.holds_rows())
            writer.work_off();
    writer.drain();
}

template <typename Input>
__global__ void __launch_bounds__((1 + Input::consumers) * WARPGROUP_THREADS, 1 + Input::slim)
    product(const __grid_constant__ sm90_grid grid)
{
    shared_memory &shared = *reinterpret_cast<shared_memory *>(dynamic_shared_memory());
    const int warp = uniform(int(threadIdx.x / 32));

    if (warp == 3)
        prefetch_line(grid.inline_table + lane_index() * 64);
    if (elect_lane())
        shared_init<Input>(shared, warp, 1 << cluster_shift(grid));
    __syncthreads();

    /* The blocks of a cluster wait until each other's barriers exist; the scheduler does so last,
     * as it can find the first tile without them. */
    if (cluster_shift(grid)) {
        cluster_arrive();
        if (warp != 0)
            cluster_wait();
    }

    if (warp < 4) {
        registers_shrink<Input::loader_registers>();
        if (warp == 0)
            scheduler<Input>(grid, shared).run();
        else if (warp == 1)
            produce<Input, true>(grid, shared);
        else if (warp == 2)
            produce<Input, false>(grid, shared);
        else if constexpr (Input::trimmed)
            trimmer<Input>(grid, shared).run();
        else if constexpr (Input::scaled)
            scaler(grid, shared).run();
        else if constexpr (Input::gated)
            gather<Input>(grid, shared);
    } else {
        registers_grow<Input::consumer_registers>();
        consume<Input>(grid, shared, warp / 4 - 1);
    }

    /* A block stays until the others have stopped writing to its barriers. */
    __syncwarp();
    if (cluster_shift(grid)) {
        cluster_arrive();
        cluster_wait();
    }
}

} // namespace sm90

#endif

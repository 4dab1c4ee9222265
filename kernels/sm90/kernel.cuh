/* The persistent kernel: a warp that schedules, two that load, one that trims, and two or three
 * warpgroups that consume. */
#ifndef KERNELS_SM90_KERNEL_CUH
#define KERNELS_SM90_KERNEL_CUH

#include "kernels/sm90/output.cuh"
#include "kernels/sm90/producer.cuh"
#include "kernels/sm90/scheduler.cuh"
#include "kernels/sm90/trimmer.cuh"

namespace sm90
{

/* Neither a promoted loop nor a wide block has registers to spare for held rows. */
template <typename Input> constexpr bool holds_rows = !Input::promoted && Input::consumers == 2;
template <typename Input> using writer_for = panel_writer<staging_for<Input>, holds_rows<Input>>;

template <typename Input>
SM90_FUNCTION void compute_panel(const work &work, int consumer, int count, ring_reader &ring,
                                 writer_for<Input> &writer)
{
    thread_sums sums;
    if (Input::promoted || count == 0)
        for_each<THREAD_SUMS>([&](int i) { sums[i] = 0; });

    /* The consumers pause for their held rows at different stages, so one keeps the cores busy. */
    const int loop = uniform(loop_of<Input>(work));
    int first = 0;
#pragma unroll 1
    do {
        const int end = writer.holds_rows() ? min(count, 2 + consumer) : count;
        if (first < end)
            sum_stages<Input>(loop, ring, sums, first, end);
        writer.flush();
        first = end;
    } while (holds_rows<Input> && first < count);

    write_tile<Input>(work, consumer, sums, writer);
}

template <typename Input>
SM90_FUNCTION void consume(const sm90_launch &launch, shared_memory &shared, int consumer)
{
    ring_reader ring(launch, shared, consumer);
    writer_for<Input> writer(table_of(launch), shared, consumer);
    launch_wait();
    for (cursor slot;; slot.advance(QUEUE_SLOTS)) {
        const work &work = work_wait(shared, slot);
        if (uniform(work.last))
            break;
        const int count = uniform(count_stages<Input>(work.tile));
        if (uniform(work.tile.rows > 0 && work.tile.cols > consumer * SM90_PANEL)) {
            compute_panel<Input>(work, consumer, count, ring, writer);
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
    writer.flush();
    writer.drain();
}

template <typename Input>
__global__ void __launch_bounds__((1 + Input::consumers) * WARPGROUP_THREADS, 1)
    product(const __grid_constant__ sm90_launch launch)
{
    extern __shared__ __align__(1024) uint8_t shared_bytes[];
    shared_memory &shared = *reinterpret_cast<shared_memory *>(shared_bytes);
    const int warp = uniform(int(threadIdx.x / 32));

    if (warp == 3)
        prefetch_line(launch.inline_table + lane_index() * 64);
    if (elect_lane())
        shared_init<Input>(shared, warp, 1 << cluster_shift(launch));
    __syncthreads();

    /* The blocks of a cluster wait until each other's barriers exist; the scheduler does so last,
     * as it can find the first tile without them. */
    if (cluster_shift(launch)) {
        cluster_arrive();
        if (warp != 0)
            cluster_wait();
    }

    if (warp < 4) {
        registers_shrink<Input::consumers == 2 ? 40 : 32>();
        if (warp == 0)
            scheduler(launch, shared).run();
        else if (warp == 1)
            produce<Input, true>(launch, shared);
        else if (warp == 2)
            produce<Input, false>(launch, shared);
        else if (!Input::transposable)
            trimmer<Input>(launch, shared).run();
    } else {
        registers_grow<Input::consumers == 2 ? 232 : 160>();
        consume<Input>(launch, shared, warp / 4 - 1);
    }

    /* A block stays until the others have stopped writing to its barriers. */
    __syncwarp();
    if (cluster_shift(launch)) {
        cluster_arrive();
        cluster_wait();
    }
}

} // namespace sm90

#endif

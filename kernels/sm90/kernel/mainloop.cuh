/* A consumer's loop over k. Every height and form sums k in the same order, 32 bytes at a time. */
#ifndef KERNELS_SM90_KERNEL_MAINLOOP_CUH
#define KERNELS_SM90_KERNEL_MAINLOOP_CUH

#include "kernels/sm90/kernel/inputs.cuh"
#include "kernels/sm90/kernel/wgmma.cuh"

namespace sm90
{

/* A thread's sums, as bits. Sum 4j + 2c + r is in row 8j + 2 (lane % 4) + r of the tile, and in
 * column 16 warp + 8c + lane / 4 of the consumer's panel. */
constexpr int THREAD_SUMS = SM90_MAX_ROWS / 2;
using thread_sums = uint32_t[THREAD_SUMS];

/* A consumer warp's place in the ring. */
class ring_reader
{
  public:
    SM90_FUNCTION ring_reader(const sm90_grid &grid, shared_memory &shared, int consumer,
                              bool has_scales)
        : grid(grid), shared(shared),
          b_place(wgmma_place(address_of(shared.ring) + consumer * SM90_PANEL_BYTES)),
          a_place(wgmma_place(address_of(shared.ring) + grid.a_offset)), has_scales(has_scales),
          tells(lane_index() < 1 << cluster_shift(grid)), consumed(address_of(shared.consumed))
    {
        if (cluster_shift(grid))
            consumed = cluster_address(consumed, tells ? lane_index() : 0);
    }

    /* Waits for the next stage, and returns its index. */
    SM90_FUNCTION int take()
    {
        const int index = stage.index;
        barrier_wait(address_of(&shared.loaded[index]), stage.parity);
        stage.advance(grid.stages);
        return index;
    }

    /* Lane r tells block r, since any producer of the cluster may write to this block's stage. */
    SM90_FUNCTION void release(int index) const
    {
        if (has_scales)
            barrier_arrive(address_of(&shared.handed[index]));
        if (tells)
            barrier_arrive_cluster(consumed + index * sizeof(uint64_t));
    }

    /* Starts on the product of one stage, for Rows rows from `top`. */
    template <typename Form, int Rows>
    SM90_FUNCTION void multiply(uint32_t *sums, int index, int top, bool accumulate) const
    {
        const uint32_t start = index * (uint32_t(grid.stage_bytes) / DESCRIPTOR_GRAIN_BYTES);
        const uint32_t b = b_place + start;
        const uint32_t a = a_place + start + top * SM90_LINE_BYTES / DESCRIPTOR_GRAIN_BYTES;
        constexpr int upper = Rows < Form::most_rows ? Rows : Form::most_rows;
        constexpr int lower_offset = upper * SM90_LINE_BYTES / DESCRIPTOR_GRAIN_BYTES;
        wgmma_begin();
#pragma unroll
        for (int step = 0; step < SM90_LINE_BYTES / 32; step++) {
            const uint64_t b_step = wgmma_descriptor(b, Form::b_transposed, step);
            wgmma<Form, upper>(sums, b_step, wgmma_descriptor(a, Form::a_transposed, step),
                               accumulate || step > 0);
            if constexpr (upper < Rows)
                wgmma<Form, Rows - upper>(
                    sums + upper / 2, b_step,
                    wgmma_descriptor(a + lower_offset, Form::a_transposed, step),
                    accumulate || step > 0);
        }
        wgmma_commit();
    }

    /* The same with B in registers, as stage_pairs has it. It always accumulates. */
    template <typename Form, int Rows>
    SM90_FUNCTION void multiply_decoded(uint32_t *sums, int index, uint32_t *pairs) const
    {
        constexpr int line_steps = SM90_LINE_BYTES / 32;
        const uint32_t a = a_place + index * (uint32_t(grid.stage_bytes) / DESCRIPTOR_GRAIN_BYTES);
        const uint32_t second = uint32_t(second_line_offset(grid)) / DESCRIPTOR_GRAIN_BYTES;
        wgmma_begin();
#pragma unroll
        for (int step = 0; step < 2 * line_steps; step++)
            wgmma_decoded<Form, Rows>(
                sums, pairs + 4 * step,
                wgmma_descriptor(a + step / line_steps * second, false, step % line_steps));
        wgmma_commit();
    }

    SM90_FUNCTION const uint8_t *stage_at(int index) const
    {
        return shared.ring + index * grid.stage_bytes;
    }

    /* Those of this thread's rows, four in every sixteen. */
    SM90_FUNCTION const float4 *scales_at(int index) const
    {
        return reinterpret_cast<const float4 *>(stage_scales(grid, shared, index)) +
               lane_index() % 4;
    }

  private:
    const sm90_grid &grid;
    shared_memory &shared;
    const uint32_t b_place, a_place;
    const bool has_scales, tells;
    uint32_t consumed;
    cursor stage;
};

/* Keeps one stage's instructions queued behind another's. */
template <typename Form, int Rows>
SM90_FUNCTION void sum_chained(ring_reader &ring, thread_sums &sums, int first, int end)
{
    int previous = 0;
#pragma unroll 1
    for (int i = first; i < end; i++) {
        const int index = ring.take();
        ring.multiply<Form, Rows>(sums, index, 0, i > 0);
        wgmma_wait<1>();
        if (i > first)
            ring.release(previous);
        previous = index;
    }
    wgmma_wait<0>();
    wgmma_settle<Rows / 2>(sums);
    ring.release(previous);
}

/* Adds a stage's product to Rows rows of `sums`, from `Top`. The two steps run behind the product,
 * and as soon as it has ended. */
template <typename Form, int Rows, int Top, typename During, typename After>
SM90_FUNCTION void promote(const ring_reader &ring, thread_sums &sums, int index, During during,
                           After after)
{
    uint32_t part[Rows / 2];
    alignas(float4) float scales[Rows / 16][4] = {};
    ring.multiply<Form, Rows>(part, index, Top, false);
    if constexpr (Form::scaled)
        for_each<Rows / 16>([&](int i) {
            reinterpret_cast<float4 &>(scales[i]) = ring.scales_at(index)[Top / 4 + 4 * i];
        });
    during();
    wgmma_wait<0>();
    wgmma_settle<Rows / 2>(part);
    after();
    for_each<Rows / 2>([&](int i) {
        const float sum = __uint_as_float(sums[Top / 2 + i]), own = __uint_as_float(part[i]);
        sums[Top / 2 + i] =
            __float_as_uint(Form::scaled ? __fmaf_rn(own, scales[i / 8][i / 4 % 2 * 2 + i % 2], sum)
                                         : __fadd_rn(sum, own));
    });
}

/* There are registers for the partial sums of half the tallest tile. The halves are equal, or
 * ptxas spills; rows past the tile's end only reach sums that are never stored.
 *
 * While one consumer adds, the other has the tensor cores, and there is no time to spare: even a
 * barrier that is already open would leave them idle, so the next stage is taken early. */
template <typename Form, int Rows>
SM90_FUNCTION void sum_promoted(ring_reader &ring, thread_sums &sums, int first, int end)
{
    constexpr bool halved = Rows > SM90_MAX_ROWS / 2;
    constexpr int rows = halved ? (Rows / TILE_ROW_STEP + 1) / 2 * TILE_ROW_STEP : Rows;
    int next = ring.take();
#pragma unroll 1
    for (int i = first; i < end; i++) {
        const int index = next;
        const auto nothing = [] {};
        const auto take_next = [&] { next = i + 1 < end ? ring.take() : next; };
        if constexpr (halved)
            promote<Form, rows, 0>(ring, sums, index, nothing, nothing);
        promote<Form, rows, halved ? rows : 0>(ring, sums, index, take_next,
                                               [&] { ring.release(index); });
    }
}

/* There is one loop for each height and form. */
constexpr int HEIGHTS = SM90_MAX_ROWS / TILE_ROW_STEP;

template <typename Input> SM90_FUNCTION int loop_of(const work &work)
{
    return Input::form_of(work.entry) * HEIGHTS + (work.tile.rows - 1) / TILE_ROW_STEP;
}

/* Adds the tile's stages [first, end), at least one, to `sums`. A promoted input's sums must start
 * as zeros; any other's may start as anything. */
template <typename Input, int Low = 0, int Count = (Input::forms * HEIGHTS)>
SM90_FUNCTION void sum_stages(int loop, ring_reader &ring, thread_sums &sums, int first, int end)
{
    using form = input_form<Input, Low / HEIGHTS>;
    constexpr int rows = (Low % HEIGHTS + 1) * TILE_ROW_STEP;
    if constexpr (Count > 1) {
        if (loop < Low + Count / 2)
            sum_stages<Input, Low, Count / 2>(loop, ring, sums, first, end);
        else
            sum_stages<Input, Low + Count / 2, Count / 2>(loop, ring, sums, first, end);
    } else if constexpr (Input::scaled && rows > SM90_SCALED_ROWS) {
        __builtin_unreachable();
    } else if constexpr (Input::promoted) {
        sum_promoted<form, rows>(ring, sums, first, end);
    } else {
        sum_chained<form, rows>(ring, sums, first, end);
    }
}

} // namespace sm90

#endif

/* Lets epilogue::finish work on a consumer's sums where they lie, in registers. */
#ifndef KERNELS_SM90_KERNEL_FINISH_CUH
#define KERNELS_SM90_KERNEL_FINISH_CUH

#include "kernels/sm90/kernel/dock.cuh"
#include "kernels/sm90/kernel/mainloop.cuh"

namespace sm90
{

/* Where this thread's sums are in the tile, as thread_sums describes. */
struct fragment {
    int top, left;  /* Of sum 0, in D. */
    int rows, cols; /* From there to the tile's edges. */

    SM90_FUNCTION fragment(const tile &tile, int consumer)
    {
        const int down = lane_index() % 4 * 2;
        const int across = consumer * SM90_PANEL + threadIdx.x / 32 % 4 * 16 + lane_index() / 4;
        top = tile.row + down;
        left = tile.col + across;
        rows = tile.rows - down;
        cols = tile.cols - across;
    }

    static constexpr SM90_FUNCTION int row_of(int sum)
    {
        return sum / 4 * 8 + sum % 2;
    }

    static constexpr SM90_FUNCTION int col_of(int sum)
    {
        return sum / 2 % 2 * 8;
    }

    /* The thread's two columns. */
    SM90_FUNCTION element_run columns(int group) const
    {
        return {group, top, left, 0, 8, (cols > 0) + (cols > 8)};
    }
};

/* A holder for epilogue::finish. */
template <typename Input> struct fragment_holder {
    using sum = typename Input::sum;
    using real = float;
    using Dock = dock_for<Input>;

    const struct tile &tile;
    const fragment &at;
    const int consumer;
    const int urgent_rows; /* Any gelu or silu of the later ones is left to the caller. */
    const Dock &dock;
    thread_sums &sums;

    static SM90_FUNCTION bool same(bool value)
    {
        return uniform(value);
    }

    template <epilogue::axes Axes, typename Value, typename Step>
    SM90_FUNCTION void combine(const task_view &view, int type, Step step)
    {
        if constexpr (Axes == epilogue::BY_ROW)
            combine_rows(view, step);
        else if constexpr (Axes == epilogue::BY_COL)
            combine_columns<Value>(view, type, step);
        else if (uniform(type == ELEMENT_F32))
            combine_whole<Value, float>(view, step);
        else if (uniform(type == ELEMENT_BF16))
            combine_whole<Value, __nv_bfloat16>(view, step);
        else
            combine_whole<Value, __half>(view, step);
    }

    SM90_FUNCTION void add_whole(const task_view &view)
    {
        combine_whole<sum, sum>(view, [](sum a, sum b) { return epilogue::add(a, b); });
    }

    SM90_FUNCTION void make_real()
    {
        update<int32_t>([](int32_t v, int) { return float(v); });
    }

    SM90_FUNCTION void scale(float alpha)
    {
        if (alpha != 1)
            update<float>([&](float v, int) { return epilogue::multiply(v, alpha); });
    }

    /* gelu and silu are too long to be spelt out for every sum. So they take some rows at a time:
     * enough to pay for a turn's branches, and so few that its code stays in the cache. */
    SM90_FUNCTION void activate(int chosen)
    {
        constexpr int turn_rows = (Input::consumers == 2 ? 2 : 1) * TILE_ROW_STEP;
        constexpr int length = turn_rows / 2, turns = SM90_MAX_ROWS / turn_rows;
        const int activation = uniform(chosen);
        if (activation == ACTIVATION_RELU)
            update<float>([](float v, int) { return epilogue::relu(v); });
        if (activation <= ACTIVATION_RELU)
            return;
#pragma unroll 1
        for (int step = 0; step * turn_rows < urgent_rows; step++) {
            float v[length];
            with_constant<turns>(step, [&](int fixed) {
                for_each<length>([&](int i) { v[i] = __uint_as_float(sums[fixed * length + i]); });
            });
            epilogue::activate(activation, v);
            with_constant<turns>(step, [&](int fixed) {
                for_each<length>([&](int i) { sums[fixed * length + i] = __float_as_uint(v[i]); });
            });
        }
    }

  private:
    template <typename Stored>
    using bits_of = std::conditional_t<sizeof(Stored) == 4, uint32_t, uint16_t>;

    /* sum = step(sum, its index), for all of them. */
    template <typename Value, typename Step> SM90_FUNCTION void update(Step step)
    {
        for_each<THREAD_SUMS>(
            [&](int i) { sums[i] = same_bits<uint32_t>(step(same_bits<Value>(sums[i]), i)); });
    }

    /* The operand is f32. */
    template <typename Step> SM90_FUNCTION void combine_rows(const task_view &view, Step step)
    {
        const float *operand = static_cast<const float *>(view.data);
        const int64_t stride = view.row_stride;
        if (!operand)
            return;
        if (stride == 0) {
            const float only = *operand;
            update<float>([&](float v, int) { return step(v, only); });
        } else {
            update<float>([&](float v, int i) {
                return step(v, operand[(at.top + min(fragment::row_of(i), at.rows - 1)) * stride]);
            });
        }
    }

    template <typename Value, typename Step>
    SM90_FUNCTION void combine_columns(const task_view &view, int type, Step step)
    {
        if (uniform(!view.data))
            return;
        Value operand[2];
        epilogue::load<epilogue::BY_COL>(view, type, at.columns(tile.group), operand);
        update<Value>([&](Value v, int i) { return step(v, operand[fragment::col_of(i) / 8]); });
    }

    /* Combines some sums with the piece that is in the dock. */
    template <typename Value, typename Stored, typename Step>
    SM90_FUNCTION void combine_piece(uint32_t *own, Step step)
    {
        const auto apply = [&](int i, bits_of<Stored> bits) {
            own[i] =
                same_bits<uint32_t>(step(same_bits<Value>(own[i]), Value(same_bits<Stored>(bits))));
        };
        if constexpr (sizeof(Stored) == 4) {
            dock.visit_sums([&](int i, uint32_t address) { apply(i, load_shared(address)); });
        } else {
            uint32_t pairs[Dock::WORDS];
            dock.get_pairs(pairs);
            for_each<2 * Dock::WORDS>(
                [&](int i) { apply(i, uint16_t(pairs[i / 2] >> i % 2 * 16)); });
        }
    }

    /* An m×n operand comes through shared memory, a piece at a time. Where there are registers for
     * it, both pieces of a whole panel make their trip from memory together. */
    template <typename Value, typename Stored, typename Step>
    SM90_FUNCTION void combine_whole(const task_view &view, Step step)
    {
        using Bits = bits_of<Stored>;
        constexpr int piece_rows = Dock::rows_for(sizeof(Bits)), length = piece_rows / 2;
        const int left = consumer * SM90_PANEL, rows = uniform(view.data ? tile.rows : 0);
        const auto row_at = [&](int top) {
            return static_cast<const Bits *>(view.data) + tile.group * view.group_stride +
                   (tile.row + top) * view.row_stride + (tile.col + left) * view.col_stride;
        };
        if constexpr (Input::transposable && 2 * piece_rows == SM90_MAX_ROWS) {
            if (rows == SM90_MAX_ROWS && uniform(tile.cols - left >= SM90_PANEL) &&
                Dock::has_chunks(row_at(0), view)) {
                typename Dock::parcel parcels[2];
                for_each<2>([&](int i) {
                    Dock::order(row_at(i * piece_rows), view.row_stride, parcels[i]);
                });
                return for_each<2>([&](int i) {
                    dock.unpack(parcels[i]);
                    combine_piece<Value, Stored>(sums + i * length, step);
                });
            }
        }
#pragma unroll 1
        for (int top = 0; top < rows; top += piece_rows) {
            dock.fetch(row_at(top), view, min(rows - top, piece_rows),
                       min(tile.cols - left, SM90_PANEL));
            with_constant<THREAD_SUMS / length>(top / piece_rows, [&](int piece) {
                combine_piece<Value, Stored>(sums + piece * length, step);
            });
        }
    }
};

} // namespace sm90

#endif

/* The input types. Each has up to four forms of the instruction, of which a task picks one. */
#ifndef KERNELS_SM90_KERNEL_INPUTS_CUH
#define KERNELS_SM90_KERNEL_INPUTS_CUH

#include "kernels/sm90/kernel/shared.cuh"
#include "kernels/sm90/kernel/wgmma.cuh"

namespace sm90
{

/* Bit 0 of a form is about A and bit 1 about B, which is wgmma's first operand. */
struct plain_input {
    using sum = float;
    static constexpr int forms = 1, consumers = 2;
    static constexpr int loader_registers = 40, consumer_registers = 232;
    static constexpr int instruction_rows = SM90_MAX_ROWS;
    static constexpr bool transposable = false;
    static constexpr bool promoted = false; /* Each stage is summed apart, then added in f32. */
    static constexpr bool trimmed = true;   /* A ragged K needs the trimmer. */
    static constexpr bool coded = false, scaled = false, gated = false, slim = false, lean = false;

    static SM90_FUNCTION int form_of(const sm90_task &)
    {
        return 0;
    }
};

struct half_input : plain_input {
    static constexpr int element_bytes = 2, forms = 4;
    static constexpr bool transposable = true, trimmed = false;

    static SM90_FUNCTION int form_of(const sm90_task &task)
    {
        return task.a_boxes.transposed | task.b_boxes.transposed << 1;
    }
};

struct bf16_input : half_input {
    using pair = struct bf16_pair;
    static constexpr wgmma_types types[] = {WGMMA_BF16};
};

struct f16_input : half_input {
    using pair = struct f16_pair;
    static constexpr wgmma_types types[] = {WGMMA_F16};
};

/* For blocks of SM90_WIDE_COLS. Their threads start with 128 registers, and ptxas wants any one
 * instruction to fit in those, so a tall tile takes two. They have no registers for a sieve. */
template <typename Input> struct wide : Input {
    static constexpr int consumers = 3, instruction_rows = SM90_MAX_ROWS / 2;
    static constexpr int loader_registers = 32, consumer_registers = 160;
};

/* For a grid that sm90_grid calls lean. */
template <typename Input> struct without_epilogue : Input {
    static constexpr bool lean = true;
};

/* The instruction keeps only about 14 bits of an fp8 sum. */
struct fp8_input : plain_input {
    static constexpr int element_bytes = 1, forms = 4;
    static constexpr bool promoted = true;
    static constexpr wgmma_types types[] = {WGMMA_E4M3_E4M3, WGMMA_E4M3_E5M2, WGMMA_E5M2_E4M3,
                                            WGMMA_E5M2_E5M2};

    static SM90_FUNCTION int form_of(const sm90_task &task)
    {
        return (task.task.a_type == ELEMENT_E5M2) | (task.task.b_type == ELEMENT_E5M2) << 1;
    }
};

struct scaled_fp8_input : fp8_input {
    static constexpr bool trimmed = false, scaled = true;
};

struct coded_input : plain_input {
    static constexpr int element_bytes = 2;
    static constexpr bool trimmed = false, coded = true;
};

struct coded_bf16_input : coded_input {
    using pair = struct bf16_pair;
    static constexpr wgmma_types types[] = {WGMMA_BF16};
};

struct coded_f16_input : coded_input {
    using pair = struct f16_pair;
    static constexpr wgmma_types types[] = {WGMMA_F16};
};

template <typename Input> struct slimmed : Input {
    static constexpr int consumer_registers = 96;
    static constexpr bool slim = true;
};

/* A is k-major, so a form is about B alone. */
template <typename Input> struct with_gate : Input {
    static constexpr int forms = Input::transposable ? 2 : 1;
    static constexpr bool gated = true;

    static SM90_FUNCTION int form_of(const sm90_task &task)
    {
        return Input::transposable && task.b_boxes.transposed;
    }
};

struct int8_input : plain_input {
    using sum = int32_t;
    static constexpr int element_bytes = 1;
    static constexpr wgmma_types types[] = {WGMMA_INT8};
};

struct tf32_input : plain_input {
    static constexpr int element_bytes = 4;
    static constexpr wgmma_types types[] = {WGMMA_TF32};
};

template <typename Input, int Form> struct input_form {
    static constexpr int most_rows = Input::instruction_rows;
    static constexpr bool scaled = Input::scaled;
    static constexpr bool a_transposed = Input::transposable && !Input::gated && (Form & 1);
    static constexpr bool b_transposed = Input::transposable && (Form & (Input::gated ? 1 : 2));
    static constexpr wgmma_types types = Input::types[Input::transposable ? 0 : Form];
};

/* The elements of k in one stage. */
template <typename Input>
constexpr int stage_depth =
    Input::coded ? SM90_CODED_DEPTH : SM90_LINE_BYTES / Input::element_bytes;

/* Stages whose lines run along k start at a multiple of their depth, where a ragged group may not.
 * This is how much of the tile's first stage comes before the tile. */
template <typename Input> SM90_FUNCTION int lead_depth(const tile &tile)
{
    return !Input::trimmed || tile.depth == 0 ? 0 : tile.k_start & (stage_depth<Input> - 1);
}

template <typename Input> SM90_FUNCTION int count_stages(const tile &tile)
{
    return tile_cover(lead_depth<Input>(tile) + tile.depth, stage_depth<Input>);
}

} // namespace sm90

#endif

/* The input types. Each has up to four forms of the instruction, of which a task picks one. */
#ifndef KERNELS_SM90_INPUTS_CUH
#define KERNELS_SM90_INPUTS_CUH

#include <utility>

#include "kernels/sm90/shared.cuh"

namespace sm90
{

/* A piece of an instruction, as a constant that a template can choose. */
struct spelling {
    char text[24];
};

/* Bit 0 of a form is about A and bit 1 about B, which is wgmma's first operand. */
struct plain_input {
    using sum = float;
    static constexpr int forms = 1, consumers = 2;
    static constexpr int instruction_rows = SM90_MAX_ROWS;
    static constexpr bool transposable = false;
    static constexpr bool promoted = false; /* Each stage is summed apart, then added in f32. */

    static SM90_FUNCTION int form_of(const sm90_task &)
    {
        return 0;
    }
};

struct half_input : plain_input {
    static constexpr int element_bytes = 2, forms = 4;
    static constexpr bool transposable = true;
    static constexpr spelling modifiers[] = {
        {", 1, 1, 0, 0"}, {", 1, 1, 0, 1"}, {", 1, 1, 1, 0"}, {", 1, 1, 1, 1"}};

    static SM90_FUNCTION int form_of(const sm90_task &task)
    {
        return task.a_boxes.transposed | task.b_boxes.transposed << 1;
    }
};

struct bf16_input : half_input {
    static constexpr spelling types[] = {{"k16.f32.bf16.bf16"}};
};

struct f16_input : half_input {
    static constexpr spelling types[] = {{"k16.f32.f16.f16"}};
};

/* For blocks of SM90_WIDE_COLS. Their threads start with 128 registers, and ptxas wants any one
 * instruction to fit in those, so a tall tile takes two. */
template <typename Input> struct wide : Input {
    static constexpr int consumers = 3, instruction_rows = SM90_MAX_ROWS / 2;
};

/* The instruction keeps only about 14 bits of an fp8 sum. */
struct fp8_input : plain_input {
    static constexpr int element_bytes = 1, forms = 4;
    static constexpr bool promoted = true;
    static constexpr spelling types[] = {
        {"k32.f32.e4m3.e4m3"}, {"k32.f32.e4m3.e5m2"}, {"k32.f32.e5m2.e4m3"}, {"k32.f32.e5m2.e5m2"}};
    static constexpr spelling modifiers[] = {{", 1, 1"}};

    static SM90_FUNCTION int form_of(const sm90_task &task)
    {
        return (task.task.a_type == ELEMENT_E5M2) | (task.task.b_type == ELEMENT_E5M2) << 1;
    }
};

struct int8_input : plain_input {
    using sum = int32_t;
    static constexpr int element_bytes = 1;
    static constexpr spelling types[] = {{"k32.s32.s8.s8"}};
    static constexpr spelling modifiers[] = {{""}};
};

struct tf32_input : plain_input {
    static constexpr int element_bytes = 4;
    static constexpr spelling types[] = {{"k8.f32.tf32.tf32"}};
    static constexpr spelling modifiers[] = {{", 1, 1"}};
};

template <size_t Count> constexpr char letter(const spelling (&choices)[Count], int form, size_t i)
{
    const char found = choices[form % Count].text[i];
    return found ? found : ' ';
}

/* An asm operand must be a whole array with one NUL, so spellings are copied and padded. */
template <typename Input, int Form, typename = std::make_index_sequence<sizeof(spelling)>>
struct input_form;

template <typename Input, int Form, size_t... I>
struct input_form<Input, Form, std::index_sequence<I...>> {
    static constexpr int most_rows = Input::instruction_rows;
    static constexpr bool a_transposed = Input::transposable && (Form & 1);
    static constexpr bool b_transposed = Input::transposable && (Form & 2);
    static constexpr char types[] = {letter(Input::types, Form, I)..., 0};
    static constexpr char modifiers[] = {letter(Input::modifiers, Form, I)..., 0};
};

/* The elements of k in one stage. */
template <typename Input> constexpr int stage_depth = SM90_LINE_BYTES / Input::element_bytes;

/* Stages whose lines run along k start at a multiple of their depth, where a ragged group may not.
 * This is how much of the tile's first stage comes before the tile. */
template <typename Input> SM90_FUNCTION int lead_depth(const tile &tile)
{
    return Input::transposable || tile.depth == 0 ? 0 : tile.k_start & (stage_depth<Input> - 1);
}

template <typename Input> SM90_FUNCTION int count_stages(const tile &tile)
{
    return tile_cover(lead_depth<Input>(tile) + tile.depth, stage_depth<Input>);
}

} // namespace sm90

#endif

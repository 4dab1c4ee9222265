#include "proto/problem/format.h"

_Static_assert(ELEMENT_COUNT <= 32, "a type is a bit");

#define TYPE(NAME) (UINT32_C(1) << ELEMENT_##NAME)
#define FLOATS (TYPE(F16) | TYPE(BF16) | TYPE(F32))
#define WORDS (TYPE(INT32) | TYPE(UINT32))
#define INDICES (TYPE(INT32) | TYPE(INT64))

// clang-format off
static const struct format_traits table[FORMAT_COUNT] = {
    [FORMAT_FP8] = {"fp8", CODES_BYTE, 1, 1,
                    .types = {TYPE(E4M3) | TYPE(E5M2), FLOATS | TYPE(E8M0)}},
    [FORMAT_INT8] = {"int8", CODES_BYTE, 1, 1,
                     .types = {TYPE(INT8), FLOATS | TYPE(E8M0)}},
    [FORMAT_MXFP4] = {"mxfp4", CODES_E2M1, 1, 2, .block_rows = 1, .block_cols = 32,
                      .types = {TYPE(UINT8), TYPE(UINT8) | TYPE(E8M0)}},
    [FORMAT_NVFP4] = {"nvfp4", CODES_E2M1, 1, 2, .block_rows = 1, .block_cols = 16,
                      .types = {TYPE(UINT8), TYPE(E4M3), [PLANE_GLOBAL_SCALE] = FLOATS, FLOATS}},
    [FORMAT_INT4] = {"int4", CODES_UINT4, 1, 8, .block_rows = 1,
                     .types = {WORDS, FLOATS, WORDS, INDICES}},
    [FORMAT_GPTQ] = {"gptq", CODES_UINT4, 1, 8, .block_rows = 1,
                     .is_transposed = true, .needs_zeros = true, .zero_offset = 1,
                     .types = {WORDS, FLOATS, WORDS, INDICES}},
    [FORMAT_GPTQ_V2] = {"gptq_v2", CODES_UINT4, 1, 8, .block_rows = 1,
                        .is_transposed = true, .needs_zeros = true,
                        .types = {WORDS, FLOATS, WORDS, INDICES}},
    [FORMAT_AWQ] = {"awq", CODES_UINT4, 8, 1, .block_rows = 1,
                    .is_transposed = true, .is_shuffled = true, .needs_zeros = true,
                    .types = {WORDS, FLOATS, WORDS}},
};
// clang-format on

const char *plane_name(enum plane plane)
{
    static const char *const names[PLANE_COUNT] = {
#define X(NAME, field) #field,
        PLANES(X)
#undef X
    };
    return names[plane];
}

const struct format_traits *format_traits(int64_t format)
{
    return format > FORMAT_NONE && format < FORMAT_COUNT ? &table[format] : NULL;
}

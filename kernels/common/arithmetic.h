/* How a product multiplies. The problems of one grid all do so alike. */
#ifndef KERNELS_COMMON_ARITHMETIC_H
#define KERNELS_COMMON_ARITHMETIC_H

#include "proto/problem/problem.h"

enum arithmetic {
    ARITHMETIC_BF16,
    ARITHMETIC_F16,
    ARITHMETIC_FP8,
    ARITHMETIC_INT8,
    ARITHMETIC_TF32,
    ARITHMETIC_F32,
    ARITHMETIC_F64,

    /* From here on, a task has an annex. */
    ARITHMETIC_CODED_BF16, /* B is quantised. */
    ARITHMETIC_CODED_F16,
    ARITHMETIC_SCALED_FP8, /* With block scales. */

    /* These have a gate too. They are a short cut, which the portable kernels lack. */
    ARITHMETIC_GATED_BF16,
    ARITHMETIC_GATED_F16,
    ARITHMETIC_GATED_CODED_BF16,
    ARITHMETIC_GATED_CODED_F16,
    ARITHMETIC_COUNT,
    ARITHMETIC_UNGATED_COUNT = ARITHMETIC_GATED_BF16
};

static inline bool arithmetic_has_annex(enum arithmetic arithmetic)
{
    return arithmetic >= ARITHMETIC_CODED_BF16;
}

static inline bool arithmetic_is_gated(enum arithmetic arithmetic)
{
    return arithmetic >= ARITHMETIC_GATED_BF16;
}

static inline bool arithmetic_is_coded(enum arithmetic arithmetic)
{
    return arithmetic == ARITHMETIC_CODED_BF16 || arithmetic == ARITHMETIC_CODED_F16 ||
           arithmetic >= ARITHMETIC_GATED_CODED_BF16;
}

/* That for f16 is the next. */
static inline enum arithmetic arithmetic_of_bf16(const struct problem *problem)
{
    if (problem->gate.is_there)
        return problem->b_coding ? ARITHMETIC_GATED_CODED_BF16 : ARITHMETIC_GATED_BF16;
    return problem->b_coding ? ARITHMETIC_CODED_BF16 : ARITHMETIC_BF16;
}

static inline enum arithmetic arithmetic_of(const struct problem *problem)
{
    switch (problem->a.type) {
    case ELEMENT_BF16:
        return arithmetic_of_bf16(problem);
    case ELEMENT_F16:
        return (enum arithmetic)(arithmetic_of_bf16(problem) + 1);
    case ELEMENT_INT8:
        return ARITHMETIC_INT8;
    case ELEMENT_F32:
        return problem->tf32 ? ARITHMETIC_TF32 : ARITHMETIC_F32;
    case ELEMENT_F64:
        return ARITHMETIC_F64;
    default:
        return problem->has_block_scales ? ARITHMETIC_SCALED_FP8 : ARITHMETIC_FP8;
    }
}

#endif

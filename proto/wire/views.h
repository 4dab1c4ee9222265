/* The views of a Problem message, by operand. */
#ifndef PROTO_WIRE_VIEWS_H
#define PROTO_WIRE_VIEWS_H

#include <stddef.h>

#include "proto/problem/operand.h"
#include "proto/wire/gemmd.pb-c.h"

static inline size_t views_offset(enum operand operand)
{
    static const size_t offsets[OPERAND_COUNT] = {
#define X(NAME, field, ...) offsetof(Gemmd__Wire__Problem, field),
        OPERANDS(X)
#undef X
    };
    return offsets[operand];
}

/* NULL when it is absent. */
static inline const Gemmd__Wire__View *views_get(const Gemmd__Wire__Problem *problem,
                                                 enum operand operand)
{
    return *(Gemmd__Wire__View *const *)((const char *)problem + views_offset(operand));
}

static inline Gemmd__Wire__View **views_field(Gemmd__Wire__Problem *problem, enum operand operand)
{
    return (Gemmd__Wire__View **)((char *)problem + views_offset(operand));
}

#endif

#include "proto/problem/operand.h"

_Static_assert(OPERAND_BEST < MOST_OPERANDS, "a request has room for a top-k");

const struct operand_traits operand_traits[OPERAND_TOTAL] = {
#define ROW(NAME, field, ...) {__VA_ARGS__},
    ALL_OPERANDS(ROW)
#undef ROW
};

/* Finds the problems of a call that share memory which one of them writes. */
#ifndef CLIENT_LIB_MEMORY_CLASH_H
#define CLIENT_LIB_MEMORY_CLASH_H

#include <stddef.h>

#include "proto/problem/matrix.h"
#include "proto/problem/operand.h"

/* A matrix in the caller's memory that a problem reads or writes. It is not empty. */
struct claim {
    struct matrix matrix;
    size_t problem;
    enum operand operand;

    /* clashes_find's own. */
    unsigned folded_axes; /* Those that the range leaves out. */
    uint64_t first, end;  /* A range that holds its bytes. */
    uint64_t reach;       /* The furthest end among those up to it, in order. */
};

struct clash {
    bool found;
    bool doubtful; /* The strides were too tangled to tell. */
    enum operand operand, other_operand;
    size_t other_problem;
};

/* Notes one clash for each problem that has any, in `clashes`, which starts zeroed. It spoils the
 * claims. */
void clashes_find(struct claim *claims, size_t count, struct clash *clashes);

#endif

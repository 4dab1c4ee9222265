/* A pass: what a device does between products, row by row. */
#ifndef PROTO_PROBLEM_PASS_H
#define PROTO_PROBLEM_PASS_H

#include "proto/problem/problem.h"

enum pass_kind {
    PASS_ROUTE,
    PASS_GATHER,
    PASS_GATE,
    PASS_COMBINE,
    PASS_SELECT
};

/* The first index that is out of range. */
struct index_fault {
    int32_t found;
    int32_t col;
    int64_t row, value;
};

enum {
    ROUTE_MOST_INDICES = 65536,
    SELECT_MOST_COLS = 1 << 16,
    SELECT_MOST_SIFTED_COLS = 1 << 19
};

/*
 * Its operands are device memory with any strides, and are absent when `data` is NULL. Indices are
 * int32 or int64. With t rows, s slots and e groups:
 *
 *             to           from        indices   factors
 *   route     t×s int32                t×s                   and `sizes` 1×e, `tokens` t·s×1, int32
 *   gather    t×n          any×n       t×1                   any one type
 *   gate      t×n          t×n f32               t×n f32
 *   combine   t×n          any×n f32   t×s       t×s
 *   select    t×k          t×n         t×k int64             f32 or f64
 *
 * Route sorts the indices that are in [0, e), of at most ROUTE_MOST_INDICES, into rows: group 0's
 * first, and in any order within a group. `to` gets each one's row, `tokens` each row's t, and
 * `sizes` each group's count. Other indices, and the rows left over, get -1. An index outside
 * [least, most] is a fault. Without `to`, that check is all that it does.
 *
 * Gather copies row indices[i] of `from` to row i, or zeros where there is no such row.
 *
 * Gate and combine work in f32, with one rounding for each step and a last one to the type of `to`,
 * which is f16, bf16 or f32. Neither clamp changes a NaN.
 *
 *   gate      v = activation(min(from, limit));  v *= clamp(factors, ±limit) + offset
 *   combine   v = 0;  for each slot in turn whose index is not negative:
 *                     v = fma(factors[i][slot], from[index], v)
 *
 * Select merges a block of scores into each row's best k. `to` and `indices` hold their values and
 * ids, in the order of standing.h and then by id. The block's columns are adjacent, at most
 * SELECT_MOST_COLS, and have the ids from `first_id` on, which are above those held. Where that is
 * 0 nothing is held yet, and the block has at least k columns. Each row of the block is aligned to
 * SIEVE_COLS scores, and has room for a multiple of them.
 *
 * A select with a sieve sets each row's bar to the worst value that it holds. Unless `first_id` is
 * 0, the block has been through that sieve, and may have up to SELECT_MOST_SIFTED_COLS.
 */
struct pass {
    enum pass_kind kind;
    __extension__ union {
        __extension__ struct {
            struct matrix to, from, indices, factors, sizes, tokens;
        };
        struct matrix operands[6];
    };

    enum activation activation;
    float limit, offset;

    int64_t least, most;
    int64_t first_row;         /* What a fault calls row 0. */
    struct index_fault *fault; /* Pinned host memory. One that has been found stays. */

    int64_t first_id;
    bool smallest_first;
    struct sieve sieve;
};

enum pass_operand {
    PASS_TO,
    PASS_FROM,
    PASS_INDICES,
    PASS_FACTORS,
    PASS_SIZES,
    PASS_TOKENS,
    PASS_OPERAND_COUNT
};

/* A route is done whole. Any other may be cut down to a block of `to`; a select, to whole rows,
 * and with a sieve to whole patches. */
static inline bool pass_may_be_cut(const struct pass *pass)
{
    return pass->kind != PASS_ROUTE;
}

void pass_narrow(struct pass *pass, int64_t row, int64_t col, int64_t rows, int64_t cols);

/* About how many bytes it reads and writes for each element of `to`. */
uint64_t pass_element_bytes(const struct pass *pass);

#endif

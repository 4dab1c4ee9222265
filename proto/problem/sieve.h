/* A sieve lets a product leave out the scores that cannot be among a row's best, and tells a select
 * which those are. It works on patches of SIEVE_ROWS × SIEVE_COLS scores of f32.
 *
 * A patch's mark is 0 only if none of its scores beats its row's bar. Its scores are then left
 * unwritten, and are not to be read. A score beats a bar if it comes first in standing.h's order.
 */
#ifndef PROTO_PROBLEM_SIEVE_H
#define PROTO_PROBLEM_SIEVE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    SIEVE_ROWS = 8,
    SIEVE_COLS = 16
};

/* In device memory. There is none where `bars` is NULL. */
struct sieve {
    float *bars; /* One for each row, aligned to SIEVE_ROWS of them, with room for a whole patch. */
    uint8_t *marks; /* One for each patch. */
    int32_t mark_stride;
    bool smallest_first;
};

/* Moves its corner to that of a patch. */
static inline void sieve_narrow(struct sieve *sieve, int64_t row, int64_t col)
{
    if (sieve->bars)
        sieve->bars += row;
    if (sieve->marks)
        sieve->marks += row / SIEVE_ROWS * sieve->mark_stride + col / SIEVE_COLS;
}

#endif

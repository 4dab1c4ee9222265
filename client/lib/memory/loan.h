/* A region of the library's own that is lent, again and again, to hold a result. To its borrower it
 * is ordinary memory, which outlasts the connection: a loan that is recalled while it is out turns
 * into private memory, with the same address and contents, and is freed when it comes back.
 *
 * All but loan_return need the connection's lock. */
#ifndef CLIENT_LIB_MEMORY_LOAN_H
#define CLIENT_LIB_MEMORY_LOAN_H

#include <stdatomic.h>

#include "client/lib/memory/block.h"

enum loan_state {
    LOAN_IN,
    LOAN_OUT,
    LOAN_RECALLED
};

struct loan {
    _Atomic enum loan_state state;
    void *data;
    size_t size_bytes;
    struct block *block; /* Until it is recalled. */
    void *snapshot;      /* Only during a fork. */
};

/* One with no memory yet. NULL if this process's loans, recalled or not, would be too large. */
struct loan *loan_create(size_t size_bytes);
void loan_destroy(struct loan *loan);

/* Takes over a mapped region of its size, which it unmaps if it fails. */
enum status loan_fund(struct loan *loan, struct blocks *blocks, const struct region *region,
                      struct error *error);

static inline bool loan_is_idle(const struct loan *loan)
{
    return loan->state == LOAN_IN && loan->block->users == 0;
}

/* The borrower's last use of it. Any thread may call this, and it never waits. */
void loan_return(struct loan *loan);

/* The lender's last use of one that no request uses. The daemon is not told. */
void loan_recall(struct loan *loan, struct blocks *blocks);

/* For one that cannot be recalled before a fork. The child's recall gives the borrower these
 * contents, and the parent drops them. */
void loan_take_snapshot(struct loan *loan);
void loan_drop_snapshot(struct loan *loan);

#endif

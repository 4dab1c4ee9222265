#include "client/lib/memory/loan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Recalled loans count, since their pages are still charged to the daemon's cgroup. */
#define PROCESS_BYTES ((size_t)512 << 20)

static atomic_size_t held_bytes;

struct loan *loan_create(size_t size_bytes)
{
    const bool fits = atomic_fetch_add(&held_bytes, size_bytes) + size_bytes <= PROCESS_BYTES;
    struct loan *loan = fits ? calloc(1, sizeof *loan) : NULL;
    if (loan)
        loan->size_bytes = size_bytes;
    else
        held_bytes -= size_bytes;
    return loan;
}

void loan_destroy(struct loan *loan)
{
    if (loan->data)
        munmap(loan->data, loan->size_bytes);
    held_bytes -= loan->size_bytes;
    free(loan);
}

enum status loan_fund(struct loan *loan, struct blocks *blocks, const struct region *region,
                      struct error *error)
{
    if (blocks_add(blocks, region, region->size_bytes, error))
        return error->status;
    loan->data = region->data;
    loan->block = blocks_find(blocks, region->data);
    return STATUS_OK;
}

/* Of this and loan_recall, the later destroys it. */
void loan_return(struct loan *loan)
{
    if (atomic_exchange(&loan->state, LOAN_IN) == LOAN_RECALLED)
        loan_destroy(loan);
}

/* Nobody writes the file afterwards, so private mappings of it are independent without a copy. */
void loan_recall(struct loan *loan, struct blocks *blocks)
{
    if (loan->block->region.handle)
        region_detach(&loan->block->region, false);
    blocks_forget(blocks, loan->block);
    if (loan->snapshot)
        mremap(loan->snapshot, loan->size_bytes, loan->size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
               loan->data);
    if (atomic_exchange(&loan->state, LOAN_RECALLED) == LOAN_IN)
        loan_destroy(loan);
}

void loan_take_snapshot(struct loan *loan)
{
    void *pages = mmap(NULL, loan->size_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (pages != MAP_FAILED)
        loan->snapshot = memcpy(pages, loan->data, loan->size_bytes);
}

void loan_drop_snapshot(struct loan *loan)
{
    if (loan->snapshot)
        munmap(loan->snapshot, loan->size_bytes);
    loan->snapshot = NULL;
}

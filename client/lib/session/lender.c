#include "client/lib/session/lender.h"

#include <string.h>

#include "client/lib/memory/sizes.h"
#include "client/lib/session/clock.h"

#define LARGEST_BYTES ((size_t)256 << 20)

void lender_init(struct lender *lender, struct queue *queue, struct link *link,
                 struct blocks *blocks)
{
    *lender = (struct lender){.queue = queue, .link = link, .blocks = blocks};
}

static struct loan *take_out(struct lender *lender, size_t index)
{
    struct loan *loan = lender->loans[index];
    memmove(lender->loans + index, lender->loans + index + 1,
            (--lender->count - index) * sizeof(struct loan *));
    return loan;
}

void lender_fini(struct lender *lender)
{
    while (lender->count > 0)
        loan_recall(take_out(lender, 0), lender->blocks);
}

/* ---- Recalling */

static void recall(struct lender *lender, size_t index)
{
    struct loan *loan = take_out(lender, index);
    queue_close_handle(lender->queue, loan->block->region.handle, QUEUE_FIRST);
    loan_recall(loan, lender->blocks);
}

static bool recall_oldest_idle(struct lender *lender)
{
    for (size_t i = 0; i < lender->count; i++) {
        if (loan_is_idle(lender->loans[i])) {
            recall(lender, i);
            return true;
        }
    }
    return false;
}

bool lender_recall(struct lender *lender)
{
    const size_t before = lender->count;
    for (size_t i = before; i-- > 0;)
        if (lender->loans[i]->block->users == 0)
            recall(lender, i);
    lender->recall_ns = host_now_ns() + REGION_IDLE_NS;
    return lender->count < before;
}

uint64_t lender_due_ns(const struct lender *lender)
{
    return lender->count > 0 || lender->coming ? lender->recall_ns : NEVER;
}

bool lender_give_way(struct lender *lender)
{
    lender->retry_ns = host_now_ns() + REGION_IDLE_NS;
    return lender_recall(lender);
}

void lender_prepare_fork(struct lender *lender)
{
    for (size_t i = lender->count; i-- > 0;) {
        struct loan *loan = lender->loans[i];
        if (loan->state != LOAN_OUT)
            continue;
        if (loan->block->users == 0)
            recall(lender, i);
        else
            loan_take_snapshot(loan);
    }
}

void lender_resume_parent(struct lender *lender)
{
    for (size_t i = 0; i < lender->count; i++)
        loan_drop_snapshot(lender->loans[i]);
}

/* ---- Lending */

static enum status fund(struct request *request, const Gemmd__Wire__Result *result,
                        struct error *error)
{
    struct lender *lender = request->context;
    struct region region = {.size_bytes = lender->coming->size_bytes,
                            .handle = result->handle,
                            .memfd =
                                lender->link->methods->take_region(lender->link, result->handle)};
    if (!region_map(&region, error) && !loan_fund(lender->coming, lender->blocks, &region, error))
        return STATUS_OK;
    queue_close_handle(lender->queue, result->handle, QUEUE_LAST);
    return error->status;
}

static void end_growth(struct request *request, const struct error *error)
{
    struct lender *lender = request->context;
    if (error) {
        loan_destroy(lender->coming);
        lender->retry_ns = host_now_ns() + REGION_IDLE_NS;
    } else {
        lender->loans[lender->count++] = lender->coming;
    }
    lender->coming = NULL;
}

static void grow(struct lender *lender, size_t size_bytes)
{
    struct loan *loan = NULL;
    while (lender->count == LENDER_MAX_LOANS || !(loan = loan_create(size_bytes)))
        if (!recall_oldest_idle(lender))
            return;
    struct request *request = request_create(&lender->queue->spares, 0);
    if (!request) {
        loan_destroy(loan);
        return;
    }
    request_set_body(request, region_create, REGION_CREATE)->size_bytes = size_bytes;
    request->context = lender;
    request->read_result = fund;
    request->on_end = end_growth;
    lender->coming = loan;
    queue_add(lender->queue, request, QUEUE_LAST);
}

/* The smallest that is idle and wastes at most half of itself, and of those the one that was lent
 * last, which may still be cached. `count` if there is none. */
static size_t best_fit(const struct lender *lender, size_t size_bytes)
{
    size_t best = lender->count, most_bytes = 2 * size_bytes;
    for (size_t i = 0; i < lender->count; i++) {
        const struct loan *loan = lender->loans[i];
        if (loan->size_bytes >= size_bytes && loan->size_bytes <= most_bytes &&
            loan_is_idle(loan)) {
            best = i;
            most_bytes = loan->size_bytes;
        }
    }
    return best;
}

struct loan *lender_lend(struct lender *lender, size_t size_bytes)
{
    if (size_bytes < REGION_SMALLEST_BYTES || size_bytes > LARGEST_BYTES ||
        !link_is_local(lender->link))
        return NULL;
    const uint64_t now_ns = host_now_ns();
    const size_t index = best_fit(lender, size_bytes);
    if (index < lender->count) {
        struct loan *loan = take_out(lender, index);
        loan->state = LOAN_OUT;
        lender->recall_ns = now_ns + REGION_IDLE_NS;
        return lender->loans[lender->count++] = loan;
    }
    if (!lender->coming && now_ns >= lender->retry_ns) {
        grow(lender, region_generous_bytes(size_bytes));
        lender->recall_ns = now_ns + REGION_IDLE_NS;
    }
    return NULL;
}

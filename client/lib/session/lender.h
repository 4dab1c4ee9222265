/* A session's loans. It never waits for the daemon: a borrower that finds none uses its own memory,
 * while a region is made for the next. Loans give way to every other region, and are recalled when
 * none has been asked for in a while. */
#ifndef CLIENT_LIB_SESSION_LENDER_H
#define CLIENT_LIB_SESSION_LENDER_H

#include "client/lib/link/link.h"
#include "client/lib/memory/loan.h"
#include "client/lib/session/queue.h"

enum {
    LENDER_MAX_LOANS = 32
};

struct lender {
    struct queue *queue;
    struct link *link;
    struct blocks *blocks;
    struct loan *loans[LENDER_MAX_LOANS]; /* The one that was lent longest ago is first. */
    size_t count;
    struct loan *coming; /* Its region has been asked for; or NULL. */
    uint64_t recall_ns;
    uint64_t retry_ns; /* No region is asked for until then. */
};

void lender_init(struct lender *lender, struct queue *queue, struct link *link,
                 struct blocks *blocks);

/* After the requests have ended. The daemon is not told. */
void lender_fini(struct lender *lender);

/* A loan of at least that size, now out; or NULL. It may add to the queue. */
struct loan *lender_lend(struct lender *lender, size_t size_bytes);

/* Recalls those that no request uses; false if there were none. And when that is due. */
bool lender_recall(struct lender *lender);
uint64_t lender_due_ns(const struct lender *lender);

/* The same when a region has been refused, and it then asks for none for a while. */
bool lender_give_way(struct lender *lender);

/* Makes the loans that are out private to each side. The child ends with lender_fini. */
void lender_prepare_fork(struct lender *lender);
void lender_resume_parent(struct lender *lender);

#endif

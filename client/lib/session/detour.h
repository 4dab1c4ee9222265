/* Sends the streams of large requests to a local daemon through bounce regions, which it asks for
 * and keeps while they are in demand. */
#ifndef CLIENT_LIB_SESSION_DETOUR_H
#define CLIENT_LIB_SESSION_DETOUR_H

#include "client/lib/link/link.h"
#include "client/lib/memory/bounce.h"
#include "client/lib/memory/crew.h"
#include "client/lib/session/lender.h"

struct detour {
    struct queue *queue;
    struct link *link;
    struct lender *lender; /* Its loans give way. */
    struct bounces bounces;
    struct crew crew;
    bool growing;           /* A region has been asked for. */
    uint64_t refused_bytes; /* The last that was refused: none so large is asked for... */
    uint64_t retry_ns;      /* ...until this time. */
};

void detour_init(struct detour *detour, struct queue *queue, struct link *link,
                 struct lender *lender);

/* After the requests have ended. The daemon is not told. */
void detour_fini(struct detour *detour);

/* For the request that is next to be sent: moves its streams to a bounce region, if that is worth
 * while and can be done. False when it should wait for one, which another Result will bring. */
bool detour_prepare(struct detour *detour, struct request *request);

/* Copies the output of such a request that has succeeded. */
void detour_collect(struct detour *detour, struct request *request);

/* Releases the crew and the idle regions; false if no region was idle. And when that is due. */
bool detour_trim(struct detour *detour);
uint64_t detour_due_ns(const struct detour *detour);

#endif

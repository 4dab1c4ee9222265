/* Regions of the library's own, which stand in for the streams of large requests to a local daemon:
 * one copy, where the ring takes three and a wake-up for each turn. They are kept while in demand.
 */
#ifndef CLIENT_LIB_STAGING_H
#define CLIENT_LIB_STAGING_H

#include "client/lib/request.h"

struct session;

struct staging {
    struct list stages;
    size_t busy_count;
    uint64_t busy_bytes;
    uint64_t used_ns;
    bool growing;           /* A region has been asked for. */
    uint64_t refused_bytes; /* The last that was refused: none so large is asked for... */
    uint64_t retry_ns;      /* ...until this time. */
};

void staging_init(struct staging *staging);

/* After the requests have ended. The daemon is not told. */
void staging_fini(struct staging *staging);

/* For the request that is next to be sent: stages it, if that is worth while and can be done. False
 * when it should wait for a stage, which another Result will bring. */
bool staging_prepare(struct session *session, struct request *request);

/* Copies the output of a staged request that has succeeded. */
void staging_collect(struct request *request);

void staging_return(struct stage *stage);

/* Releases the stages that are not in use; false if there were none. And when that is due. */
bool staging_trim(struct session *session);
uint64_t staging_due_ns(const struct staging *staging);

#endif

/* A call: the requests that one public function made, and what became of them. It has an outcome
 * for each problem, or one in all, and an outcome may take several requests. Nothing here waits. */
#ifndef CLIENT_LIB_SESSION_CALL_H
#define CLIENT_LIB_SESSION_CALL_H

#include <stdint.h>

#include "proto/base/error.h"
#include "proto/base/list.h"

/* Those of one connection. */
struct calls {
    struct list all, ended;
    size_t request_count; /* Theirs that have not ended. */
    int ended_fd;         /* Readable exactly while `ended` has a call; -1 until it is asked for. */
};

struct outcome {
    uint32_t pending;
    enum status status;
    char *message; /* NULL if there was no memory for it. */
};

struct gemmd_call {
    struct list node, ended_node;
    struct calls *calls;
    struct list requests;  /* Those that have not ended. */
    bool is_made;          /* It gets no more requests. */
    bool announce;         /* Whether it is to join the ended ones. */
    uint64_t generation;   /* Of the one session that it may use. */
    uint64_t give_up_ns;   /* If that session has not begun by then. */
    void *_Atomic context; /* The caller's. */
    uint64_t done_bytes, total_bytes;
    size_t first_failure; /* outcome_count for none. */
    size_t outcome_count;
    struct outcome outcomes[];
};

void calls_init(struct calls *calls);

/* Once every request has ended. */
void calls_fini(struct calls *calls);

enum status calls_open_descriptor(struct calls *calls, struct error *error);

/* In a forked child: no call so far is announced, and the descriptor stops being the parent's. */
void calls_disown(struct calls *calls);

/* It stays pending until call_seal. NULL without memory. */
struct gemmd_call *call_create(struct calls *calls, size_t outcome_count, bool announce);
void call_seal(struct gemmd_call *call);

/* Once it has ended. */
void call_destroy(struct gemmd_call *call);

/* A request, by its node, joins an outcome, and ends. `error` is NULL for success. */
void call_add(struct gemmd_call *call, size_t index, struct list *request);
void call_remove(struct gemmd_call *call, size_t index, struct list *request,
                 const struct error *error);

/* An outcome keeps its first failure. */
void call_fail(struct gemmd_call *call, size_t index, const struct error *error);

/* Takes it from the ended ones, or keeps it from joining them. */
void call_silence(struct gemmd_call *call);

/* `index` may be first_failure. */
enum status call_outcome(const struct gemmd_call *call, size_t index, struct error *error);

static inline bool call_has_ended(const struct gemmd_call *call)
{
    return call->is_made && list_is_empty(&call->requests);
}

#endif

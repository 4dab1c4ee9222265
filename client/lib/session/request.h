/* One request, from its making to its Result. It holds the protobuf structs that are sent, and the
 * caller's matrices that make up its streams. One with no body is never sent: it succeeds when its
 * turn comes, and so waits for a session. */
#ifndef CLIENT_LIB_SESSION_REQUEST_H
#define CLIENT_LIB_SESSION_REQUEST_H

#include "client/lib/memory/stream.h"
#include "client/lib/session/call.h"
#include "client/lib/session/feature.h"

struct request;

/* Requests that have ended, for reuse. */
struct spares {
    struct list requests;
    size_t count;
};

/* Takes what it needs from a successful Result, and may fail the request. It may make requests, but
 * must not wait. */
typedef enum status request_reader(struct request *request, const Gemmd__Wire__Result *result,
                                   struct error *error);

struct request {
    struct list node; /* In the queue; once sent, in the session's `continuing` or in none. */
    struct spares *spares;
    struct gemmd_call *call; /* Who is told of its end, or NULL. */
    struct list in_call;
    size_t index; /* Its outcome in the call. */

    request_reader *read_result;
    void (*on_end)(struct request *request, const struct error *error); /* However it ends. */
    void *context;
    void *owned; /* Freed with it. */
    struct allocation *allocations;
    enum feature needs;

    Gemmd__Wire__Request message; /* Its id is 0 until it is sent. */
    union {
        Gemmd__Wire__Problem problem;
        Gemmd__Wire__Layer layer;
        Gemmd__Wire__Take take;
        struct {
            Gemmd__Wire__Topk message;
            Gemmd__Wire__Problem problem;
        } topk;
        Gemmd__Wire__Chunk chunk;
        Gemmd__Wire__Cancel cancel;
        Gemmd__Wire__Hello hello;
        Gemmd__Wire__Ping ping;
        Gemmd__Wire__Stats stats;
        Gemmd__Wire__RegionCreate region_create;
        Gemmd__Wire__TensorCreate tensor_create;
        Gemmd__Wire__TensorWrite tensor_write;
        Gemmd__Wire__TensorRead tensor_read;
        Gemmd__Wire__SetPut set_put;
        Gemmd__Wire__SetAppend set_append;
        Gemmd__Wire__SetOpen set_open;
        Gemmd__Wire__SetTensors set_tensors;
        Gemmd__Wire__SetList set_list;
        Gemmd__Wire__SetRemove set_remove;
        Gemmd__Wire__SetLoad set_load;
        Gemmd__Wire__SetUnload set_unload;
        Gemmd__Wire__SetWarm set_warm;
        Gemmd__Wire__SessionList session_list;
        Gemmd__Wire__SessionEnd session_end;
        Gemmd__Wire__Close close;
    } body;
    size_t envelope_bytes; /* No less than it takes in an envelope. */
    uint8_t long_weights;  /* A bit for each of a layer's that is worth keeping; see memo.h. */
    bool eager, cancelled, has_unopened;

    struct streams streams;
    uint64_t credit_bytes;
    struct bounce *bounce; /* The region that stands in for both streams, or NULL. */

    size_t binding_count, binding_capacity;
    struct binding bindings[];
};

/* Gives a request the empty body `member`, of the type Gemmd__Wire__NAME, and points to that. */
#define request_set_body(request, member, NAME)                                                    \
    ((request)->message.body_case = GEMMD__WIRE__REQUEST__BODY_##NAME,                             \
     (request)->body.member = (__typeof__((request)->body.member))GEMMD__WIRE__##NAME##__INIT,     \
     (request)->message.member = &(request)->body.member)

void spares_init(struct spares *spares);
void spares_fini(struct spares *spares);

/* NULL without memory. */
struct request *request_create(struct spares *spares, size_t binding_capacity);

/* Zeroed memory that is freed with it, or NULL. */
void *request_allocate(struct request *request, size_t size_bytes);

/* The next binding, empty and with no place. */
struct binding *request_add_binding(struct request *request);

/* Sets `envelope_bytes`, once the body is complete. */
void request_measure(struct request *request);

/* Makes it part of an outcome, once its streams are complete. */
void request_join(struct request *request, struct gemmd_call *call, size_t index);

/* Destroys one that is not in the queue, and tells its call. `error` is NULL for success. */
void request_end(struct request *request, const struct error *error);

/* Whether its input is a set's bytes, which have no places and always wait for credit. */
static inline bool request_fills_set(const struct request *request)
{
    return request->message.body_case == GEMMD__WIRE__REQUEST__BODY_SET_PUT ||
           request->message.body_case == GEMMD__WIRE__REQUEST__BODY_SET_APPEND;
}

/* Adds to its call's progress. */
static inline void request_count_bytes(const struct request *request, uint64_t size_bytes)
{
    if (request->call)
        request->call->done_bytes += size_bytes;
}

#endif

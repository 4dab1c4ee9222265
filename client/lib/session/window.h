/* The requests that are open, from when they are sent until their Result, and the limits that they
 * must stay within. Those are version 1's of the protocol, which every daemon allows. */
#ifndef CLIENT_LIB_SESSION_WINDOW_H
#define CLIENT_LIB_SESSION_WINDOW_H

#include "client/lib/session/request.h"
#include "proto/base/limits.h"

struct window {
    struct request *slots[LIMIT_OPEN_REQUESTS];
    uint16_t free_slots[LIMIT_OPEN_REQUESTS]; /* A stack, from open_count up. */
    size_t open_count;
    uint64_t serial;
    uint64_t envelope_bytes, eager_bytes;
};

void window_init(struct window *window);

/* Ends those that are open. */
void window_fini(struct window *window, const struct error *reason);

bool window_has_room(const struct window *window, const struct request *request,
                     uint64_t eager_bytes);

/* Gives it an id, and frees its room. */
void window_open(struct window *window, struct request *request);
void window_close(struct window *window, const struct request *request);

/* The open request with this id, or NULL. */
struct request *window_find(const struct window *window, uint64_t id);

/* An id for a Goodbye, which is never open. */
uint64_t window_last_id(const struct window *window);

#endif

/* A call: the requests that one public function made, and what became of them. It has an outcome
 * for each problem, or one in all, and an outcome may take several requests. */
#ifndef CLIENT_LIB_CALL_H
#define CLIENT_LIB_CALL_H

#include "client/lib/connection.h"
#include "client/lib/request.h"

/* It stays pending until call_finish. Needs a session. NULL without memory. */
struct gemmd_call *call_create(struct gemmd *connection, size_t outcome_count);

/* Comes before making each request. Waits while the queue is full, and fails if the session of
 * `generation` has ended: a call never spans two. */
enum status call_make_room(struct gemmd *connection, uint64_t generation, struct error *error);

/* Submits the request, as part of an outcome. */
void call_add(struct gemmd_call *call, size_t index, struct request *request);

/* An outcome keeps its first failure. */
void call_fail(struct gemmd_call *call, size_t index, const struct error *error);

/* Gives the call to the caller; or, when `handle` is NULL, waits for it and frees it. */
enum status call_finish(struct gemmd_call *call, gemmd_call **handle, struct error *error);

/* A whole call of one request, which it takes over. */
enum status call_run(struct request *request, gemmd_call **handle, struct error *error);

/* For requests: progress, and the end. */
void call_count_bytes(const struct request *request, uint64_t size_bytes);
void call_remove(const struct request *request, const struct error *error);

/* In a forked child: no call so far is announced, and gemmd_fd stops being the parent's. */
void calls_disown(struct gemmd *connection);

/* Once the session has ended. */
void calls_fini(struct gemmd *connection);

#endif

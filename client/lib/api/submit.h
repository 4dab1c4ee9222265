/* How a public function makes its call, under the connection's lock. `given` is the caller's last
 * argument: with it nothing here waits, and with NULL the call blocks. */
#ifndef CLIENT_LIB_API_SUBMIT_H
#define CLIENT_LIB_API_SUBMIT_H

#include "client/lib/api/connection.h"
#include "client/lib/api/handle.h"

/* NULL without memory. */
struct request *submit_request(gemmd *connection, size_t binding_capacity);
gemmd_call *submit_begin(gemmd *connection, size_t outcome_count, gemmd_call **given);

/* Comes before making each request. A call that blocks waits here while the queue is long. It fails
 * if the call's session has ended: a call never spans two. */
enum status submit_make_room(gemmd_call *call, struct error *error);

/* Queues the request, as part of an outcome. */
void submit_add(gemmd_call *call, size_t index, struct request *request);

/* Gives the call to the caller; or else waits for it and frees it. */
enum status submit_finish(gemmd_call *call, gemmd_call **given, struct error *error);

/* A whole call of one request, which it takes over. */
enum status submit_one(gemmd *connection, struct request *request, gemmd_call **given,
                       struct error *error);

/* Blocks until there is a session. */
enum status submit_await_session(gemmd *connection, struct error *error);

/* False at the deadline. */
bool submit_wait(gemmd_call *call, uint64_t deadline_ns);

/* Closes a handle, and sends what that leaves to send. */
enum status submit_close(gemmd *connection, enum handle_kind kind, uint64_t number,
                         struct error *error);

#endif

/* A connection: what outlasts each of its sessions.
 *
 * One lock guards a connection and all that it owns, and nothing blocks on the daemon while holding
 * it. A public function is connection_enter or connection_lock, the work, and connection_leave.
 * Whatever waits (wait.h) lets go of the lock, so the session may be another, or none, afterwards.
 */
#ifndef CLIENT_LIB_API_CONNECTION_H
#define CLIENT_LIB_API_CONNECTION_H

#include "client/lib/api/report.h"
#include "client/lib/session/wait.h"
#include "proto/base/handle_table.h"

/* It has no session yet. `options` may be NULL. */
enum status connection_create(const gemmd_options *options, gemmd **connection,
                              struct error *error);
void connection_destroy(gemmd *connection);

void connection_lock(gemmd *connection);
void connection_unlock(gemmd *connection);

/* Locks, to make requests. It first learns of any loss, which must not fail what came after it. */
void connection_enter(gemmd *connection);

/* Unlocks, and reports. */
gemmd_status connection_leave(gemmd *connection, enum status status, const struct error *error);

/* Does nothing if it has started. */
enum status connection_start_background(gemmd *connection, struct error *error);

/* Its parts, which last as long as it does. */
struct gate *connection_gate(gemmd *connection);
struct courier *connection_courier(gemmd *connection);
struct queue *connection_queue(gemmd *connection);
struct calls *connection_calls(gemmd *connection);
struct blocks *connection_blocks(gemmd *connection);
struct handle_table *connection_handles(gemmd *connection);

gemmd *connection_of(const gemmd_call *call);

#endif

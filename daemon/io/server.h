/* The core on a libuv loop, behind ZeroMQ and the local channel. */
#ifndef DAEMON_IO_SERVER_H
#define DAEMON_IO_SERVER_H

#include <uv.h>

#include "daemon/core/core.h"
#include "daemon/io/link/listener.h"
#include "daemon/io/link/peer.h"

struct server;

/* Devices are made first, and need this as their `wake`: give it a pointer to the variable that
 * server_create will fill. */
void server_wake(void *server_pointer);

enum status server_create(uv_loop_t *loop, const struct core_options *options,
                          const struct server_hooks *hooks, struct server **created,
                          struct error *error);

/* Runs the loop until its own handles have closed. Destroy the devices after it. */
void server_destroy(struct server *server);

struct core *server_core(struct server *server);

/* Refuses an ipc path that another daemon holds. `bound` gets the endpoint with its real port. */
enum status server_listen(struct server *server, const struct listener *listener, char *bound,
                          size_t bound_size, struct error *error);

/* Runs the loop, with any other handles on it, until a drain has ended or a device is lost. After
 * STATUS_DEVICE_LOST the clients have been told, and a device or worker may be stuck: exit without
 * destroying anything. */
enum status server_run(struct server *server, struct error *error);

/* Refuses new work, and ends server_run when the open requests have, or after `timeout_ms`. */
void server_drain(struct server *server, uint32_t timeout_ms);

/* Whether the drain's time ended with work still under way. */
bool server_ran_out_of_time(struct server *server);

/* Asks `identify` again for each session, and ends those whose answer has changed. */
void server_reidentify(struct server *server);

#endif

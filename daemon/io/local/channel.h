/* A local client's rings and socket; proto/wire/ring.h describes them.
 *
 * A channel that has lately been in use is hot, and is polled. The rest have asked for a doorbell,
 * so a thousand idle ones cost nothing.
 */
#ifndef DAEMON_IO_CHANNEL_H
#define DAEMON_IO_CHANNEL_H

#include <uv.h>

#include "daemon/io/link/link.h"

struct channels {
    uv_loop_t *loop;
    struct links *links;
    struct list hot;
    struct list strangers; /* Those that have not said Hello, oldest first. */
    size_t stranger_count;
};

void channels_init(struct channels *channels, uv_loop_t *loop, struct links *links);

/* Takes over a socket that has just been accepted. */
void channels_adopt(struct channels *channels, int socket);

/* Closes the oldest channel that has no session. False when there is none. */
bool channels_drop_stranger(struct channels *channels);

/* Moves bytes on the hot channels. False when there were none to move. */
bool channels_poll(struct channels *channels, uint64_t now_ns);

/* Asks every channel for a doorbell. False when one has bytes to move already: do not sleep. */
bool channels_sleep(struct channels *channels);

#endif

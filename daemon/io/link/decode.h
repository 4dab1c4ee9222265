/* From protobuf-c's structs to the core's requests. */
#ifndef DAEMON_IO_LINK_DECODE_H
#define DAEMON_IO_LINK_DECODE_H

#include "daemon/io/link/fields.h"
#include "proto/wire/arena.h"

/* A request, and what it points to beside the message and the arena. */
struct decoded {
    struct request request;
    struct checkpoint content;
    struct error refusal;
};

/* Fills all but the payload. A field or value that is unknown, or past a limit, becomes the
 * request's refusal. */
void decode_request(const Gemmd__Wire__Request *message, struct arena *arena,
                    struct decoded *decoded);
void decoded_fini(struct decoded *decoded);

#endif

/* From protobuf-c's structs to the core's requests. */
#ifndef DAEMON_IO_DECODE_H
#define DAEMON_IO_DECODE_H

#include "daemon/core/request.h"
#include "proto/wire/arena.h"
#include "proto/wire/gemmd.pb-c.h"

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

/* Refuses a message with a field that this daemon does not know. It does not look inside others. */
enum status decode_check_known(const ProtobufCMessage *message, struct error *error);

#endif

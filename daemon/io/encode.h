/* From the core's replies to an envelope. */
#ifndef DAEMON_IO_ENCODE_H
#define DAEMON_IO_ENCODE_H

#include "daemon/core/session.h"
#include "proto/wire/arena.h"

/* One message. Its payload is that of the replies, end to end. */
struct outgoing {
    const void *envelope;
    uint32_t envelope_bytes, payload_bytes;
    const struct reply *replies;
    size_t reply_count;
};

/* What a Result may hold that is not the core's. */
struct attachments {
    const char *stats_json;
    const struct session *welcomed;
    const unsigned char *token, *instance;
};

/* Builds the envelope in the arena. False when that is full. */
bool encode_replies(const struct reply *replies, size_t count,
                    const struct attachments *attachments, struct arena *arena,
                    struct outgoing *outgoing);

#endif

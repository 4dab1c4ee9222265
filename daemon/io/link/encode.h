/* From the core's replies to an envelope. */
#ifndef DAEMON_IO_LINK_ENCODE_H
#define DAEMON_IO_LINK_ENCODE_H

#include "daemon/core/session/session.h"
#include "proto/wire/arena.h"

/* One message. Its payload is that of the replies, end to end. */
struct outgoing {
    const void *envelope;
    uint32_t envelope_bytes, payload_bytes;
    const struct reply *replies;
    size_t reply_count;
};

/* What goes into a message that is not the core's. */
struct attachments {
    bool has_records; /* The link has agreed on them. */
    const char *json; /* The stats, or the list of sessions. */
    const struct session *welcomed;
    const unsigned char *token, *instance;
};

/* Builds the envelope in the arena. False when that is full. */
bool encode_replies(const struct reply *replies, size_t count,
                    const struct attachments *attachments, struct arena *arena,
                    struct outgoing *outgoing);

/* Copies the replies' payloads, end to end. */
void encode_payload(const struct outgoing *outgoing, void *to);

#endif

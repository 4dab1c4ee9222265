/* A whole message as either transport delivers it, to either end. */
#ifndef PROTO_WIRE_INCOMING_H
#define PROTO_WIRE_INCOMING_H

#include <stddef.h>

#include "proto/base/error.h"

struct incoming {
    const void *envelope, *payload;
    size_t envelope_bytes, payload_bytes;
};

struct incoming_limits {
    size_t envelope_bytes, payload_bytes;
};

extern const struct incoming_limits incoming_from_client, incoming_from_daemon;

enum status incoming_check_sizes(const struct incoming_limits *limits, size_t envelope_bytes,
                                 size_t payload_bytes, struct error *error);

/* For a client's message, given how many requests it has and what they claim of its payload. */
enum status incoming_check_requests(const struct incoming *incoming, size_t count,
                                    size_t payload_bytes, struct error *error);

#endif

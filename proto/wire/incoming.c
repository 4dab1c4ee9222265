#include "proto/wire/incoming.h"

#include "proto/base/limits.h"

const struct incoming_limits incoming_from_client = {LIMIT_ENVELOPE_BYTES, LIMIT_PAYLOAD_BYTES};
const struct incoming_limits incoming_from_daemon = {LIMIT_REPLY_ENVELOPE_BYTES,
                                                     LIMIT_OUTPUT_WINDOW_BYTES};

enum status incoming_check_sizes(const struct incoming_limits *limits, size_t envelope_bytes,
                                 size_t payload_bytes, struct error *error)
{
    if (envelope_bytes <= limits->envelope_bytes && payload_bytes <= limits->payload_bytes)
        return STATUS_OK;
    return failure(error, STATUS_INVALID,
                   "a message has an envelope of %zu bytes and a payload of %zu, but the limits "
                   "are %zu and %zu",
                   envelope_bytes, payload_bytes, limits->envelope_bytes, limits->payload_bytes);
}

enum status incoming_check_requests(const struct incoming *incoming, size_t count,
                                    size_t payload_bytes, struct error *error)
{
    if (count > LIMIT_MESSAGE_REQUESTS)
        return failure(error, STATUS_INVALID, "an envelope has %zu requests, but the limit is %d",
                       count, LIMIT_MESSAGE_REQUESTS);
    if (payload_bytes != incoming->payload_bytes)
        return failure(error, STATUS_INVALID, "a payload has %zu bytes, but its envelope says %zu",
                       incoming->payload_bytes, payload_bytes);
    return STATUS_OK;
}

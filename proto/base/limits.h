/* The fixed limits. docs/protocol.md has them in one table. */
#ifndef PROTO_LIMITS_H
#define PROTO_LIMITS_H

#include <stdint.h>

enum {
    PROTOCOL_VERSION = 1,
    TOKEN_BYTES = 16,

    /* Products and tensors. */
    LIMIT_DIMENSION = INT32_MAX,
    LIMIT_GROUPS = 8192,
    LIMIT_SLOTS = 8192, /* The experts that one token chooses. */
    LIMIT_TOPK = 2048,
    LIMIT_REQUEST_VIEWS = 16384,
    LIMIT_RANK = 32,
    LIMIT_SET_TENSORS = 1000000,
    LIMIT_UNPAGED_TENSORS = 16384, /* Those that one message describes... */
    LIMIT_PAGE_TENSORS = 512,      /* ...and one page of a set. */
    LIMIT_TENANT_NAME_BYTES = 64,
    LIMIT_SET_NAME_BYTES = 128,
    LIMIT_TENSOR_NAME_BYTES = 255,
    LIMIT_OVERLAP_STEPS = 4096,     /* To show that a problem's D overlaps nothing... */
    LIMIT_OVERLAP_INPUT_STEPS = 16, /* ...and more for each input that is interleaved with it. */
    VERSION_DIGITS = 32,            /* A set's version: a hash of its content, in hexadecimal. */

    /* One message. */
    LIMIT_ENVELOPE_BYTES = 2 << 20,
    LIMIT_REPLY_ENVELOPE_BYTES = 16 << 20,
    LIMIT_PAYLOAD_BYTES = 1 << 20,
    LIMIT_MESSAGE_REQUESTS = 256,
    CURVE_OVERHEAD_BYTES = 33, /* What encryption adds to a frame. */

    /* One session. */
    LIMIT_OPEN_REQUESTS = 512,
    LIMIT_OPEN_ENVELOPE_BYTES = 4 << 20, /* The encoded sizes of its open requests. */
    LIMIT_EAGER_BYTES = 256 << 10,       /* An input that may travel with its request... */
    LIMIT_EAGER_WINDOW_BYTES = 2 << 20,  /* ...and all such inputs of open requests. */
    LIMIT_OUTPUT_WINDOW_BYTES = 8 << 20, /* Output that the client has not acknowledged. */
    LIMIT_HANDLES = 65536,
    LIMIT_REGIONS = 1024,

    /* One daemon. */
    LIMIT_SESSIONS = 4096,
    LIMIT_DEVICES = 16,
};

/* Elements along one axis of a view, strides included, and in a whole view or tensor. */
#define LIMIT_SPAN (INT64_C(1) << 48)

#endif

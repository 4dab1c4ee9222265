/* Requests and replies as the core sees them: gemmd.proto's messages, decoded. */
#ifndef DAEMON_CORE_REQUEST_H
#define DAEMON_CORE_REQUEST_H

#include "kernels/problem.h"
#include "proto/checkpoint.h"

enum priority {
    PRIORITY_NORMAL,
    PRIORITY_LOW,
    PRIORITY_HIGH,
    PRIORITY_COUNT
};

struct place {
    enum {
        PLACE_NONE,
        PLACE_STREAM,
        PLACE_HANDLE
    } kind;
    uint32_t member;
    uint64_t handle;
    uint64_t offset_bytes;
};

/* `matrix.data` is NULL. */
struct view {
    bool given;
    struct matrix matrix;
    struct place place;
};

struct problem_request {
    struct view views[OPERAND_COUNT];
    const struct view *b_list;
    size_t b_count;
    double alpha, beta;
    enum activation activation;
    enum ragged ragged;
    bool tf32;
};

struct transfer_request {
    struct place tensor, host;
    uint64_t size_bytes;
};

struct text {
    const char *data;
    size_t length;
};

struct set_request {
    struct text name, version;
    struct checkpoint *content; /* A put may take it over, leaving it zeroed. It has no data yet. */
    bool publish, if_absent;
};

enum request_kind {
    REQUEST_UNKNOWN, /* Comes with a refusal. */
    REQUEST_CHUNK,
    REQUEST_CANCEL,
    REQUEST_PING,
    REQUEST_STATS,
    REQUEST_CLOSE,
    REQUEST_PROBLEM,
    REQUEST_REGION_CREATE,
    REQUEST_TENSOR_CREATE,
    REQUEST_TENSOR_WRITE,
    REQUEST_TENSOR_READ,
    REQUEST_SET_PUT,
    REQUEST_SET_OPEN,
    REQUEST_SET_LIST,
    REQUEST_SET_REMOVE,
};

/* What it points to need last only as long as the call that takes it. */
struct request {
    enum request_kind kind;
    uint64_t id;
    uint64_t input_bytes;
    const void *payload;
    uint32_t payload_bytes;
    uint32_t encoded_bytes;
    enum priority priority;
    uint32_t deadline_ms;
    const struct error *refusal; /* Why the decoder refused it, or NULL. */
    union {
        struct problem_request problem;
        struct transfer_request transfer;
        struct set_request set;
        struct shape shape;
        uint64_t size_bytes;
        uint64_t handle;
    };
};

/* What a request yields, beside its output stream. */
struct result {
    uint64_t handle;
    int fd; /* A region's memfd, to be sent ahead of the reply; or -1. */
    struct set **sets;
    size_t set_count;
    bool with_tensors;
    bool with_stats;
};

struct reply {
    enum {
        REPLY_RESULT,
        REPLY_OUTPUT,
        REPLY_CREDIT,
        REPLY_PROBE
    } kind;
    uint32_t payload_bytes;
    uint64_t id;
    const void *payload;
    uint64_t credit_bytes;
    const struct error *error;   /* For a Result: why it failed, or NULL... */
    const struct result *result; /* ...and then this. */
};

#endif

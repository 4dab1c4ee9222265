/* Requests and replies as the core sees them: gemmd.proto's messages, decoded. */
#ifndef DAEMON_CORE_REQUEST_H
#define DAEMON_CORE_REQUEST_H

#include "proto/problem/checkpoint.h"
#include "proto/problem/problem.h"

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

/* `matrix.data` is NULL. A list of matrices may stand in for one that is not given. */
struct view {
    bool given;
    bool is_kept; /* Until kept_expand, it is only a handle to a description. */
    uint32_t listed_count;
    const struct view *list;
    const struct quantized *quantized; /* Where not NULL, it stands in for the place. */
    struct matrix matrix;
    struct place place;
};

struct quantized {
    struct coding_terms terms;
    struct view planes[PLANE_COUNT];
};

enum plan_kind {
    PLAN_PRODUCT,
    PLAN_MLP,
    PLAN_MOE,
    PLAN_TAKE,
    PLAN_TOPK,
    PLAN_COPY, /* Of A to D, one of which is on the device. */
    PLAN_FILL, /* Of each view, with zeros. */
    PLAN_KIND_COUNT
};

/* All that a request to compute says beside its views. It has no padding. */
struct terms {
    double alpha, beta;
    double limit, up_offset;
    uint16_t kind;
    uint8_t smallest_first, has_block_scales;
    uint8_t activation, ragged, tf32, row_invariant;
};

struct compute_request {
    struct terms terms;
    enum operand first;    /* The operand of views[0]. The others follow as in the table. */
    uint32_t listed_count; /* In all its lists, and for its quantised weights. */
    bool has_kept;
    struct view views[MOST_OPERANDS];
};

#define compute_view(compute, operand) (&(compute)->views[(operand) - (compute)->first])

struct transfer_request {
    struct place tensor, host;
    uint64_t size_bytes;
};

struct text {
    const char *data;
    size_t length;
};

struct set_request {
    struct text name, version, path;
    struct checkpoint *content; /* With no data. A put or an append may take it, zeroing it. */
    bool publish, if_absent;
};

/* Some tensors of an open set: `count` from the place's member on, or else the one of a name. */
struct page_request {
    struct place set;
    uint32_t count;
    struct text name;
};

enum request_kind {
    REQUEST_UNKNOWN, /* Comes with a refusal. */
    REQUEST_CHUNK,
    REQUEST_CANCEL,
    REQUEST_PING,
    REQUEST_STATS,
    REQUEST_CLOSE,
    REQUEST_COMPUTE,
    REQUEST_KEEP,
    REQUEST_REGION_CREATE,
    REQUEST_TENSOR_CREATE,
    REQUEST_TENSOR_WRITE,
    REQUEST_TENSOR_READ,
    REQUEST_SET_PUT,
    REQUEST_SET_APPEND,
    REQUEST_SET_OPEN,
    REQUEST_SET_TENSORS,
    REQUEST_SET_LIST,
    REQUEST_SET_REMOVE,
    REQUEST_SET_LOAD,
    REQUEST_SET_UNLOAD,
    REQUEST_SET_WARM,
    REQUEST_SESSION_LIST,
    REQUEST_SESSION_END,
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
        struct compute_request compute;
        struct transfer_request transfer;
        struct set_request set;
        struct page_request page;
        struct shape shape;
        uint64_t size_bytes;
        uint64_t handle;
        uint64_t session;
    };
};

/* What a request yields, beside its output stream. */
struct result {
    uint64_t handle;
    int fd; /* A region's memfd, to be sent ahead of the reply; or -1. */
    struct set **sets;
    size_t set_count;
    uint32_t first_member, member_count; /* The tensors to describe, of each set. */
    bool with_stats;
    bool of_sessions; /* Those stats are the list of sessions. */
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

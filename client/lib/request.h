/* One request, from its making to its Result. It holds the protobuf structs that are sent, and the
 * caller's matrices that make up its streams. */
#ifndef CLIENT_LIB_REQUEST_H
#define CLIENT_LIB_REQUEST_H

#include "proto/list.h"
#include "proto/matrix.h"
#include "proto/wire/gemmd.pb-c.h"

struct gemmd;
struct gemmd_view;
struct request;

enum {
    REQUEST_USUAL_OPERANDS = 8
};

/* Where a request joins the queue. */
enum request_turn {
    REQUEST_LAST,
    REQUEST_FIRST
};

/* Something that a request reads or writes. */
struct operand {
    Gemmd__Wire__View view;
    Gemmd__Wire__Place place;
    struct matrix matrix; /* What is copied, row by row; `data` is NULL when nothing is. */
    struct block *block;  /* The gemmd_alloc memory that it keeps from being freed, or NULL. */
};

/* Takes what it needs from a successful Result, and may fail the request. It may make requests, but
 * must not wait. */
typedef enum status request_reader(struct request *request, const Gemmd__Wire__Result *result,
                                   struct error *error);

struct request {
    struct list node; /* In the session's queue; once sent, in `continuing` or in none. */
    struct gemmd *connection;
    struct gemmd_call *call; /* Who is told of its end, or NULL. */
    size_t index;            /* Its outcome in the call. */

    request_reader *read_result;
    void (*on_end)(struct request *request, enum status status); /* Unless the session ends. */
    void *context;
    void *owned; /* Freed with it. */

    Gemmd__Wire__Request message;
    union {
        Gemmd__Wire__Problem problem;
        Gemmd__Wire__Chunk chunk;
        Gemmd__Wire__Cancel cancel;
        Gemmd__Wire__Hello hello;
        Gemmd__Wire__Ping ping;
        Gemmd__Wire__Stats stats;
        Gemmd__Wire__RegionCreate region_create;
        Gemmd__Wire__TensorCreate tensor_create;
        Gemmd__Wire__TensorWrite tensor_write;
        Gemmd__Wire__TensorRead tensor_read;
        Gemmd__Wire__SetPut set_put;
        Gemmd__Wire__SetOpen set_open;
        Gemmd__Wire__SetList set_list;
        Gemmd__Wire__SetRemove set_remove;
        Gemmd__Wire__Close close;
    } body;
    size_t envelope_bytes;         /* No less than it takes in an envelope. */
    const struct operand *written; /* What it writes of an anonymous tensor, or NULL. */
    bool eager, cancelled;

    uint64_t input_bytes, credit_bytes, sent_bytes;
    uint64_t output_bytes, received_bytes;
    size_t input_cursor; /* The first operand that has not been wholly sent. */
    struct operand *output;
    struct stage *stage; /* The region that stands in for both streams, or NULL. */

    size_t operand_count, operand_capacity;
    struct operand operands[];
};

/* Gives a request the empty body `member`, of the type Gemmd__Wire__NAME, and points to that. */
#define request_set_body(request, member, NAME)                                                    \
    ((request)->message.body_case = GEMMD__WIRE__REQUEST__BODY_##NAME,                             \
     (request)->body.member = (__typeof__((request)->body.member))GEMMD__WIRE__##NAME##__INIT,     \
     (request)->message.member = &(request)->body.member)

/* NULL without memory. */
struct request *request_create(struct gemmd *connection, size_t operand_capacity);
void request_destroy(struct request *request);
void request_free_spares(struct gemmd *connection);

/* The next operand, empty and with no place. */
struct operand *request_add_operand(struct request *request);

/* Gives it the type, shape and strides of the caller's view. */
void operand_describe(struct operand *operand, const struct gemmd_view *view);

/* Sets `envelope_bytes`, once the body is complete. */
void request_measure(struct request *request);

/* Tells its call, and destroys it. `error` is NULL for success. */
void request_end(struct request *request, const struct error *error);

/* Gives up one of the daemon's handles. Requests ahead of this one may still use it. */
void request_close_handle(struct gemmd *connection, uint64_t handle, enum request_turn turn);

/* For a write that the daemon will never see: makes a withdrawn problem, so that it marks
 * that part of the tensor as failed all the same. NULL without memory, which fails the session. */
struct request *request_failed_write(struct gemmd *connection, const struct operand *written);

#endif

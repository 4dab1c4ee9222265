/* Records: a second form, of fixed layout, for the two messages that most traffic consists of: a
 * Request with a Problem, and a Result that says only "done". Each means just what that message
 * would, and names nothing from an earlier one, so a session keeps no state for them.
 *
 * They are for the local channel, and are in the host's byte order. Once Hello and Welcome have
 * both named RECORD_FEATURE, either end may send, in place of an envelope:
 *
 *   to the daemon   a record_head, then for each problem a record_problem and its record_views
 *   to the client   a record_head, then record_results
 */
#ifndef PROTO_WIRE_RECORD_H
#define PROTO_WIRE_RECORD_H

#include <stdbool.h>

#include "proto/wire/incoming.h"
#include "proto/wire/views.h"

/* It spells out the operand table, so that two ends with different tables do not agree. */
#define RECORD_OPERAND_NAME(NAME, field, ...) " " #field
#define RECORD_FEATURE "records-1" OPERANDS(RECORD_OPERAND_NAME)

struct record_head {
    uint64_t mark;           /* 0, with which no protobuf message starts. */
    uint64_t received_bytes; /* As in a ClientEnvelope; 0 from the daemon. */
};

struct record_problem {
    uint64_t id, input_bytes;
    double alpha, beta;
    uint32_t payload_bytes, deadline_ms;
    uint32_t operands; /* A bit for each view that follows, in the table's order. */
    uint8_t priority, activation, ragged, flags;
};

enum {
    RECORD_TF32 = 1,
    RECORD_ROW_INVARIANT = 2,
    RECORD_FLAGS_END = 4
};

/* No handle has these numbers. */
enum {
    RECORD_NO_PLACE,
    RECORD_STREAM
};

struct record_view {
    uint64_t handle, offset_bytes;
    int64_t group_stride, row_stride, col_stride;
    int32_t rows, cols;
    uint32_t member;
    uint16_t groups, type;
};

struct record_result {
    uint64_t id, payload_bytes;
};

/* Whether a message is records. Its envelope then starts with a whole record_head. */
bool record_marks(const struct incoming *incoming);

/* Whether a record can say all of the request, given views that have passed matrix_check. */
bool record_fits(const Gemmd__Wire__Request *request);

/* Writes requests that fit, and gives the size. `to` is aligned as malloc's memory is. */
size_t record_pack(Gemmd__Wire__Request *const *requests, size_t count, uint64_t received_bytes,
                   void *to);

#endif

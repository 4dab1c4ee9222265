/* From a message of records to the core's requests, and from its replies to records. */
#ifndef DAEMON_IO_LINK_RECORDS_H
#define DAEMON_IO_LINK_RECORDS_H

#include "daemon/core/session/session.h"
#include "proto/wire/record.h"

/* Gives the session the message's problems. One that is malformed gives it none, and fails. */
enum status records_serve(struct session *session, const struct incoming *incoming,
                          struct error *error);

static inline size_t records_bytes(size_t reply_count)
{
    return sizeof(struct record_head) + reply_count * sizeof(struct record_result);
}

/* For Results that say only "done". */
void records_encode(const struct reply *replies, size_t count, struct record_head *to);

#endif

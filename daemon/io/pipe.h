/* Whole messages over a ring, which may hold only a part of one. Each struct starts zeroed, but for
 * its ring's memory, and the caller commits the ring. */
#ifndef DAEMON_IO_PIPE_H
#define DAEMON_IO_PIPE_H

#include "daemon/io/link.h"
#include "proto/wire/ring.h"

struct pipe_reader {
    struct ring ring;
    struct frame frame;
    size_t received_bytes; /* Of the message, with its frame. */
    char *body;
    size_t capacity_bytes;
};

enum pipe_state {
    PIPE_EMPTY,
    PIPE_MESSAGE,
    PIPE_BROKEN
};

/* A message is a private copy, valid until the next call. */
enum pipe_state pipe_receive(struct pipe_reader *reader, struct incoming *incoming,
                             struct error *error);
void pipe_reader_fini(struct pipe_reader *reader);

struct pipe_writer {
    struct ring ring;
    char *backlog;
    size_t backlog_bytes, sent_bytes;
};

/* Writes what fits and keeps the rest as the backlog, which must have been empty. These two return
 * false when the ring is broken or there is no memory. */
bool pipe_send(struct pipe_writer *writer, const struct outgoing *outgoing);
bool pipe_send_backlog(struct pipe_writer *writer);

bool pipe_has_backlog(const struct pipe_writer *writer);
void pipe_writer_fini(struct pipe_writer *writer);

#endif

#include "daemon/io/pipe.h"

#include <stdlib.h>
#include <string.h>

/* A reader's usual buffer. A larger one lasts for one message, so idle sessions stay small. */
enum {
    KEPT_BYTES = 16 << 10
};

void pipe_reader_fini(struct pipe_reader *reader)
{
    free(reader->body);
    reader->body = NULL;
    reader->capacity_bytes = 0;
}

/* Continues the part of the message that starts at byte `first`. */
static enum pipe_state fill(struct pipe_reader *reader, void *part, size_t first, size_t size_bytes,
                            struct error *error)
{
    const size_t done = reader->received_bytes - first;
    const ssize_t count = ring_read(&reader->ring, (char *)part + done, size_bytes - done);
    if (count < 0) {
        error_format(error, STATUS_INVALID, "the client has damaged its ring");
        return PIPE_BROKEN;
    }
    reader->received_bytes += (size_t)count;
    return done + (size_t)count == size_bytes ? PIPE_MESSAGE : PIPE_EMPTY;
}

static enum status make_room(struct pipe_reader *reader, struct error *error)
{
    const size_t size_bytes = (size_t)reader->frame.envelope_bytes + reader->frame.payload_bytes;
    if (incoming_check_sizes(reader->frame.envelope_bytes, reader->frame.payload_bytes, error))
        return error->status;
    if (reader->body && size_bytes <= reader->capacity_bytes)
        return STATUS_OK;
    free(reader->body);
    reader->capacity_bytes = size_bytes > KEPT_BYTES ? size_bytes : KEPT_BYTES;
    if (!(reader->body = malloc(reader->capacity_bytes)))
        return failure(error, STATUS_NO_MEMORY, "the daemon has no memory for a message");
    return STATUS_OK;
}

enum pipe_state pipe_receive(struct pipe_reader *reader, struct incoming *incoming,
                             struct error *error)
{
    struct frame *frame = &reader->frame;
    if (reader->received_bytes < sizeof *frame) {
        if (reader->capacity_bytes > KEPT_BYTES)
            pipe_reader_fini(reader);
        const enum pipe_state state = fill(reader, frame, 0, sizeof *frame, error);
        if (state != PIPE_MESSAGE)
            return state;
        if (make_room(reader, error))
            return PIPE_BROKEN;
    }
    const size_t size_bytes = (size_t)frame->envelope_bytes + frame->payload_bytes;
    const enum pipe_state state = fill(reader, reader->body, sizeof *frame, size_bytes, error);
    if (state == PIPE_MESSAGE) {
        reader->received_bytes = 0;
        *incoming = (struct incoming){reader->body, reader->body + frame->envelope_bytes,
                                      frame->envelope_bytes, frame->payload_bytes};
    }
    return state;
}

bool pipe_has_backlog(const struct pipe_writer *writer)
{
    return writer->backlog != NULL;
}

void pipe_writer_fini(struct pipe_writer *writer)
{
    free(writer->backlog);
    writer->backlog = NULL;
    writer->backlog_bytes = writer->sent_bytes = 0;
}

/* `left_bytes` counts this part and all that follow it in the message. */
static bool send_part(struct pipe_writer *writer, const void *part, size_t size_bytes,
                      size_t *left_bytes)
{
    const ssize_t count = writer->backlog ? 0 : ring_write(&writer->ring, part, size_bytes);
    if (count < 0)
        return false;
    const size_t rest = size_bytes - (size_t)count;
    if (rest) {
        if (!writer->backlog && !(writer->backlog = malloc(*left_bytes - (size_t)count)))
            return false;
        memcpy(writer->backlog + writer->backlog_bytes, (const char *)part + count, rest);
        writer->backlog_bytes += rest;
    }
    *left_bytes -= size_bytes;
    return true;
}

bool pipe_send(struct pipe_writer *writer, const struct outgoing *outgoing)
{
    const struct frame frame = {outgoing->envelope_bytes, outgoing->payload_bytes};
    size_t left_bytes = sizeof frame + frame.envelope_bytes + frame.payload_bytes;
    bool sent = send_part(writer, &frame, sizeof frame, &left_bytes) &&
                send_part(writer, outgoing->envelope, frame.envelope_bytes, &left_bytes);
    for (size_t i = 0; sent && left_bytes; i++)
        sent = send_part(writer, outgoing->replies[i].payload, outgoing->replies[i].payload_bytes,
                         &left_bytes);
    return sent;
}

bool pipe_send_backlog(struct pipe_writer *writer)
{
    const ssize_t count = ring_write(&writer->ring, writer->backlog + writer->sent_bytes,
                                     writer->backlog_bytes - writer->sent_bytes);
    if (count < 0)
        return false;
    writer->sent_bytes += (size_t)count;
    if (writer->sent_bytes == writer->backlog_bytes)
        pipe_writer_fini(writer);
    return true;
}

#include "proto/wire/pipe.h"

#include <string.h>

void pipe_fini(struct pipe *pipe)
{
    scratchpad_fini(&pipe->inbox);
    scratchpad_fini(&pipe->backlog);
}

static void shrink(const struct pipe *pipe, struct scratchpad *pad)
{
    if (pad->capacity_bytes > pipe->kept_bytes)
        scratchpad_fini(pad);
}

/* Continues the part of the message that starts at byte `first`. */
static enum pipe_state fill(struct pipe *pipe, void *part, size_t first, size_t size_bytes,
                            struct error *error)
{
    const size_t done = pipe->received_bytes - first;
    const ssize_t count = ring_read(&pipe->in, (char *)part + done, size_bytes - done);
    if (count < 0) {
        error_format(error, STATUS_INVALID, "the sender has damaged its ring");
        return PIPE_BROKEN;
    }
    pipe->received_bytes += (size_t)count;
    return done + (size_t)count == size_bytes ? PIPE_MESSAGE : PIPE_EMPTY;
}

static enum status make_room(struct pipe *pipe, struct error *error)
{
    const struct frame frame = pipe->frame;
    if (incoming_check_sizes(pipe->limits, frame.envelope_bytes, frame.payload_bytes, error))
        return error->status;
    if (!scratchpad_reserve(&pipe->inbox, (size_t)frame.envelope_bytes + frame.payload_bytes))
        return failure(error, STATUS_NO_MEMORY, "there is no memory to receive a message");
    return STATUS_OK;
}

enum pipe_state pipe_receive(struct pipe *pipe, struct incoming *incoming, struct error *error)
{
    struct frame *frame = &pipe->frame;
    if (pipe->received_bytes < sizeof *frame) {
        shrink(pipe, &pipe->inbox);
        const enum pipe_state state = fill(pipe, frame, 0, sizeof *frame, error);
        if (state != PIPE_MESSAGE)
            return state;
        if (make_room(pipe, error))
            return PIPE_BROKEN;
    }
    const size_t size_bytes = (size_t)frame->envelope_bytes + frame->payload_bytes;
    const enum pipe_state state = fill(pipe, pipe->inbox.data, sizeof *frame, size_bytes, error);
    if (state == PIPE_MESSAGE) {
        pipe->received_bytes = 0;
        *incoming = (struct incoming){pipe->inbox.data, pipe->inbox.data + frame->envelope_bytes,
                                      frame->envelope_bytes, frame->payload_bytes};
    }
    return state;
}

uint8_t *pipe_start(struct pipe *pipe, const void *envelope, size_t envelope_bytes,
                    size_t payload_bytes)
{
    const struct frame frame = {(uint32_t)envelope_bytes, (uint32_t)payload_bytes};
    const size_t size_bytes = sizeof frame + envelope_bytes + payload_bytes;
    uint8_t *message = ring_claim(&pipe->out, size_bytes);
    if (!message) {
        if (!scratchpad_reserve(&pipe->backlog, size_bytes))
            return NULL;
        message = pipe->backlog.data;
        pipe->backlog_bytes = size_bytes;
        pipe->sent_bytes = 0;
    }
    return mempcpy(mempcpy(message, &frame, sizeof frame), envelope, envelope_bytes);
}

bool pipe_flush(struct pipe *pipe)
{
    if (!pipe_has_backlog(pipe))
        return true;
    const ssize_t count = ring_write(&pipe->out, pipe->backlog.data + pipe->sent_bytes,
                                     pipe->backlog_bytes - pipe->sent_bytes);
    if (count < 0)
        return false;
    pipe->sent_bytes += (size_t)count;
    if (!pipe_has_backlog(pipe))
        shrink(pipe, &pipe->backlog);
    return true;
}

/* An input is what a client does to its rings between the daemon's looks at them: it writes bytes,
 * whole frames or not, takes replies, and sets the shared positions to anything. */
#include <string.h>

#include "proto/wire/pipe.h"
#include "tests/fuzz/conversation.h"
#include "tests/fuzz/fuzz.h"

enum action {
    WRITE,
    WRITE_FRAMED,
    SET_WRITTEN,
    SET_READ,
    BE_ANSWERED,
    ACTION_COUNT
};
enum {
    HEADER_BYTES = 2,
    ANSWER_UNIT_BYTES = 512
};

static struct ring_pair rings;

static bool answer(struct pipe *pipe, size_t size_bytes)
{
    if (!pipe_has_backlog(pipe))
        memset(pipe_start(pipe, "envelope", 8, size_bytes), 0, size_bytes);
    return pipe_flush(pipe);
}

static void act(enum action action, struct ring *client, const uint8_t *data, size_t size)
{
    uint32_t position = 0;
    memcpy(&position, data, size < sizeof position ? size : sizeof position);
    if (action == WRITE_FRAMED)
        ring_write(client, &(struct frame){.envelope_bytes = (uint32_t)size}, sizeof(struct frame));
    if (action == WRITE || action == WRITE_FRAMED) {
        ring_write(client, data, size);
        ring_commit_write(client);
    }
    if (action == SET_WRITTEN)
        rings.to_daemon.written += position;
    if (action == SET_READ)
        rings.to_client.read += position;
}

static bool serve(struct link *link, struct pipe *pipe)
{
    struct incoming incoming;
    struct error error;
    enum pipe_state state;
    while ((state = pipe_receive(pipe, &incoming, &error)) == PIPE_MESSAGE)
        if (!link_receive(link, &incoming))
            return false;
    ring_commit_read(&pipe->in);
    return state == PIPE_EMPTY && conversation_continue(1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Positions start just short of wrapping, both round the ring and at 2^32. */
    const uint32_t start = UINT32_MAX - 100;
    struct ring client = {&rings.to_daemon, start};
    struct pipe pipe = {.in = client,
                        .out = {&rings.to_client, start},
                        .limits = &incoming_from_client,
                        .kept_bytes = RING_BYTES / 4};
    memset(&rings, 0, sizeof rings);
    rings.to_daemon.read = rings.to_daemon.written = rings.to_client.read = start;

    struct link *link = conversation_begin(false);
    link->has_records = true;
    for (bool is_open = true; is_open && size >= HEADER_BYTES;) {
        const enum action action = data[0] % ACTION_COUNT;
        const size_t wanted = action == BE_ANSWERED ? 0 : data[1];
        const size_t length = wanted < size - HEADER_BYTES ? wanted : size - HEADER_BYTES;
        act(action, &client, data + HEADER_BYTES, length);
        is_open = action == BE_ANSWERED ? answer(&pipe, (size_t)data[1] * ANSWER_UNIT_BYTES)
                                        : serve(link, &pipe);
        data += HEADER_BYTES + length;
        size -= HEADER_BYTES + length;
    }
    pipe_fini(&pipe);
    conversation_end();
    return 0;
}

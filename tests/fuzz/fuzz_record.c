/* An input is a session that has agreed on records, and holds a tensor, a region and a set. For
 * each message it has a byte of flags, a two-byte length and the bytes that follow the head. Unless
 * a flag says otherwise the ids and the payload are put right, so that the problems are reached. */
#include <assert.h>
#include <string.h>

#include "proto/wire/record.h"
#include "tests/fuzz/conversation.h"
#include "tests/fuzz/fuzz.h"

enum {
    KEEPS_IDS = 1,
    NO_PAYLOAD = 2,
    PAUSE_SHIFT = 2,
    HEADER_BYTES = 3,
    SIDE = 64
};

static uint8_t payload[LIMIT_PAYLOAD_BYTES];

static void ask(struct link *link, struct request request)
{
    request.id = link->session->last_id + 1;
    core_dispatch(link->session, &request);
    conversation_continue(1);
}

/* Their handles are 2^20, 2 * 2^20 + 1 and 3 * 2^20 + 2, and each is of SIDE x SIDE f32. */
static void create_buffers(struct link *link)
{
    const struct shape shape = {ELEMENT_F32, 2, {SIDE, SIDE}};
    const uint32_t size_bytes = sizeof(float) * SIDE * SIDE;
    struct checkpoint content = {0};
    checkpoint_add(&content, "", 0, &shape, &(struct error){0});
    ask(link, (struct request){.kind = REQUEST_TENSOR_CREATE, .shape = shape});
    ask(link, (struct request){.kind = REQUEST_REGION_CREATE, .size_bytes = size_bytes});
    ask(link, (struct request){.kind = REQUEST_SET_PUT,
                               .input_bytes = size_bytes,
                               .payload = payload,
                               .payload_bytes = size_bytes,
                               .set = {{"w", 1}, .content = &content}});
    checkpoint_fini(&content);
    assert(link->session->handles.table.count == 3);
}

/* Gives the payload that they claim. */
static size_t put_right(uint8_t *records, size_t size, uint8_t flags, uint64_t last_id)
{
    struct record_problem record;
    size_t sum = 0;
    for (size_t at = 0; at + sizeof record <= size;) {
        memcpy(&record, records + at, sizeof record);
        record.id = flags & KEEPS_IDS ? record.id : ++last_id;
        memcpy(records + at, &record, sizeof record);
        sum += record.payload_bytes;
        at += sizeof record + __builtin_popcount(record.operands) * sizeof(struct record_view);
    }
    return flags & NO_PAYLOAD || sum > LIMIT_PAYLOAD_BYTES ? 0 : sum;
}

/* The message ends where its buffer does, so that a read past it is seen. */
static void deliver(struct link *link, uint8_t flags, const uint8_t *data, size_t size)
{
    static uint8_t buffer[sizeof(struct record_head) + UINT16_MAX];
    const struct record_head head = {.received_bytes = link->session->outbox.sent_bytes};
    uint8_t *records = memcpy(buffer + sizeof buffer - size, data, size);
    const void *start = memcpy(records - sizeof head, &head, sizeof head);
    const size_t payload_bytes = put_right(records, size, flags, link->session->last_id);
    link_receive(link, &(struct incoming){start, payload, sizeof head + size, payload_bytes});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct link *link = conversation_begin(false);
    link->has_records = true;
    create_buffers(link);
    for (bool is_open = true; is_open && size >= HEADER_BYTES;) {
        const uint32_t pause = data[0] >> PAUSE_SHIFT;
        size_t length = data[1] | (size_t)data[2] << 8;
        length = length < size - HEADER_BYTES ? length : size - HEADER_BYTES;
        deliver(link, data[0], data + HEADER_BYTES, length);
        is_open = conversation_continue(pause * pause * 8);
        data += HEADER_BYTES + length;
        size -= HEADER_BYTES + length;
    }
    conversation_end();
    return 0;
}

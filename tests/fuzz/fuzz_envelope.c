/* An input is a session: for each envelope, a byte of flags, a two-byte length and the bytes.
 * Unless a flag says otherwise the token and the payload are put right, so that the requests are
 * reached. envelope_seeds.py writes this form. */
#include <stdlib.h>
#include <string.h>

#include "proto/wire/gemmd.pb-c.h"
#include "proto/wire/unpack.h"
#include "tests/fuzz/conversation.h"
#include "tests/fuzz/fuzz.h"

enum {
    NO_TOKEN = 1,
    NO_PAYLOAD = 2,
    PAUSE_SHIFT = 2,
    PAUSE_MASK = 15,
    IS_PAYLOAD = 64,   /* The bytes are no envelope: later payloads start with them. */
    AS_OPERATOR = 128, /* Only in the input's first byte. */
    HEADER_BYTES = 3
};

static uint8_t payload[LIMIT_PAYLOAD_BYTES];

static size_t payload_bytes_of(const uint8_t *data, size_t size)
{
    static struct arena arena;
    struct error error;
    if (!arena.data && !arena_init(&arena, (size_t)UINT16_MAX * 256))
        abort();
    const Gemmd__Wire__ClientEnvelope *envelope =
        unpack_message(&gemmd__wire__client_envelope__descriptor, &arena, data, size, &error);
    size_t sum = 0;
    for (size_t i = 0; envelope && i < envelope->n_requests; i++)
        sum += envelope->requests[i]->payload_bytes;
    arena_reset(&arena);
    return sum <= LIMIT_PAYLOAD_BYTES ? sum : 0;
}

static void deliver(struct link *link, uint8_t flags, const uint8_t *data, size_t size)
{
    static const uint8_t token[2 + TOKEN_BYTES] = {0x0a, TOKEN_BYTES};
    static uint8_t envelope[UINT16_MAX + sizeof token];
    memcpy(mempcpy(envelope, token, sizeof token), data, size);
    const struct incoming incoming = {flags & NO_TOKEN ? data : envelope, payload,
                                      flags & NO_TOKEN ? size : size + sizeof token,
                                      flags & NO_PAYLOAD ? 0 : payload_bytes_of(data, size)};
    link_receive(link, &incoming);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct link *link = conversation_begin(size > 0 && (data[0] & AS_OPERATOR));
    memset(payload, 0, UINT16_MAX);
    for (bool is_open = true; is_open && size >= HEADER_BYTES;) {
        const uint32_t pause = data[0] >> PAUSE_SHIFT & PAUSE_MASK;
        size_t length = data[1] | (size_t)data[2] << 8;
        length = length < size - HEADER_BYTES ? length : size - HEADER_BYTES;
        if (data[0] & IS_PAYLOAD)
            memcpy(payload, data + HEADER_BYTES, length);
        else
            deliver(link, data[0], data + HEADER_BYTES, length);
        is_open = conversation_continue(pause * pause * pause * 8);
        data += HEADER_BYTES + length;
        size -= HEADER_BYTES + length;
    }
    conversation_end();
    return 0;
}

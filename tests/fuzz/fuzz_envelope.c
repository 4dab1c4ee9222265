/* An input is a session: for each envelope, a byte of flags, a two-byte length and the bytes.
 * Unless a flag says otherwise the token and the payload are put right, so that the requests are
 * reached. */
#include <assert.h>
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
    HEADER_BYTES = 3
};

/* The one-pass reader must take what protobuf-c takes, and make the same of it. */
static void compare_unpacking(const Gemmd__Wire__ClientEnvelope *expected, const uint8_t *data,
                              size_t size)
{
    static struct arena arena;
    if (!arena.data && !arena_init(&arena, (size_t)UINT16_MAX * 256))
        abort();
    const ProtobufCMessage *got =
        unpack_message(&gemmd__wire__client_envelope__descriptor, &arena, data, size);
    assert(!got == !expected);
    if (got) {
        const size_t packed_bytes = protobuf_c_message_get_packed_size(got);
        assert(packed_bytes == protobuf_c_message_get_packed_size(&expected->base));
        uint8_t *packed = arena_take(&arena, 2 * packed_bytes);
        protobuf_c_message_pack(got, packed);
        protobuf_c_message_pack(&expected->base, packed + packed_bytes);
        assert(memcmp(packed, packed + packed_bytes, packed_bytes) == 0);
    }
    arena_reset(&arena);
}

static size_t payload_bytes_of(const uint8_t *data, size_t size)
{
    Gemmd__Wire__ClientEnvelope *envelope = gemmd__wire__client_envelope__unpack(NULL, size, data);
    size_t sum = 0;
    compare_unpacking(envelope, data, size);
    for (size_t i = 0; envelope && i < envelope->n_requests; i++)
        sum += envelope->requests[i]->payload_bytes;
    gemmd__wire__client_envelope__free_unpacked(envelope, NULL);
    return sum <= LIMIT_PAYLOAD_BYTES ? sum : 0;
}

static void deliver(struct link *link, uint8_t flags, const uint8_t *data, size_t size)
{
    static const uint8_t token[2 + TOKEN_BYTES] = {0x0a, TOKEN_BYTES};
    static uint8_t envelope[UINT16_MAX + sizeof token], payload[LIMIT_PAYLOAD_BYTES];
    memcpy(mempcpy(envelope, token, sizeof token), data, size);
    const struct incoming incoming = {flags & NO_TOKEN ? data : envelope, payload,
                                      flags & NO_TOKEN ? size : size + sizeof token,
                                      flags & NO_PAYLOAD ? 0 : payload_bytes_of(data, size)};
    link_receive(link, &incoming);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct link *link = conversation_begin();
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

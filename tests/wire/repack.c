/* Says what the daemon's reader makes of envelopes. Each comes and goes after its length, as an
 * int32; the length of one that is refused is -1. An unknown field goes back as field 1000. */
#include <stdio.h>
#include <stdlib.h>

#include "proto/wire/gemmd.pb-c.h"
#include "proto/wire/unpack.h"

static void fill_unknown_fields(ProtobufCMessage *message)
{
    static uint8_t zero;
    if (message->n_unknown_fields) {
        message->unknown_fields->len = 1;
        message->unknown_fields->data = &zero;
        message->unknown_fields->tag = 1000;
    }
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        void *member = (char *)message + field->offset;
        const void *quantifier = (char *)message + field->quantifier_offset;
        if (field->type != PROTOBUF_C_TYPE_MESSAGE ||
            (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(uint32_t *)quantifier != field->id))
            continue;
        const bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
        ProtobufCMessage **items = is_list ? *(ProtobufCMessage ***)member : member;
        for (size_t j = 0; j < (is_list ? *(size_t *)quantifier : *items != NULL); j++)
            fill_unknown_fields(items[j]);
    }
}

int main(void)
{
    static struct arena arena;
    if (!arena_init(&arena, 16 << 20))
        return EXIT_FAILURE;
    for (int32_t size; fread(&size, sizeof size, 1, stdin) == 1; arena_reset(&arena)) {
        struct error error;
        uint8_t *bytes = arena_take(&arena, size), *packed = arena_take(&arena, 1 << 16);
        if (!bytes || !packed || fread(bytes, 1, size, stdin) != (size_t)size)
            return EXIT_FAILURE;
        ProtobufCMessage *message =
            unpack_message(&gemmd__wire__client_envelope__descriptor, &arena, bytes, size, &error);
        if (message)
            fill_unknown_fields(message);
        size = message ? (int32_t)protobuf_c_message_pack(message, packed) : -1;
        fwrite(&size, sizeof size, 1, stdout);
        fwrite(packed, 1, message ? size : 0, stdout);
    }
    return EXIT_SUCCESS;
}

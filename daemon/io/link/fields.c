#include "daemon/io/link/fields.h"

enum status decode_check_known(const ProtobufCMessage *message, struct error *error)
{
    if (message->n_unknown_fields == 0)
        return STATUS_OK;
    return failure(error, STATUS_UNSUPPORTED, "gemmd %s does not know field %u of %s",
                   GEMMD_RELEASE, message->unknown_fields[0].tag, message->descriptor->short_name);
}

int decode_enum(const char *name, int value, int count, struct error *refusal)
{
    if (value >= 0 && value < count)
        return value;
    error_format(refusal, STATUS_UNSUPPORTED, "gemmd %s does not know the %s %d", GEMMD_RELEASE,
                 name, value);
    return 0;
}

struct place decode_place(const Gemmd__Wire__Place *message, struct error *refusal)
{
    if (!message)
        return (struct place){.kind = PLACE_NONE};
    struct place place = {.member = message->member, .offset_bytes = message->offset_bytes};
    decode_check_known(&message->base, refusal);
    if (message->base_case == GEMMD__WIRE__PLACE__BASE_HANDLE) {
        place.kind = PLACE_HANDLE;
        place.handle = message->handle;
    } else if (message->base_case == GEMMD__WIRE__PLACE__BASE_STREAM && message->stream) {
        place.kind = PLACE_STREAM;
    }
    return place;
}

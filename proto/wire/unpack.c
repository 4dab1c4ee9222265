/* One pass, from protobuf-c's descriptors into its structs.
 *
 * protobuf-c's own reader merges a message that comes in parts differently from every other
 * protobuf, so that the same bytes would mean another product here. It also scans a message before
 * it parses it, which for a small product would be a third of the daemon's time. The tests compare
 * this reader with Google's. */
#include "proto/wire/unpack.h"

#include <string.h>

#include "proto/base/name.h"

enum wire_type {
    WIRE_VARINT,
    WIRE_FIXED64,
    WIRE_DELIMITED,
    WIRE_GROUP,
    WIRE_GROUP_END,
    WIRE_FIXED32
};

enum {
    VARINT_BYTES = 10,
    VARINT32_BYTES = 5, /* Of a tag or a length. */
    GROUP_DEPTH = 64
};

static const struct {
    uint8_t wire_type, size_bytes;
} types[] = {
    [PROTOBUF_C_TYPE_INT32] = {WIRE_VARINT, 4},
    [PROTOBUF_C_TYPE_SINT32] = {WIRE_VARINT, 4},
    [PROTOBUF_C_TYPE_UINT32] = {WIRE_VARINT, 4},
    [PROTOBUF_C_TYPE_BOOL] = {WIRE_VARINT, 4},
    [PROTOBUF_C_TYPE_ENUM] = {WIRE_VARINT, 4},
    [PROTOBUF_C_TYPE_INT64] = {WIRE_VARINT, 8},
    [PROTOBUF_C_TYPE_SINT64] = {WIRE_VARINT, 8},
    [PROTOBUF_C_TYPE_UINT64] = {WIRE_VARINT, 8},
    [PROTOBUF_C_TYPE_SFIXED32] = {WIRE_FIXED32, 4},
    [PROTOBUF_C_TYPE_FIXED32] = {WIRE_FIXED32, 4},
    [PROTOBUF_C_TYPE_FLOAT] = {WIRE_FIXED32, 4},
    [PROTOBUF_C_TYPE_SFIXED64] = {WIRE_FIXED64, 8},
    [PROTOBUF_C_TYPE_FIXED64] = {WIRE_FIXED64, 8},
    [PROTOBUF_C_TYPE_DOUBLE] = {WIRE_FIXED64, 8},
    [PROTOBUF_C_TYPE_STRING] = {WIRE_DELIMITED, sizeof(char *)},
    [PROTOBUF_C_TYPE_BYTES] = {WIRE_DELIMITED, sizeof(ProtobufCBinaryData)},
    [PROTOBUF_C_TYPE_MESSAGE] = {WIRE_DELIMITED, sizeof(ProtobufCMessage *)},
};

struct reader {
    const uint8_t *at, *end;
    struct arena *arena;
    const char *fault; /* Why a function gave false. */
};

static bool fail(struct reader *reader, const char *fault)
{
    reader->fault = fault;
    return false;
}

static void *take(struct reader *reader, size_t size_bytes)
{
    void *memory = arena_take(reader->arena, size_bytes);
    if (!memory)
        fail(reader, "it has too many fields to unpack");
    return memory;
}

static inline bool read_varint(struct reader *reader, int most_bytes, uint64_t *value)
{
    *value = 0;
    for (int i = 0; i < most_bytes && reader->at < reader->end; i++) {
        const uint8_t byte = *reader->at++;
        *value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80)
            return true;
    }
    return fail(reader, "a number is too long, or cut short");
}

static inline bool read_tag(struct reader *reader, uint32_t *id, enum wire_type *wire_type)
{
    uint64_t tag;
    if (!read_varint(reader, VARINT32_BYTES, &tag))
        return false;
    *id = (uint32_t)(tag >> 3);
    *wire_type = tag & 7;
    return (*id && tag <= UINT32_MAX && *wire_type <= WIRE_FIXED32) ||
           fail(reader, "a tag names no field");
}

/* Reads a number, or the length of a delimited value, which then lies just before `at`. */
static inline bool read_value(struct reader *reader, enum wire_type wire_type, uint64_t *value)
{
    if (wire_type == WIRE_VARINT)
        return read_varint(reader, VARINT_BYTES, value);
    uint64_t size_bytes = wire_type == WIRE_FIXED64 ? 8 : 4;
    if (wire_type == WIRE_DELIMITED && !read_varint(reader, VARINT32_BYTES, &size_bytes))
        return false;
    if (size_bytes > (uint64_t)(reader->end - reader->at))
        return fail(reader, "a field is cut short");
    *value = size_bytes;
    if (wire_type != WIRE_DELIMITED)
        memcpy(value, reader->at, size_bytes);
    reader->at += size_bytes;
    return true;
}

static bool skip(struct reader *reader, uint32_t id, enum wire_type wire_type, int depth)
{
    if (wire_type == WIRE_GROUP_END || depth > GROUP_DEPTH)
        return fail(reader, "its groups do not match, or nest too deeply");
    if (wire_type != WIRE_GROUP)
        return read_value(reader, wire_type, &(uint64_t){0});
    for (uint32_t inner; read_tag(reader, &inner, &wire_type);) {
        if (wire_type == WIRE_GROUP_END && inner == id)
            return true;
        if (!skip(reader, inner, wire_type, depth + 1))
            break;
    }
    return false;
}

static bool note_unknown(struct reader *reader, ProtobufCMessage *message, uint32_t id)
{
    if (message->n_unknown_fields)
        return true;
    ProtobufCMessageUnknownField *field = take(reader, sizeof *field);
    if (!field)
        return false;
    *field = (ProtobufCMessageUnknownField){.tag = id};
    message->unknown_fields = field;
    message->n_unknown_fields = 1;
    return true;
}

/* A list's room doubles whenever its length is a power of two. */
static void *append(struct reader *reader, char **list, size_t *count, size_t size_bytes)
{
    if ((*count & (*count - 1)) == 0) {
        char *longer = take(reader, (*count ? 2 * *count : 1) * size_bytes);
        if (!longer)
            return NULL;
        *list = *count ? memcpy(longer, *list, *count * size_bytes) : longer;
    }
    return memset(*list + (*count)++ * size_bytes, 0, size_bytes);
}

/* Where the field's next value goes. That holds its earlier value, if there is one to merge with.
 */
static inline void *find_member(struct reader *reader, const ProtobufCFieldDescriptor *field,
                                ProtobufCMessage *message)
{
    void *member = (char *)message + field->offset;
    void *quantifier = (char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return append(reader, member, quantifier, types[field->type].size_bytes);
    if ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) && *(uint32_t *)quantifier != field->id) {
        *(uint32_t *)quantifier = field->id;
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            *(ProtobufCMessage **)member = NULL;
    }
    return member;
}

static inline void store_number(ProtobufCType type, uint64_t value, void *member)
{
    if (type == PROTOBUF_C_TYPE_SINT32)
        value = (uint32_t)value;
    if (type == PROTOBUF_C_TYPE_SINT32 || type == PROTOBUF_C_TYPE_SINT64)
        value = (value >> 1) ^ -(value & 1);
    if (type == PROTOBUF_C_TYPE_BOOL)
        value = value != 0;
    if (types[type].size_bytes == sizeof value)
        memcpy(member, &value, sizeof value);
    else
        memcpy(member, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static bool store_string(struct reader *reader, const char *text, size_t length, char **member)
{
    for (size_t at = 0, step; at < length; at += step)
        if (!(step = name_character_length(text + at, length - at)))
            return fail(reader, "a string is not printable UTF-8");
    if (!(*member = take(reader, length + 1)))
        return false;
    *(char *)mempcpy(*member, text, length) = '\0';
    return true;
}

/* Makes the `length` bytes before `at` all that there is to read, and gives the end to go back to.
 */
static const uint8_t *enter(struct reader *reader, uint64_t length)
{
    const uint8_t *end = reader->end;
    reader->end = reader->at;
    reader->at -= length;
    return end;
}

static bool read_message(struct reader *reader, const ProtobufCMessageDescriptor *type,
                         ProtobufCMessage **merged);

static inline bool read_field(struct reader *reader, const ProtobufCFieldDescriptor *field,
                              ProtobufCMessage *message)
{
    uint64_t value;
    void *member = find_member(reader, field, message);
    if (!member || !read_value(reader, types[field->type].wire_type, &value))
        return false;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        const uint8_t *end = enter(reader, value);
        const bool is_read = read_message(reader, field->descriptor, member);
        reader->end = end;
        return is_read;
    }
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return store_string(reader, (const char *)reader->at - value, value, member);
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        *(ProtobufCBinaryData *)member =
            (ProtobufCBinaryData){value, (uint8_t *)reader->at - value};
    else
        store_number(field->type, value, member);
    return true;
}

static bool read_packed(struct reader *reader, const ProtobufCFieldDescriptor *field,
                        ProtobufCMessage *message)
{
    uint64_t length;
    if (!read_value(reader, WIRE_DELIMITED, &length))
        return false;
    const uint8_t *end = enter(reader, length);
    while (reader->at < reader->end)
        if (!read_field(reader, field, message))
            return false;
    reader->end = end;
    return true;
}

static const ProtobufCFieldDescriptor *find_field(const ProtobufCMessageDescriptor *type,
                                                  uint32_t id)
{
    if (id <= type->n_fields && type->fields[id - 1].id == id)
        return &type->fields[id - 1];
    return protobuf_c_message_descriptor_get_field(type, id);
}

/* The schema is not recursive, so the depth is bounded. */
static bool read_message(struct reader *reader, const ProtobufCMessageDescriptor *type,
                         ProtobufCMessage **merged)
{
    if (!*merged) {
        if (!(*merged = take(reader, type->sizeof_message)))
            return false;
        type->message_init(*merged);
    }
    bool is_read = true;
    while (is_read && reader->at < reader->end) {
        uint32_t id;
        enum wire_type wire_type;
        if (!read_tag(reader, &id, &wire_type))
            return false;
        const ProtobufCFieldDescriptor *field = find_field(type, id);
        if (field && wire_type == types[field->type].wire_type)
            is_read = read_field(reader, field, *merged);
        else if (field && wire_type == WIRE_DELIMITED && field->label == PROTOBUF_C_LABEL_REPEATED)
            is_read = read_packed(reader, field, *merged);
        else
            is_read = skip(reader, id, wire_type, 0) && note_unknown(reader, *merged, id);
    }
    return is_read;
}

void *unpack_message(const ProtobufCMessageDescriptor *type, struct arena *arena, const void *data,
                     size_t size_bytes, struct error *error)
{
    const uint8_t *start = size_bytes ? data : (const uint8_t *)"";
    struct reader reader = {.at = start, .end = start + size_bytes, .arena = arena};
    ProtobufCMessage *message = NULL;
    if (read_message(&reader, type, &message))
        return message;
    error_format(error, STATUS_INVALID,
                 "an envelope of %zu bytes cannot be decoded at byte %td: %s", size_bytes,
                 reader.at - start, reader.fault);
    return NULL;
}

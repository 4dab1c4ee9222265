/* protobuf-c scans a message, stores what it found, and then parses that; for a small product that
 * would be a third of the daemon's time. So plain messages are read in one pass, from protobuf-c's
 * own descriptors into its own structs. Whatever is not plain is left to the library: an unknown
 * field, a string, a list of numbers, fields out of order, or damage. A fuzz target compares the
 * two. */
#include "proto/wire/unpack.h"

#include <string.h>

struct reader {
    const uint8_t *at, *end;
};

static ProtobufCMessage *read_message(const ProtobufCMessageDescriptor *type, struct arena *arena,
                                      struct reader reader);

static inline bool read_varint(struct reader *reader, uint64_t *value)
{
    if (reader->at < reader->end && *reader->at < 0x80) {
        *value = *reader->at++;
        return true;
    }
    *value = 0;
    for (int shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        const uint8_t byte = *reader->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool read_number(const ProtobufCFieldDescriptor *field, struct reader *reader, void *member)
{
    uint64_t value;
    if (!read_varint(reader, &value))
        return false;
    switch (field->type) {
    case PROTOBUF_C_TYPE_SINT64:
        *(uint64_t *)member = (value >> 1) ^ -(value & 1);
        return true;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        *(uint64_t *)member = value;
        return true;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_ENUM:
        *(uint32_t *)member = (uint32_t)value;
        return true;
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)member = value == 1;
        return value <= 1;
    default:
        return false;
    }
}

/* A list's room doubles whenever its length is a power of two. */
static bool append(struct arena *arena, ProtobufCMessage ***list, size_t *count,
                   ProtobufCMessage *item)
{
    if ((*count & (*count - 1)) == 0) {
        ProtobufCMessage **longer = arena_take(arena, (*count ? 2 * *count : 1) * sizeof(void *));
        if (!longer)
            return false;
        for (size_t i = 0; i < *count; i++)
            longer[i] = (*list)[i];
        *list = longer;
    }
    (*list)[(*count)++] = item;
    return true;
}

static bool read_delimited(const ProtobufCFieldDescriptor *field, struct arena *arena,
                           struct reader *reader, char *message)
{
    /* The library refuses a length that is padded to more than five bytes. */
    const uint8_t *start = reader->at;
    uint64_t length;
    if (!read_varint(reader, &length) || reader->at - start > 4 ||
        length > (uint64_t)(reader->end - reader->at))
        return false;
    const struct reader inner = {reader->at, reader->at + length};
    void *member = message + field->offset;
    reader->at = inner.end;
    if (field->type == PROTOBUF_C_TYPE_BYTES && field->label != PROTOBUF_C_LABEL_REPEATED) {
        *(ProtobufCBinaryData *)member =
            (ProtobufCBinaryData){length, length ? (uint8_t *)inner.at : NULL};
        return true;
    }
    ProtobufCMessage *item = field->type == PROTOBUF_C_TYPE_MESSAGE
                                 ? read_message(field->descriptor, arena, inner)
                                 : NULL;
    if (item && field->label == PROTOBUF_C_LABEL_REPEATED)
        return append(arena, member, (size_t *)(message + field->quantifier_offset), item);
    if (item)
        *(ProtobufCMessage **)member = item;
    return item != NULL;
}

static bool read_field(const ProtobufCFieldDescriptor *field, unsigned wire_type,
                       struct arena *arena, struct reader *reader, char *message)
{
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
        uint32_t *chosen = (uint32_t *)(message + field->quantifier_offset);
        if (*chosen)
            return false;
        *chosen = field->id;
    }
    if (wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        return read_delimited(field, arena, reader, message);
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return false;
    if (wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
        return read_number(field, reader, message + field->offset);
    if (wire_type != PROTOBUF_C_WIRE_TYPE_64BIT || field->type != PROTOBUF_C_TYPE_DOUBLE ||
        reader->end - reader->at < (ptrdiff_t)sizeof(double))
        return false;
    memcpy(message + field->offset, reader->at, sizeof(double));
    reader->at += sizeof(double);
    return true;
}

/* The schema is not recursive, so the depth is bounded. Only fields 1 to 15, whose tags are one
 * byte, are read here; and only while they are numbered without a gap. */
static ProtobufCMessage *read_message(const ProtobufCMessageDescriptor *type, struct arena *arena,
                                      struct reader reader)
{
    ProtobufCMessage *message = arena_take(arena, type->sizeof_message);
    if (message)
        type->message_init(message);
    for (unsigned least_id = 1; message && reader.at < reader.end;) {
        const unsigned tag = *reader.at++, id = tag >> 3;
        if (tag >= 0x80 || id < least_id || id > type->n_fields)
            return NULL;
        const ProtobufCFieldDescriptor *field = &type->fields[id - 1];
        if (field->id != id || !read_field(field, tag & 7, arena, &reader, (char *)message))
            return NULL;
        least_id = id + (field->label != PROTOBUF_C_LABEL_REPEATED);
    }
    return message;
}

void *unpack_message(const ProtobufCMessageDescriptor *type, struct arena *arena, const void *data,
                     size_t size_bytes)
{
    const struct reader reader = {data, size_bytes ? (const uint8_t *)data + size_bytes : data};
    ProtobufCMessage *message = read_message(type, arena, reader);
    return message ? message : protobuf_c_message_unpack(type, &arena->allocator, size_bytes, data);
}

/* Unpacking an envelope into an arena. */
#ifndef PROTO_WIRE_UNPACK_H
#define PROTO_WIRE_UNPACK_H

#include "proto/wire/arena.h"

/* Like protobuf_c_message_unpack, but `bytes` fields may point into `data`. */
void *unpack_message(const ProtobufCMessageDescriptor *type, struct arena *arena, const void *data,
                     size_t size_bytes);

#endif

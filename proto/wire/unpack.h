/* Unpacking an envelope into an arena, by protobuf's own rules. */
#ifndef PROTO_WIRE_UNPACK_H
#define PROTO_WIRE_UNPACK_H

#include "proto/base/error.h"
#include "proto/wire/arena.h"

/* Gives one of protobuf-c's structs, whose `bytes` fields point into `data`; or NULL, with the
 * cause. A message keeps only the number of its first unknown field, and a known field with the
 * wrong wire type is unknown. It is stricter than protobuf in one thing: a `string` must be
 * printable, since C would cut it at a NUL. */
void *unpack_message(const ProtobufCMessageDescriptor *type, struct arena *arena, const void *data,
                     size_t size_bytes, struct error *error);

#endif

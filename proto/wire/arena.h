/* A bounded allocator for unpacking an envelope, which can take 68 times its own size. */
#ifndef PROTO_WIRE_ARENA_H
#define PROTO_WIRE_ARENA_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* Pass `allocator` to protobuf-c. The struct must not move. */
struct arena {
    ProtobufCAllocator allocator;
    char *data;
    size_t size_bytes, used_bytes;
};

/* Reserves address space only: pages cost nothing until they are used. */
bool arena_init(struct arena *arena, size_t size_bytes);
void arena_fini(struct arena *arena);

/* NULL when full. */
void *arena_take(struct arena *arena, size_t size_bytes);

/* Frees everything taken, and gives back the pages of an unusually large use. */
void arena_reset(struct arena *arena);

#endif

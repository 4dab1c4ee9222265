#include "proto/wire/arena.h"

#include <stdalign.h>
#include <stddef.h>
#include <sys/mman.h>

enum {
    KEPT_BYTES = 512 << 10
};

void *arena_take(struct arena *arena, size_t size_bytes)
{
    const size_t start = (arena->used_bytes + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (start > arena->size_bytes || size_bytes > arena->size_bytes - start)
        return NULL;
    arena->used_bytes = start + size_bytes;
    return arena->data + start;
}

static void *on_alloc(void *arena, size_t size_bytes)
{
    return arena_take(arena, size_bytes);
}

static void on_free(void *arena, void *data)
{
    (void)arena;
    (void)data;
}

bool arena_init(struct arena *arena, size_t size_bytes)
{
    void *data = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *arena = (struct arena){.allocator = {on_alloc, on_free, arena}};
    if (data == MAP_FAILED)
        return false;
    arena->data = data;
    arena->size_bytes = size_bytes;
    return true;
}

void arena_fini(struct arena *arena)
{
    if (arena->data)
        munmap(arena->data, arena->size_bytes);
    arena->data = NULL;
}

void arena_reset(struct arena *arena)
{
    if (arena->used_bytes > KEPT_BYTES)
        madvise(arena->data + KEPT_BYTES, arena->used_bytes - KEPT_BYTES, MADV_DONTNEED);
    arena->used_bytes = 0;
}

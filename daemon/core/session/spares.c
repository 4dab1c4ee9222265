#include "daemon/core/session/spares.h"

#include <stdbool.h>
#include <stdlib.h>

/* So that the sanitizer still sees a job used after its end, or past its size. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

/* A small job, such as a Ping's, is not rationed, so it must not be given a large block. */
static bool is_kept(size_t size_bytes)
{
    return size_bytes > SPARE_BYTES / 2 && size_bytes <= SPARE_BYTES;
}

void spares_fini(struct spares *spares)
{
    while (spares->count)
        free(spares->blocks[--spares->count]);
}

void *spares_take(struct spares *spares, size_t size_bytes)
{
    if (!is_kept(size_bytes))
        return malloc(size_bytes);
    if (spares->count == 0)
        return malloc(SPARE_BYTES);
    void *block = spares->blocks[--spares->count];
    ASAN_UNPOISON_MEMORY_REGION(block, size_bytes);
    return block;
}

void spares_return(struct spares *spares, void *block, size_t size_bytes)
{
    if (!is_kept(size_bytes) || spares->count == MOST_SPARES) {
        free(block);
        return;
    }
    ASAN_POISON_MEMORY_REGION(block, SPARE_BYTES);
    spares->blocks[spares->count++] = block;
}

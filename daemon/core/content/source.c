#include "daemon/core/content/source.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/list.h"

struct memory_source {
    struct source source;
    struct checkpoint holder; /* It has no arrays. */
};

static enum status read_memory(struct source *source, uint64_t offset_bytes, void *to,
                               uint64_t size_bytes, struct error *error)
{
    (void)error;
    memcpy(to, source->data + offset_bytes, size_bytes);
    return STATUS_OK;
}

static void destroy_memory(struct source *source)
{
    struct memory_source *memory = container_of(source, struct memory_source, source);
    checkpoint_fini(&memory->holder);
    free(memory);
}

struct source *source_of_memory(struct checkpoint *checkpoint)
{
    static const struct source_ops ops = {.read = read_memory, .destroy = destroy_memory};
    struct memory_source *memory = malloc(sizeof *memory);
    if (!memory)
        return NULL;
    *memory = (struct memory_source){{.ops = &ops, .data = (char *)checkpoint->data},
                                     {.size_bytes = checkpoint->size_bytes,
                                      .listing_bytes = checkpoint->listing_bytes,
                                      .data = checkpoint->data}};
    checkpoint->data = NULL;
    return &memory->source;
}

void sources_destroy(struct source **first)
{
    for (struct source *source; (source = *first);) {
        *first = source->next;
        source->ops->destroy(source);
    }
}

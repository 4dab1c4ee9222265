#include "client/lib/memory/bounce.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/memory/sizes.h"
#include "proto/base/host.h"

void bounces_init(struct bounces *bounces)
{
    *bounces = (struct bounces){0};
    list_init(&bounces->idle);
}

static void destroy(struct bounce *bounce)
{
    munmap(bounce->region.data, bounce->region.size_bytes);
    list_remove(&bounce->node);
    free(bounce);
}

void bounces_fini(struct bounces *bounces)
{
    list_for_each(struct bounce, bounce, &bounces->idle, node)
        destroy(bounce);
}

static void make_idle(struct bounce *bounce)
{
    list_append(&bounce->bounces->idle, &bounce->node);
    bounce->bounces->used_ns = host_now_ns();
}

enum status bounces_add(struct bounces *bounces, const struct region *region, struct error *error)
{
    close(region->memfd);
    struct bounce *bounce = malloc(sizeof *bounce);
    if (!bounce) {
        munmap(region->data, region->size_bytes);
        return out_of_memory(error);
    }
    *bounce = (struct bounce){.bounces = bounces, .region = *region};
    make_idle(bounce);
    return STATUS_OK;
}

uint64_t bounces_remove_idle(struct bounces *bounces)
{
    struct bounce *bounce = list_first(&bounces->idle, struct bounce, node);
    if (!bounce)
        return 0;
    const uint64_t handle = bounce->region.handle;
    destroy(bounce);
    return handle;
}

struct bounce *bounces_take(struct bounces *bounces, uint64_t size_bytes)
{
    struct bounce *best = NULL;
    list_for_each(struct bounce, bounce, &bounces->idle, node)
        if (bounce->region.size_bytes >= size_bytes &&
            (!best || bounce->region.size_bytes < best->region.size_bytes))
            best = bounce;
    if (!best)
        return NULL;
    list_remove(&best->node);
    bounces->busy_count++;
    bounces->busy_bytes += best->region.size_bytes;
    return best;
}

void bounce_return(struct bounce *bounce)
{
    bounce->bounces->busy_count--;
    bounce->bounces->busy_bytes -= bounce->region.size_bytes;
    make_idle(bounce);
}

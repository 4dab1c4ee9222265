#include "client/lib/memory/region.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/memory/sizes.h"

uint64_t region_generous_bytes(uint64_t size_bytes)
{
    uint64_t unit = REGION_SMALLEST_BYTES / 4;
    while (unit * 8 <= size_bytes)
        unit *= 2;
    return round_up(size_bytes, unit);
}

enum status region_map(struct region *region, struct error *error)
{
    if (region->memfd < 0)
        return failure(error, STATUS_NO_MEMORY,
                       "a region needs a file descriptor, and this process has none left");
    /* The pages exist already, and mapping them together costs far less than a fault for each. */
    region->data = mmap(NULL, region->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        region->memfd, 0);
    if (region->data != MAP_FAILED)
        return STATUS_OK;
    error_format(error, STATUS_NO_MEMORY, "cannot map a region of %zu bytes: %s",
                 region->size_bytes, strerror(errno));
    close(region->memfd);
    return STATUS_NO_MEMORY;
}

/* A private page follows the file until it is first written. Adding 0 is a write that cannot undo
 * another thread's, which is why the race is harmless. */
__attribute__((no_sanitize("thread"))) static void copy_pages(const struct region *region)
{
    const size_t page_bytes = (size_t)getpagesize();
    for (size_t at = 0; at < region->size_bytes; at += page_bytes)
        __atomic_fetch_add((volatile uint8_t *)region->data + at, 0, __ATOMIC_RELAXED);
}

/* Mapping the same file privately is one step, so no write by another thread is lost, as it could
 * be between a copy and a remap. That is what the memfd is kept for. */
void region_detach(struct region *region, bool isolate)
{
    const void *mapped = mmap(region->data, region->size_bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, region->memfd, 0);
    if (mapped != MAP_FAILED && isolate)
        copy_pages(region);
    close(region->memfd);
    region->handle = 0;
}

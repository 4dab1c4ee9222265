#include "daemon/core/memory/region.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *region_map_sealed(uint64_t size_bytes, int *fd)
{
    void *data = MAP_FAILED;
    *fd = memfd_create("gemmd", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0)
        return NULL;
    if (ftruncate(*fd, (off_t)size_bytes) == 0 &&
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        data = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, *fd, 0);
    if (data != MAP_FAILED)
        return data;
    const int error_number = errno;
    close(*fd);
    *fd = -1;
    errno = error_number;
    return NULL;
}

int region_map(struct region *region)
{
    struct buffer *buffer = &region->buffer;
    int fd;
    buffer->data = region_map_sealed(buffer->size_bytes, &fd);
    if (!buffer->data || region->device->ops->pin(region->device, buffer->data, buffer->size_bytes))
        return fd;
    munmap(buffer->data, buffer->size_bytes);
    close(fd);
    buffer->data = NULL;
    errno = ENOMEM;
    return -1;
}

static void run_destroy(struct work *work)
{
    struct region *region = container_of(work, struct region, work);
    if (!region->buffer.data)
        return;
    region->device->ops->unpin(region->device, region->buffer.data);
    munmap(region->buffer.data, region->buffer.size_bytes);
}

static void finish_destroy(struct work *work)
{
    struct region *region = container_of(work, struct region, work);
    charge_remove(&region->charge);
    region->charge.tenant->ledger->region_count--;
    free(region);
}

static void destroy(struct buffer *buffer)
{
    struct region *region = container_of(buffer, struct region, buffer);
    /* Until it has been unmapped it is in the way, but worth waiting for. */
    charge_remove(&region->charge);
    region->charge.passing = true;
    charge_add(&region->charge);
    host_defer(region->charge.tenant->ledger->host, &region->work, run_destroy, finish_destroy);
}

struct region *region_create(struct device *device, const struct charge *charge)
{
    struct region *region = malloc(sizeof *region);
    if (!region)
        return NULL;
    *region = (struct region){.buffer = {BUFFER_REGION, 1, destroy, NULL, charge->size_bytes},
                              .device = device,
                              .charge = *charge};
    charge_add(charge);
    charge->tenant->ledger->region_count++;
    return region;
}

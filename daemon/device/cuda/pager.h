/* Device memory that can be given back a page at a time, by CUDA's virtual memory calls. Any thread
 * may call these, with the GPU current. */
#ifndef DAEMON_DEVICE_CUDA_PAGER_H
#define DAEMON_DEVICE_CUDA_PAGER_H

#include <cuda.h>
#include <stdint.h>

#include "proto/base/error.h"

enum {
    PAGER_PAGE_BYTES = 2 << 20
};

struct pager {
    CUmemAllocationProp properties;
    __typeof__(cuMemAddressReserve) *reserve;
    __typeof__(cuMemAddressFree) *unreserve;
    __typeof__(cuMemCreate) *create;
    __typeof__(cuMemRelease) *release;
    __typeof__(cuMemMap) *map;
    __typeof__(cuMemUnmap) *unmap;
    __typeof__(cuMemSetAccess) *set_access;
};

enum status pager_init(struct pager *pager, int ordinal, struct error *error);

/* As memory_create, memory_trim and memory_destroy in device.h. Sizes are rounded up to pages. */
void *pager_create_range(const struct pager *pager, uint64_t size_bytes);
void pager_trim(const struct pager *pager, void *data, uint64_t size_bytes);
void pager_destroy_range(const struct pager *pager, void *data, uint64_t size_bytes);

#endif

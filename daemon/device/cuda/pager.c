#include "daemon/device/cuda/pager.h"

#include <stdbool.h>
#include <sys/param.h>

#include "kernels/common/dispatch/driver.h"

enum {
    /* A call holds the driver's lock, which launches need, for as long as its pages take. */
    ACCESS_STEP_BYTES = 16 * PAGER_PAGE_BYTES
};

enum status pager_init(struct pager *pager, int ordinal, struct error *error)
{
    const struct {
        const char *name;
        void *function;
    } calls[] = {{"cuMemAddressReserve", &pager->reserve},
                 {"cuMemAddressFree", &pager->unreserve},
                 {"cuMemCreate", &pager->create},
                 {"cuMemRelease", &pager->release},
                 {"cuMemMap", &pager->map},
                 {"cuMemUnmap", &pager->unmap},
                 {"cuMemSetAccess", &pager->set_access}};
    pager->properties = (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (driver_find(calls[i].name, calls[i].function) != cudaSuccess)
            return failure(error, STATUS_UNSUPPORTED, "the NVIDIA driver lacks %s", calls[i].name);
    return STATUS_OK;
}

/* The mapping alone keeps the page, so that unmapping frees it. */
static bool add_page(const struct pager *pager, CUdeviceptr address)
{
    CUmemGenericAllocationHandle page;
    if (pager->create(&page, PAGER_PAGE_BYTES, &pager->properties, 0) != CUDA_SUCCESS)
        return false;
    const CUresult result = pager->map(address, PAGER_PAGE_BYTES, 0, page, 0);
    pager->release(page);
    return result == CUDA_SUCCESS;
}

static bool allow_access(const struct pager *pager, CUdeviceptr start, uint64_t size_bytes)
{
    const CUmemAccessDesc access = {pager->properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    for (uint64_t at = 0; at < size_bytes; at += ACCESS_STEP_BYTES)
        if (pager->set_access(start + at, MIN(size_bytes - at, ACCESS_STEP_BYTES), &access, 1))
            return false;
    return true;
}

void *pager_create_range(const struct pager *pager, uint64_t size_bytes)
{
    const uint64_t whole_bytes = roundup(size_bytes, PAGER_PAGE_BYTES);
    CUdeviceptr start;
    if (pager->reserve(&start, whole_bytes, PAGER_PAGE_BYTES, 0, 0) != CUDA_SUCCESS)
        return NULL;
    uint64_t mapped_bytes = 0;
    while (mapped_bytes < whole_bytes && add_page(pager, start + mapped_bytes))
        mapped_bytes += PAGER_PAGE_BYTES;
    void *data = (void *)(uintptr_t)start;
    if (mapped_bytes == whole_bytes && allow_access(pager, start, whole_bytes))
        return data;
    pager_trim(pager, data, mapped_bytes);
    pager_destroy_range(pager, data, whole_bytes);
    return NULL;
}

void pager_trim(const struct pager *pager, void *data, uint64_t size_bytes)
{
    for (uint64_t at = 0; at < size_bytes; at += PAGER_PAGE_BYTES)
        pager->unmap((uintptr_t)data + at, PAGER_PAGE_BYTES);
}

void pager_destroy_range(const struct pager *pager, void *data, uint64_t size_bytes)
{
    pager->unreserve((uintptr_t)data, roundup(size_bytes, PAGER_PAGE_BYTES));
}

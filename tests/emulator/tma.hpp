/* Hopper's tensor copies, and the barriers in shared memory on which they end. */
#ifndef TESTS_EMULATOR_TMA_HPP
#define TESTS_EMULATOR_TMA_HPP

#include <cuda.h>
#include <cudaTypedefs.h>
#include <type_traits>

#include "tests/emulator/threads.hpp"

namespace emulator
{

struct mbarrier {
    int32_t bytes;
    uint32_t expected : 12, pending : 12;
    uint8_t phase;

    static mbarrier &at(uint32_t address)
    {
        return *reinterpret_cast<mbarrier *>(shared_pointer(address));
    }

    void count(int arrivals, int more_bytes);
    void wait(int parity) const;
};

/* Where a byte lies, in a swizzle whose lines have `span_bytes`; 0 for none. */
inline uint32_t swizzle(uint32_t address, int span_bytes)
{
    return span_bytes ? address ^ (address >> 3 & (span_bytes - 16)) : address;
}

/* It refuses what the driver's manual says that the driver refuses. */
std::remove_pointer_t<PFN_cuTensorMapEncodeTiled_v12000> encode_map;

void tma_load(uint32_t to, const void *map, int rank, int4 at, uint32_t barrier);

/* It reads shared memory only at the thread's copies_wait. */
void tma_store(const void *map, int4 at, uint32_t from);

} // namespace emulator

#endif

/* Hopper's barriers, clusters and tensor copies, one instruction to a function. Shared memory is
 * named by its 32-bit address. */
#ifndef KERNELS_SM90_KERNEL_PTX_CUH
#define KERNELS_SM90_KERNEL_PTX_CUH

#include <cstdint>

#define SM90_FUNCTION __device__ __forceinline__

namespace sm90
{

SM90_FUNCTION uint32_t address_of(const void *shared)
{
    return uint32_t(__cvta_generic_to_shared(shared));
}

SM90_FUNCTION int lane_index()
{
    return int(threadIdx.x % 32);
}

/* threadIdx.x, for a rare path. What follows from it is then not worked out ahead and kept in
 * registers through the loop over k. */
SM90_FUNCTION unsigned fresh_thread_index()
{
    unsigned index;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
    return index;
}

/* The same address. The compiler then keeps it in two registers, and not each term of its sum. */
SM90_FUNCTION const char *whole(const char *address)
{
    asm volatile("" : "+l"(address));
    return address;
}

/* Tells the compiler that the whole warp has this value, so that it may use uniform registers. A
 * shuffle would not convince it, and one doubtful branch costs every wgmma four more moves. */
SM90_FUNCTION int uniform(int value)
{
    return __reduce_max_sync(~0u, value);
}

SM90_FUNCTION bool uniform(bool value)
{
    return __any_sync(~0u, value);
}

/* True in one lane of the warp, the same one each time. */
SM90_FUNCTION bool elect_lane()
{
    uint32_t elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, ~0; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

/* bits & mask | rest. With two constants, the compiler would spend two instructions on it. */
SM90_FUNCTION uint32_t mask_or(uint32_t bits, uint32_t mask, uint32_t rest)
{
    asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(bits) : "r"(mask), "r"(rest));
    return bits;
}

template <int Count> SM90_FUNCTION void registers_shrink()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count> SM90_FUNCTION void registers_grow()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

SM90_FUNCTION void prefetch_line(const void *line)
{
    asm volatile("prefetch.L1 [%0];" ::"l"(line) : "memory");
}

SM90_FUNCTION void prefetch_to_l2(const void *line)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
}

SM90_FUNCTION void warpgroup_sync(int barrier)
{
    asm volatile("bar.sync %0, 128;" ::"r"(barrier) : "memory");
}

/* For two warpgroups. */
SM90_FUNCTION void consumers_sync(int barrier)
{
    asm volatile("bar.sync %0, 256;" ::"r"(barrier) : "memory");
}

/* Clusters. */

SM90_FUNCTION int cluster_rank()
{
    int rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

SM90_FUNCTION uint32_t cluster_address(uint32_t address, int rank)
{
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
}

SM90_FUNCTION void cluster_arrive()
{
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

SM90_FUNCTION void cluster_wait()
{
    asm volatile("barrier.cluster.wait;" ::: "memory");
}

/* Stores a word in another block, and counts its 4 bytes on that block's barrier. */
SM90_FUNCTION void cluster_send(uint32_t to, int32_t value, uint32_t barrier)
{
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
                 :
                 : "r"(to), "r"(value), "r"(barrier)
                 : "memory");
}

/* Barriers in shared memory. */

SM90_FUNCTION void barrier_init(uint32_t barrier, int arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
}

SM90_FUNCTION void barrier_publish_init()
{
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

SM90_FUNCTION void barrier_arrive(uint32_t barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

SM90_FUNCTION void barrier_arrive_for(uint32_t barrier, int count)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(count)
                 : "memory");
}

/* The barrier may be this block's or, by cluster_address, another's. */
SM90_FUNCTION void barrier_arrive_cluster(uint32_t barrier)
{
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

SM90_FUNCTION void barrier_arrive_expecting(uint32_t barrier, int bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(barrier), "r"(bytes)
                 : "memory");
}

/* Waits for the end of the phase with this parity. On a new barrier, parity 1 has ended. */
SM90_FUNCTION void barrier_wait(uint32_t barrier, int parity)
{
    asm volatile("{ .reg .pred p;\n"
                 "again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
                 "@!p bra again; }"
                 :
                 : "r"(barrier), "r"(parity)
                 : "memory");
}

/* TMA. A flat map has two dimensions, and any other has four. */

/* A map in global memory is cached by its address, and tables reuse addresses. */
SM90_FUNCTION void map_acquire(const void *map)
{
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
}

SM90_FUNCTION void map_prefetch(const void *map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

enum load_kind {
    LOAD_PLAIN, /* With no cache hint: even evict_normal slows rows that straddle lines. */
    LOAD_ONCE,  /* No other block wants the data, so it should be the first to leave L2. */
    LOAD_SHARED /* To the same address and barrier in each block of `ranks`. */
};

#define TMA_LOAD(rank, qualifier, coordinates, last)                                               \
    asm volatile("cp.async.bulk.tensor." rank                                                      \
                 ".shared::cluster.global.mbarrier::complete_tx::bytes" qualifier                  \
                 " [%0], [%1, {" coordinates "}], [%6]" last ";"                                   \
                 :                                                                                 \
                 : "r"(to), "l"(map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier),    \
                   "l"(evict_first), "h"(ranks)                                                    \
                 : "memory")

#define TMA_LOAD_EITHER(qualifier, last)                                                           \
    if constexpr (Flat)                                                                            \
        TMA_LOAD("2d", qualifier, "%2, %3", last);                                                 \
    else                                                                                           \
        TMA_LOAD("4d", qualifier, "%2, %3, %4, %5", last)

template <bool Flat, load_kind Kind>
SM90_FUNCTION void tma_load(uint32_t to, const void *map, int4 at, uint32_t barrier, uint16_t ranks)
{
    uint64_t evict_first = 0;
    if constexpr (Kind == LOAD_ONCE) {
        asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(evict_first));
        TMA_LOAD_EITHER(".L2::cache_hint", ", %7");
    } else if constexpr (Kind == LOAD_SHARED) {
        TMA_LOAD_EITHER(".multicast::cluster", ", %8");
    } else {
        TMA_LOAD_EITHER("", "");
    }
}

/* Asks L2 for a box of a flat map. */
SM90_FUNCTION void tma_prefetch(const void *map, int2 at)
{
    asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];"
                 :
                 : "l"(map), "r"(at.x), "r"(at.y));
}

SM90_FUNCTION void tma_store(const void *map, int4 at, uint32_t from)
{
    asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group"
                 " [%0, {%1, %2, %3, %4}], [%5]; cp.async.bulk.commit_group;"
                 :
                 : "l"(map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(from)
                 : "memory");
}

/* Waits until this thread's stores have read their shared memory. */
SM90_FUNCTION void tma_store_wait()
{
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

/* Lets TMA and wgmma see the plain writes to shared memory that this thread has made or seen. */
SM90_FUNCTION void tma_publish()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* Shared memory. */

SM90_FUNCTION void store_shared(uint32_t to, uint32_t word)
{
    asm volatile("st.shared.b32 [%0], %1;" ::"r"(to), "r"(word) : "memory");
}

SM90_FUNCTION void store_shared(uint32_t to, uint16_t half)
{
    asm volatile("st.shared.b16 [%0], %1;" ::"r"(to), "h"(half) : "memory");
}

SM90_FUNCTION void store_shared(uint32_t to, uint4 chunk)
{
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(to), "r"(chunk.x), "r"(chunk.y), "r"(chunk.z), "r"(chunk.w)
                 : "memory");
}

SM90_FUNCTION uint32_t load_shared(uint32_t from)
{
    uint32_t word;
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(word) : "r"(from) : "memory");
    return word;
}

SM90_FUNCTION void copy_chunk(uint32_t to, const void *from)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
}

/* Starts to copy the first bytes of an aligned 16, and zeroes the rest. */
SM90_FUNCTION void copy_chunk(uint32_t to, const void *from, int size_bytes)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(to), "l"(from), "r"(size_bytes)
                 : "memory");
}

/* Arrives at the barrier once this thread's copies so far have ended. */
SM90_FUNCTION void copies_arrive(uint32_t barrier)
{
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

SM90_FUNCTION void copy_wait()
{
    asm volatile("cp.async.wait_all;" ::: "memory");
}

/* Stores four 8x8 fragments of 16-bit elements, each transposed. */
SM90_FUNCTION void store_transposed(uint32_t to, const uint32_t *fragments)
{
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(to), "r"(fragments[0]), "r"(fragments[1]), "r"(fragments[2]),
                   "r"(fragments[3])
                 : "memory");
}

SM90_FUNCTION void load_transposed(uint32_t from, uint32_t *fragments)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(fragments[0]), "=r"(fragments[1]), "=r"(fragments[2]), "=r"(fragments[3])
                 : "r"(from)
                 : "memory");
}

} // namespace sm90

#endif

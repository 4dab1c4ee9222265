#ifndef TESTS_EMULATOR_OVERLAY_KERNELS_SM90_KERNEL_PTX_CUH
#define TESTS_EMULATOR_OVERLAY_KERNELS_SM90_KERNEL_PTX_CUH

#include "tests/emulator/tma.hpp"

#define SM90_FUNCTION inline

namespace sm90
{

using emulator::cluster_arrive;
using emulator::cluster_wait;
using emulator::mbarrier;
using emulator::shared_pointer;
using emulator::tma_store;

template <typename Word> Word &shared_at(uint32_t address)
{
    emulator::demand(address % sizeof(Word) == 0, "a word of shared memory is not aligned");
    return *reinterpret_cast<Word *>(shared_pointer(address));
}

// clang-format off
inline int uniform(int value) { return __reduce_max_sync(~0U, value); }
inline bool uniform(bool value) { return __any_sync(~0U, value); }
inline uint32_t address_of(const void *shared) { return emulator::shared_address(shared); }
inline int lane_index() { return emulator::lane(); }
inline unsigned fresh_thread_index() { return threadIdx.x; }
inline const char *whole(const char *address) { return address; }
inline bool elect_lane() { return __syncwarp(), lane_index() == 0; }
inline uint32_t mask_or(uint32_t bits, uint32_t mask, uint32_t rest) { return (bits & mask) | rest; }
template <int> void registers_shrink() {}
template <int> void registers_grow() {}
inline void prefetch_line(const void *) {}
inline void prefetch_to_l2(const void *) {}
inline void warpgroup_sync(int barrier) { emulator::self->block->barriers[barrier].attend(128); }
inline void consumers_sync(int barrier) { emulator::self->block->barriers[barrier].attend(256); }

inline int cluster_rank() { return emulator::self->block->rank; }
inline uint32_t cluster_address(uint32_t address, int rank) { return emulator::address_in(address, rank); }

inline void barrier_init(uint32_t barrier, unsigned arrivals) { mbarrier::at(barrier) = {0, arrivals, arrivals, 0}; }
inline void barrier_publish_init() {}
inline void barrier_arrive(uint32_t barrier) { mbarrier::at(barrier).count(1, 0); }
inline void barrier_arrive_for(uint32_t barrier, int count) { mbarrier::at(barrier).count(count, 0); }
inline void barrier_arrive_cluster(uint32_t barrier) { barrier_arrive(barrier); }
inline void barrier_arrive_expecting(uint32_t barrier, int bytes) { mbarrier::at(barrier).count(1, bytes); }
inline void barrier_wait(uint32_t barrier, int parity) { mbarrier::at(barrier).wait(parity); }

inline void map_acquire(const void *) {}
inline void map_prefetch(const void *) {}
inline void tma_prefetch(const void *, int2) {}
inline void tma_store_wait() { emulator::copies_wait(); }
inline void tma_publish() {}

inline void store_shared(uint32_t to, uint32_t word) { shared_at<uint32_t>(to) = word; }
inline void store_shared(uint32_t to, uint16_t half) { shared_at<uint16_t>(to) = half; }
inline void store_shared(uint32_t to, uint4 chunk) { shared_at<uint4>(to) = chunk; }
inline uint32_t load_shared(uint32_t from) { return shared_at<uint32_t>(from); }
inline void copy_chunk(uint32_t to, const void *from, int size_bytes = 16) { emulator::copy_start(shared_pointer(to), from, size_bytes, 16); }
inline void copy_wait() { emulator::copies_wait(); }
inline void store_transposed(uint32_t to, const uint32_t *fragments) { emulator::store_transposed(shared_pointer(to), fragments); }
inline void load_transposed(uint32_t from, uint32_t *fragments) { emulator::load_matrices(fragments, shared_pointer(from), true); }
// clang-format on

inline void cluster_send(uint32_t to, int32_t value, uint32_t barrier)
{
    emulator::in_background([value, &word = shared_at<int32_t>(to), &sent = mbarrier::at(barrier)] {
        word = value;
        sent.count(0, -int(sizeof value));
    });
}

inline void copies_arrive(uint32_t barrier)
{
    mbarrier &held = mbarrier::at(barrier);
    emulator::in_background([&held, copies = std::exchange(emulator::self->copies, {})] {
        for (const auto &copy : copies)
            copy();
        held.count(1, 0);
    });
}

enum load_kind {
    LOAD_PLAIN,
    LOAD_ONCE,
    LOAD_SHARED
};

template <bool Flat, load_kind Kind>
void tma_load(uint32_t to, const void *map, int4 at, uint32_t barrier, uint16_t ranks)
{
    if (Kind != LOAD_SHARED)
        return emulator::tma_load(to, map, Flat ? 2 : 4, at, barrier);
    for (int rank = 0; ranks >> rank; rank++)
        if (ranks >> rank & 1)
            emulator::tma_load(cluster_address(to, rank), map, Flat ? 2 : 4, at,
                               cluster_address(barrier, rank));
}

} // namespace sm90

#endif

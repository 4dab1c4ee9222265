/* A GPU's threads, as coroutines. The blocks of one cluster run at a time. Its warps take turns in
 * a random order, and whatever the hardware does in the background ends at a random time. */
#ifndef TESTS_EMULATOR_THREADS_HPP
#define TESTS_EMULATOR_THREADS_HPP

#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>
#include <vector_types.h>

namespace emulator
{

constexpr int WARP_LANES = 32, MOST_SHARED_BYTES = 227 << 10;
constexpr uint8_t POISON = 0xff; /* A NaN in every floating type. */

/* Some threads that wait for each other. */
struct meeting {
    int arrived = 0;
    uint8_t round = 0;

    /* Gives the round, which has ended once `round` differs. */
    uint8_t arrive(int expected);
    void attend(int expected);
};

struct block {
    alignas(1024) uint8_t shared[MOST_SHARED_BYTES];
    uint3 index;
    int rank, live_threads;
    meeting barriers[16];
    unsigned votes; /* All that __syncthreads_count has counted. */
};

struct warp {
    meeting barrier;
    uint64_t offers[2][WARP_LANES];
};

struct thread {
    uint3 index;
    struct block *block;
    struct warp *warp;
    uint8_t cluster_round;
    std::vector<std::function<void()>> copies; /* Those that it has started, and not waited for. */
};

extern thread *self;
extern dim3 grid_size, block_size;

[[noreturn]] void fail(const char *reason);

inline void demand(bool condition, const char *reason)
{
    if (!condition)
        fail(reason);
}

void run_grid(dim3 blocks, unsigned threads, unsigned cluster_blocks,
              const std::function<void()> &kernel);

/* Lets the other threads run for as long as `*word` is `value`. */
void wait_while(const uint8_t *word, uint8_t value);
void in_background(std::function<void()> action);

inline int lane()
{
    return int(self->index.x % WARP_LANES);
}

inline void warp_sync()
{
    self->warp->barrier.attend(WARP_LANES);
}

/* What each lane of the warp offered, until the one after the next exchange. */
template <typename Value> struct offers {
    const uint64_t *words;

    Value operator[](int lane) const
    {
        Value value;
        memcpy(&value, &words[lane], sizeof value);
        return value;
    }
};

template <typename Value> offers<Value> exchange(Value value)
{
    static_assert(sizeof value <= sizeof(uint64_t));
    uint64_t *words = self->warp->offers[self->warp->barrier.round % 2];
    memcpy(&words[lane()], &value, sizeof value);
    warp_sync();
    return {words};
}

/* Lane 0 does the whole warp's work, on what each lane points to. */
template <typename Own, typename Work> void for_whole_warp(Own *own, Work work)
{
    const offers<Own *> all = exchange(own);
    if (lane() == 0)
        work(all);
    warp_sync();
}

void cluster_arrive();
void cluster_wait();

/* Shared memory has 32-bit addresses, which may name another block of the cluster. */
uint32_t shared_address(const void *pointer);
uint32_t address_in(uint32_t address, int rank);
uint8_t *shared_pointer(uint32_t address);

/* cp.async: the first `size_bytes` of `from`, and then zeros. They arrive at copies_wait. */
void copy_start(void *to, const void *from, int size_bytes, int whole_bytes);
void copies_wait();

/* ldmatrix and stmatrix, of four matrices. */
void load_matrices(uint32_t *words, const void *row, bool transposed);
void store_transposed(void *row, const uint32_t *words);

} // namespace emulator

#endif

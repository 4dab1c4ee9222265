/* A checked longjmp refuses to change stacks. */
#undef _FORTIFY_SOURCE
#include "tests/emulator/threads.hpp"

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <random>
#include <ucontext.h>

namespace emulator
{

thread *self;
dim3 grid_size, block_size;

namespace
{

constexpr int MOST_THREADS = 2048, MOST_BLOCKS = 4, STACK_BYTES = 256 << 10;
constexpr int RANK_SHIFT = 24;
constexpr uint32_t STATIC_MIDDLE = 3U << 30; /* Static variables lie round this address. */

/* Its stack is made once, and it then runs one kernel after another. */
struct coroutine : thread {
    jmp_buf context;
    const uint8_t *word;
    uint8_t value;
    bool has_stack, is_live;
};

coroutine coroutines[MOST_THREADS];
warp warps[MOST_THREADS / WARP_LANES];
block blocks[MOST_BLOCKS];
meeting cluster_barrier;
int cluster_threads;
const std::function<void()> *body;
std::vector<std::function<void()>> background;
jmp_buf scheduler;
std::minstd_rand chance;

void pause()
{
    if (!_setjmp(static_cast<coroutine *>(self)->context))
        _longjmp(scheduler, 1);
}

void serve()
{
    for (;; pause()) {
        (*body)();
        static_cast<coroutine *>(self)->is_live = false;

        /* __syncthreads does not wait for a thread that has ended. */
        meeting &barrier = self->block->barriers[0];
        if (barrier.arrived == --self->block->live_threads)
            barrier = {0, uint8_t(barrier.round + 1)};
    }
}

void resume(coroutine &next)
{
    self = &next;
    next.word = nullptr;
    if (_setjmp(scheduler))
        return;
    if (next.has_stack)
        _longjmp(next.context, 1);
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
    makecontext(&start, serve, 0);
    next.has_stack = true;
    setcontext(&start);
}

/* Each of these says whether anything happened. */
bool step_warp(int index)
{
    bool ran = false;
    for (int i = index * WARP_LANES; i < std::min((index + 1) * WARP_LANES, cluster_threads); i++) {
        coroutine &each = coroutines[i];
        if (each.is_live && (!each.word || *each.word != each.value)) {
            resume(each);
            ran = true;
        }
    }
    return ran;
}

bool step_background()
{
    if (background.empty())
        return false;
    std::swap(background[chance() % background.size()], background.back());
    const std::function<void()> action = std::move(background.back());
    background.pop_back();
    action();
    return true;
}

void run_cluster()
{
    std::vector<int> order((cluster_threads + WARP_LANES - 1) / WARP_LANES);
    std::iota(order.begin(), order.end(), 0);
    for (bool moved = true; moved;) {
        moved = false;
        std::shuffle(order.begin(), order.end(), chance);
        for (const int index : order) {
            for (unsigned turns = 1 + chance() % 64; turns > 0 && step_warp(index); turns--)
                moved = true;
            moved |= chance() % 4 == 0 && step_background();
        }
        moved = moved || step_background();
    }
    for (int i = 0; i < cluster_threads; i++) {
        self = &coroutines[i];
        demand(!coroutines[i].is_live, "it waits for ever");
    }
}

void prepare_block(int rank, uint3 index)
{
    block &own = blocks[rank];
    const int threads = int(block_size.x);
    memset(own.shared, POISON, sizeof own.shared);
    own.index = index;
    own.rank = rank;
    own.live_threads = threads;
    for (int i = rank * threads; i < (rank + 1) * threads; i++) {
        static_cast<thread &>(coroutines[i]) = {
            {unsigned(i % threads), 0, 0}, &own, &warps[i / WARP_LANES], 0, {}};
        coroutines[i].is_live = true;
    }
}

} // namespace

void fail(const char *reason)
{
    fprintf(stderr, "emulator: block %u, thread %u: %s\n", self->block->index.x, self->index.x,
            reason);
    abort();
}

void run_grid(dim3 count, unsigned threads, unsigned cluster_blocks,
              const std::function<void()> &kernel)
{
    static std::mutex one_at_a_time;
    const std::lock_guard<std::mutex> guard(one_at_a_time);
    grid_size = count;
    block_size = threads;
    cluster_threads = int(threads * cluster_blocks);
    body = &kernel;
    for (unsigned y = 0; y < count.y; y++) {
        for (unsigned x = 0; x < count.x; x += cluster_blocks) {
            for (unsigned rank = 0; rank < cluster_blocks; rank++)
                prepare_block(int(rank), {x + rank, y, 0});
            run_cluster();
        }
    }
}

void wait_while(const uint8_t *word, uint8_t value)
{
    if (*word != value)
        return;
    static_cast<coroutine *>(self)->word = word;
    static_cast<coroutine *>(self)->value = value;
    pause();
}

void in_background(std::function<void()> action)
{
    background.push_back(std::move(action));
}

uint8_t meeting::arrive(int expected)
{
    if (++arrived < expected)
        return round;
    arrived = 0;
    return round++;
}

void meeting::attend(int expected)
{
    wait_while(&round, arrive(expected));
}

void cluster_arrive()
{
    self->cluster_round = cluster_barrier.arrive(cluster_threads);
}

void cluster_wait()
{
    wait_while(&cluster_barrier.round, self->cluster_round);
}

uint32_t shared_address(const void *pointer)
{
    const intptr_t offset = intptr_t(pointer) - intptr_t(self->block->shared);
    return offset >= 0 && offset < MOST_SHARED_BYTES
               ? uint32_t(offset)
               : uint32_t(intptr_t(pointer) - intptr_t(blocks)) + STATIC_MIDDLE;
}

uint32_t address_in(uint32_t address, int rank)
{
    return address | uint32_t(rank + 1) << RANK_SHIFT;
}

uint8_t *shared_pointer(uint32_t address)
{
    if (address >> 31)
        return reinterpret_cast<uint8_t *>(intptr_t(blocks) + int32_t(address - STATIC_MIDDLE));
    const uint32_t other = address >> RANK_SHIFT, offset = address & ((1 << RANK_SHIFT) - 1);
    demand(offset < MOST_SHARED_BYTES, "an address is outside shared memory");
    return (other ? blocks[other - 1].shared : self->block->shared) + offset;
}

void copy_start(void *to, const void *from, int size_bytes, int whole_bytes)
{
    demand((uintptr_t(to) | (size_bytes ? uintptr_t(from) : 0)) % whole_bytes == 0,
           "a copy is not aligned");
    memset(to, POISON, whole_bytes);
    self->copies.push_back([=] {
        memset(to, 0, whole_bytes);
        std::copy_n(static_cast<const char *>(from), size_bytes, static_cast<char *>(to));
    });
}

void copies_wait()
{
    for (const std::function<void()> &copy : self->copies)
        copy();
    self->copies.clear();
}

void load_matrices(uint32_t *words, const void *row, bool transposed)
{
    const auto rows = exchange(static_cast<const uint16_t *>(row));
    const int g = lane() / 4, t = lane() % 4;
    for (int i = 0; i < 4; i++)
        words[i] = transposed ? rows[8 * i + 2 * t][g] | uint32_t(rows[8 * i + 2 * t + 1][g]) << 16
                              : rows[8 * i + g][2 * t] | uint32_t(rows[8 * i + g][2 * t + 1]) << 16;
    warp_sync();
}

void store_transposed(void *row, const uint32_t *words)
{
    const auto rows = exchange(static_cast<uint16_t *>(row));
    for (int i = 0; i < 8; i++)
        rows[i / 2 * 8 + lane() % 4 * 2 + i % 2][lane() / 4] = uint16_t(words[i / 2] >> i % 2 * 16);
    warp_sync();
}

} // namespace emulator

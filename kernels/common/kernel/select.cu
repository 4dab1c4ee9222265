/* The select of pass.h, with a block of threads for each row.
 *
 * A score's key is its standing and then its column, so no two of a row are equal, and the result
 * does not depend on the order in which threads find them. One sweep collects the newcomers, whose
 * keys beat the worst that is kept. Where they are too many, a second takes only those that beat
 * the k-th of a sample: the best two that each thread saw. If even those are too many, a few more
 * sweeps find the leading digits of the k-th key. The newcomers are sorted, and then each of them
 * and each that was kept finds its new place by counting those of the other list that come before
 * it.
 */
#include <cmath>
#include <initializer_list>
#include <type_traits>

#include "kernels/common/kernel/epilogue.cuh"
#include "kernels/common/kernel/pass.cuh"

extern "C" {
#include "proto/base/limits.h"
}

#include "proto/problem/standing.h"

namespace
{

constexpr int EACH = 2; /* Of the newcomers, for each thread. */
constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, COL_BITS = 3 * DIGIT_BITS;

/* A run is a patch's part of the row. The threads take turns with them, and keep a bit for each. */
constexpr int RUN = SIEVE_COLS, THREAD_RUNS = 32, MARKS_IN_FLIGHT = 8;

/* A multiprocessor has room for only one full block, so many rows take smaller ones if they can. */
constexpr int FULL = 1024, SMALL = 256, MANY_ROWS = 128;
static_assert(SELECT_MOST_SIFTED_COLS <= THREAD_RUNS * FULL * RUN && EACH * FULL == LIMIT_TOPK);
static_assert(DIGITS <= SMALL);

/* `Bits` holds a score. Its demerit is its value, negated if the largest come first. */
template <typename Bits, typename Key, int Threads> struct selection {
    using Demerit = std::conditional_t<sizeof(Bits) == sizeof(float), float, double>;
    static constexpr int ROOM = EACH * Threads;
    static constexpr Key NO_KEY = ~Key(0);
    static constexpr Bits SIGN = Bits(1) << (8 * sizeof(Bits) - 1);

    struct shared {
        Key newcomers[ROOM];
        int32_t counts[DIGITS];
        int32_t count;
    };

    /* A score on its way to a place among the best, which may be past the last. */
    struct ranked {
        Bits value;
        int64_t id;
        int32_t place;
    };

    const pass &all;
    shared &room;
    const int64_t row;
    const int32_t k, kept;
    const uint32_t runs = find_runs();
    Demerit sample[EACH] = {NAN, NAN}; /* This thread's least, at even and at odd columns. */

    __device__ Bits score(int32_t col) const
    {
        return element_at<Bits>(all.from, row, col);
    }
    __device__ Bits &value(int32_t place) const
    {
        return element_at<Bits>(all.to, row, place);
    }
    __device__ int64_t &id(int32_t at) const
    {
        return element_at<int64_t>(all.indices, row, at);
    }

    /* What is kept counts as column 0, since its ids are lower than any of the block's. */
    __device__ Key key_of(Bits bits, int32_t col = 0) const
    {
        return Key(standing_of(bits, 8 * sizeof bits, all.smallest_first)) << COL_BITS | col;
    }

    /* A NaN for a key past those of all numbers. */
    __device__ static Demerit demerit_of(Key key)
    {
        const Bits standing = Bits(key >> COL_BITS);
        return same_bits<Demerit>(standing >= SIGN ? standing - SIGN : SIGN | (SIGN - standing));
    }

    __device__ uint32_t find_runs() const
    {
        const uint8_t *marks = all.sieve.marks + row / SIEVE_ROWS * all.sieve.mark_stride;
        const bool is_sifted = all.sieve.bars && kept;
        const int32_t last = int32_t(all.from.cols - 1) / RUN;
        uint32_t found = 0;
        for (int first = 0; first * Threads <= last; first += MARKS_IN_FLIGHT) {
#pragma unroll
            for (int i = 0; i < MARKS_IN_FLIGHT; i++) {
                const int32_t run = (first + i) * Threads + threadIdx.x;
                const uint32_t mark = is_sifted ? marks[min(run, last)] : 1;
                found |= (mark & (run <= last)) << (first + i);
            }
        }
        return found;
    }

    /* Adds a run to the sample, and gives a bit for each of its scores that may be up to `bar`. A
     * key takes five times the instructions that a demerit does. */
    __device__ uint32_t screen(int32_t first, Demerit bar)
    {
        struct alignas(16) run {
            Demerit scores[RUN];
        };
        run own = reinterpret_cast<const run &>(element_at<Bits>(all.from, row, first));
        const int32_t count = min(int32_t(all.from.cols) - first, RUN);
        if (count < RUN) {
            asm volatile(""); /* Or every run would pay for this, under predicates. */
#pragma unroll
            for (int i = 0; i < RUN; i++)
                own.scores[i] = i < count ? own.scores[i] : NAN;
        }
        uint32_t hits = 0;
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            const Demerit demerit = own.scores[i] * (all.smallest_first ? 1 : -1);
            sample[i % EACH] = fmin(sample[i % EACH], demerit);
            hits |= uint32_t(!(demerit > bar)) << i;
        }
        return hits & ((1 << count) - 1);
    }

    /* Calls use(key) for each key below `end`, until that gives false. The sample is always whole
     * afterwards. */
    template <typename Use> __device__ void sweep(Key end, Use use)
    {
        const Demerit bar = demerit_of(end - 1);
        bool wants_more = true;
        for (uint32_t left = fmin(sample[0], sample[1]) > bar ? 0 : runs; left; left &= left - 1) {
            const int32_t first = ((__ffs(left) - 1) * Threads + threadIdx.x) * RUN;
            for (uint32_t hits = screen(first, bar); hits && wants_more; hits &= hits - 1) {
                const int32_t col = first + __ffs(hits) - 1;
                if (const Key key = key_of(score(col), col); key < end)
                    wants_more = use(key);
            }
        }
    }

    /* Makes the keys below `end` the newcomers, and gives how many they are, or more than ROOM. */
    __device__ int32_t collect(Key end)
    {
        __syncthreads(); /* Every thread has read the last count. */
        if (threadIdx.x == 0)
            room.count = 0;
        __syncthreads(); /* Every thread counts from that 0. */
        sweep(end, [&](Key key) {
            const int32_t at = atomicAdd(&room.count, 1);
            if (at < ROOM)
                room.newcomers[at] = key;
            return at < ROOM;
        });
        __syncthreads(); /* The count and the newcomers are whole. */
        return room.count;
    }

    /* A key that has at least k of the block's below it, unless it is `end`. It comes just after
     * the k-th of the sample, which is found bit by bit. */
    __device__ Key guess_end(Key end) const
    {
        const auto count_below = [&](int i, Bits standing) {
            const Bits bits = same_bits<Bits>(sample[i]);
            return __syncthreads_count(standing_of(bits, 8 * sizeof bits, true) < standing);
        };
        Bits kth = 0;
#pragma unroll 1
        for (Bits bit = SIGN; bit; bit /= 2)
            if (count_below(0, kth + bit) + count_below(1, kth + bit) < k)
                kth += bit;
        const Key after = (Key(kth) + 1) << COL_BITS;
        return after < end ? after : end;
    }

    /* Counts the keys below `end` that start with `prefix`, by their digit at `shift`. */
    __device__ void count_digits(Key end, Key prefix, int shift)
    {
        __syncthreads(); /* Every thread has read the last counts. */
        if (threadIdx.x < DIGITS)
            room.counts[threadIdx.x] = 0;
        __syncthreads(); /* Every thread counts into what others have cleared. */
        sweep(end, [&](Key key) {
            if (key >> (shift + DIGIT_BITS) == prefix)
                atomicAdd(&room.counts[int(key >> shift) & (DIGITS - 1)], 1);
            return true;
        });
        __syncthreads(); /* The counts are whole. */
    }

    /* A key that has from k to ROOM of the block's below it, where `end` has more. */
    __device__ Key find_end(Key end)
    {
        Key prefix = 0;
        int32_t below = 0;
        for (int shift = 8 * sizeof(Bits) + COL_BITS - DIGIT_BITS;; shift -= DIGIT_BITS) {
            count_digits(end, prefix, shift);
            int digit = 0;
            while (below + room.counts[digit] < k)
                below += room.counts[digit++];
            prefix = prefix * DIGITS + digit;
            if (shift == 0 || below + room.counts[digit] <= ROOM)
                return (prefix + 1) << shift;
        }
    }

    /* How many of a sorted list's `length` come first. */
    template <typename Test> __device__ static int32_t count_first(int32_t length, Test comes_first)
    {
        int32_t low = 0, high = length;
        while (low < high) {
            const int32_t middle = (low + high) / 2;
            if (comes_first(middle))
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }

    /* Merges sorted lists in pairs. A key moves by as many as come before it in the other. */
    __device__ void sort(int32_t count) const
    {
        for (int32_t length = 1; length < count; length *= 2) {
            Key keys[EACH];
            int32_t places[EACH];
#pragma unroll
            for (int i = 0; i < EACH; i++) {
                const int32_t at = i * Threads + threadIdx.x, other = (at ^ length) & -length;
                if (at >= count)
                    break;
                keys[i] = room.newcomers[at];
                places[i] = (at & ~length) + count_first(min(length, count - other), [&](int j) {
                                return room.newcomers[other + j] < keys[i];
                            });
            }
            __syncthreads(); /* Every thread has read what the others now write over. */
#pragma unroll
            for (int i = 0; i < EACH; i++)
                if (i * Threads + int32_t(threadIdx.x) < count)
                    room.newcomers[places[i]] = keys[i];
            __syncthreads(); /* Every thread searches what the others have written. */
        }
    }

    __device__ ranked rank_kept(int32_t i, int32_t count) const
    {
        if (i >= kept)
            return {0, 0, k};
        const Key key = key_of(value(i));
        return {value(i), id(i),
                i + count_first(count, [&](int32_t j) { return room.newcomers[j] < key; })};
    }

    __device__ ranked rank_newcomer(int32_t i, int32_t count) const
    {
        if (i >= count)
            return {0, 0, k};
        const Key key = room.newcomers[i];
        const int32_t col = int32_t(key) & ((1 << COL_BITS) - 1);
        return {score(col), all.first_id + col,
                i + count_first(kept, [&](int32_t j) { return key_of(value(j)) <= key; })};
    }

    __device__ void merge(int32_t count) const
    {
        ranked own[2 * EACH];
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            own[2 * i] = rank_kept(i * Threads + threadIdx.x, count);
            own[2 * i + 1] = rank_newcomer(i * Threads + threadIdx.x, count);
        }
        __syncthreads(); /* Every thread has read what the others now write over. */
#pragma unroll
        for (const ranked &each : own) {
            if (each.place < k)
                value(each.place) = each.value, id(each.place) = each.id;
            if (each.place == k - 1 && all.sieve.bars)
                reinterpret_cast<Bits *>(all.sieve.bars)[row] = each.value;
        }
    }

    __device__ void run()
    {
        Key end = kept ? key_of(value(kept - 1)) : NO_KEY;
        int32_t count = collect(end);
        if (count > ROOM)
            count = collect(end = guess_end(end));
        if (count > ROOM)
            count = collect(find_end(end));
        if (count == 0)
            return;
        sort(count);
        merge(count);
    }
};

template <typename Bits, typename Key, int Threads>
__global__ __launch_bounds__(Threads, FULL / Threads) void select_best(const pass all)
{
    __shared__ typename selection<Bits, Key, Threads>::shared room;
    const int32_t k = int32_t(all.to.cols);
    grid_wait();
    selection<Bits, Key, Threads>{all, room, blockIdx.x, k, all.first_id ? k : 0}.run();
}

void (*const select_f32)(pass) = select_best<uint32_t, uint64_t, FULL>;
void (*const select_f32_small)(pass) = select_best<uint32_t, uint64_t, SMALL>;
void (*const select_f64)(pass) = select_best<uint64_t, unsigned __int128, FULL>;

} // namespace

int select_load(void)
{
    cudaError_t result = cudaSuccess;
    for (const auto each : {select_f32, select_f32_small, select_f64})
        result = result ? result : kernel_load(each);
    return result;
}

int select_start(helper_stream on, const pass *pass)
{
    const bool is_f64 = pass->to.type == ELEMENT_F64;
    const bool is_small = !is_f64 && pass->to.rows > MANY_ROWS && pass->to.cols <= SMALL / 2 &&
                          pass->from.cols <= THREAD_RUNS * SMALL * RUN;
    const grid_shape shape = {unsigned(pass->to.rows), unsigned(is_small ? SMALL : FULL), 0, 1,
                              on.early};
    return kernel_start(is_f64     ? select_f64
                        : is_small ? select_f32_small
                                   : select_f32,
                        shape, on.stream, *pass);
}

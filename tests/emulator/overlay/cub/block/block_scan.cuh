#ifndef TESTS_EMULATOR_OVERLAY_CUB_BLOCK_BLOCK_SCAN_CUH
#define TESTS_EMULATOR_OVERLAY_CUB_BLOCK_BLOCK_SCAN_CUH

namespace cub
{

template <typename T, int Threads> struct BlockScan {
    using TempStorage = T[Threads];
    TempStorage &totals;

    explicit BlockScan(TempStorage &storage) : totals(storage)
    {
    }

    template <int Each> void ExclusiveSum(T (&from)[Each], T (&to)[Each], T &total)
    {
        totals[threadIdx.x] = std::accumulate(from, from + Each, T(0));
        __syncthreads();
        std::exclusive_scan(from, from + Each, to,
                            std::accumulate(totals, totals + threadIdx.x, T(0)));
        total = std::accumulate(totals, totals + Threads, T(0));
    }
};

} // namespace cub

#endif

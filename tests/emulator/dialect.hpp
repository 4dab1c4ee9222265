/* What CUDA adds to C++, as far as the kernels use it. It is included before each of them. */
#ifndef TESTS_EMULATOR_DIALECT_HPP
#define TESTS_EMULATOR_DIALECT_HPP

#include <algorithm>
#include <cmath>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include "tests/emulator/threads.hpp"

#undef __shared__
#undef __forceinline__
#define __shared__ static
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __builtin_assume(condition)

#define threadIdx (emulator::self->index)
#define blockIdx (emulator::self->block->index)
#define gridDim emulator::grid_size
#define blockDim emulator::block_size

using std::erfc;
using std::fma;

template <typename A, typename B> constexpr std::common_type_t<A, B> min(A a, B b)
{
    return std::min<std::common_type_t<A, B>>(a, b);
}

template <typename A, typename B> constexpr std::common_type_t<A, B> max(A a, B b)
{
    return std::max<std::common_type_t<A, B>>(a, b);
}

// clang-format off
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return std::fma(a, b, c); }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline float __uint_as_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }
inline uint32_t __float_as_uint(float value) { return __builtin_bit_cast(uint32_t, value); }
inline int __popc(uint32_t bits) { return __builtin_popcount(bits); }
inline int __ffs(uint32_t bits) { return __builtin_ffs(int(bits)); }

inline void __threadfence() {}
inline void __threadfence_system() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __syncwarp() { emulator::warp_sync(); }
template <typename T> T __ldcv(const T *from) { return *from; }
template <typename T, typename V> T atomicAdd(T *to, V value) { return std::exchange(*to, *to + value); }
template <typename T> T atomicExch(T *to, T value) { return std::exchange(*to, value); }
template <typename T> T atomicOr(T *to, T value) { return std::exchange(*to, *to | value); }
template <typename T> T atomicMin(T *to, T value) { return std::exchange(*to, min(*to, value)); }
template <typename T> T atomicInc(T *to, T last) { return std::exchange(*to, *to >= last ? 0 : *to + 1); }
// clang-format on

inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, uint32_t bits)
{
    return uint32_t((uint64_t(high) << 32 | low) >> bits % 32);
}

inline uint32_t __funnelshift_lc(uint32_t low, uint32_t high, uint32_t bits)
{
    return uint32_t((uint64_t(high) << 32 | low) << min(bits, 32U) >> 32);
}

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t choices)
{
    uint32_t result = 0;
    for (int i = 0; i < 4; i++)
        result |= uint32_t(uint8_t((uint64_t(high) << 32 | low) >> (choices >> 4 * i & 7) * 8))
                  << 8 * i;
    return result;
}

inline void __syncthreads()
{
    emulator::self->block->barriers[0].attend(emulator::self->block->live_threads);
}

inline int __syncthreads_count(bool vote)
{
    unsigned &votes = emulator::self->block->votes;
    const unsigned before = votes;
    __syncthreads();
    votes += vote;
    __syncthreads();
    return int(votes - before);
}

/* The kernels always name every lane. */
template <typename T> T __shfl_sync(unsigned, T value, int lane, int width = emulator::WARP_LANES)
{
    return emulator::exchange(value)[emulator::lane() / width * width + lane % width];
}

template <typename T> T __shfl_xor_sync(unsigned all, T value, int distance)
{
    return __shfl_sync(all, value, emulator::lane() ^ distance);
}

template <typename T> T __shfl_down_sync(unsigned all, T value, int distance)
{
    const int other = emulator::lane() + distance;
    return __shfl_sync(all, value, other < emulator::WARP_LANES ? other : emulator::lane());
}

inline int __reduce_max_sync(unsigned, int value)
{
    const auto values = emulator::exchange(value);
    for (int lane = 0; lane < emulator::WARP_LANES; lane++)
        value = max(value, values[lane]);
    return value;
}

inline uint32_t __reduce_or_sync(unsigned, uint32_t bits)
{
    const auto all = emulator::exchange(bits);
    for (int lane = 0; lane < emulator::WARP_LANES; lane++)
        bits |= all[lane];
    return bits;
}

inline uint32_t __ballot_sync(unsigned, bool vote)
{
    const auto votes = emulator::exchange(vote);
    uint32_t bits = 0;
    for (int lane = 0; lane < emulator::WARP_LANES; lane++)
        bits |= uint32_t(votes[lane]) << lane;
    return bits;
}

inline bool __any_sync(unsigned all, bool vote)
{
    return __ballot_sync(all, vote) != 0;
}

#endif

#ifndef TESTS_EMULATOR_OVERLAY_KERNELS_PORTABLE_KERNEL_PTX_CUH
#define TESTS_EMULATOR_OVERLAY_KERNELS_PORTABLE_KERNEL_PTX_CUH

#include "tests/emulator/tensor_cores.hpp"

namespace portable
{

// clang-format off
inline void fetch_vector(void *to, const void *from, int bytes) { emulator::copy_start(to, from, bytes, 16); }
inline void fetch_float(float *to, const float *from, bool present) { emulator::copy_start(to, from, 4 * present, 4); }
inline void fetch_wait() { emulator::copies_wait(); }
inline void prefetch_line(const void *) {}
// clang-format on

template <bool Transposed> void load_matrices(uint32_t (&words)[4], const void *row)
{
    emulator::load_matrices(words, row, Transposed);
}

template <element Type, typename Sum, typename Word>
void mma(Sum (&sums)[4], const Word (&a)[4], Word b0, Word b1)
{
    emulator::mma(Type, {sums, a, {&b0, &b1}});
}

constexpr auto mma_bf16 = mma<ELEMENT_BF16, float, uint32_t>;
constexpr auto mma_f16 = mma<ELEMENT_F16, float, uint32_t>;
constexpr auto mma_tf32 = mma<ELEMENT_F32, float, uint32_t>;
constexpr auto mma_int8 = mma<ELEMENT_INT8, int32_t, uint32_t>;
constexpr auto mma_f64 = mma<ELEMENT_F64, double, double>;

} // namespace portable

#endif

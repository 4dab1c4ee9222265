#ifndef TESTS_EMULATOR_OVERLAY_KERNELS_SM90_KERNEL_WGMMA_CUH
#define TESTS_EMULATOR_OVERLAY_KERNELS_SM90_KERNEL_WGMMA_CUH

#include "kernels/sm90/kernel/descriptor.cuh"
#include "tests/emulator/tensor_cores.hpp"

namespace sm90
{

using emulator::wgmma_commit;

// clang-format off
inline void wgmma_begin() { __syncwarp(); }
template <int Pending> void wgmma_wait() { emulator::wgmma_wait(Pending); }
template <int> void wgmma_settle(uint32_t *) {}
// clang-format on

/* In the order of enum wgmma_types. */
constexpr element wgmma_elements[][2] = {{ELEMENT_BF16, ELEMENT_BF16}, {ELEMENT_F16, ELEMENT_F16},
                                         {ELEMENT_E4M3, ELEMENT_E4M3}, {ELEMENT_E4M3, ELEMENT_E5M2},
                                         {ELEMENT_E5M2, ELEMENT_E4M3}, {ELEMENT_E5M2, ELEMENT_E5M2},
                                         {ELEMENT_INT8, ELEMENT_INT8}, {ELEMENT_F32, ELEMENT_F32}};

template <typename Form, int Rows>
void wgmma(uint32_t *sums, uint64_t b, uint64_t a, int accumulate,
           const uint32_t *decoded = nullptr)
{
    emulator::wgmma_start({sums,
                           decoded,
                           {b, a},
                           {wgmma_elements[Form::types][0], wgmma_elements[Form::types][1]},
                           {Form::b_transposed, Form::a_transposed},
                           Rows,
                           accumulate != 0});
}

template <typename Form, int Rows> void wgmma_decoded(uint32_t *sums, uint32_t *b, uint64_t a)
{
    wgmma<Form, Rows>(sums, 0, a, true, b);
}

} // namespace sm90

#endif

#include "kernels/portable/kernel/entry.cuh"
#include "kernels/portable/kernel/fma.cuh"
#include "kernels/portable/kernel/mma.cuh"

namespace portable
{

template <> constexpr bool minds_sieve<FmaEngine<PORTABLE_LARGE_ROWS, PORTABLE_LARGE_COLS>> = true;

/* In the order of enum arithmetic. */
const Shapes plain_kernels[] = {
    shapes<HalfEngine, Bf16Math>(),  shapes<HalfEngine, F16Math>(),
    shapes<UsualEngine, Fp8Math>(),  shapes<UsualEngine, Int8Math>(),
    shapes<UsualEngine, Tf32Math>(), shapes<FmaEngine>(),
    shapes<UsualEngine, F64Math>(),
};

} // namespace portable

#include "kernels/portable/kernel/entry.cuh"
#include "kernels/portable/kernel/fma.cuh"
#include "kernels/portable/kernel/mma.cuh"

namespace portable
{

/* In the order of enum arithmetic. */
const Shapes plain_kernels[] = {
    shapes<MmaEngine, Bf16Math>(), shapes<MmaEngine, F16Math>(),  shapes<MmaEngine, Fp8Math>(),
    shapes<MmaEngine, Int8Math>(), shapes<MmaEngine, Tf32Math>(), shapes<FmaEngine>(),
    shapes<MmaEngine, F64Math>(),
};

} // namespace portable

#include "kernels/portable/kernel/coded.cuh"
#include "kernels/portable/kernel/entry.cuh"
#include "kernels/portable/kernel/scaled.cuh"

namespace portable
{

/* In the order of enum arithmetic. */
const Shapes annexed_kernels[] = {shapes<CodedEngine, Bf16Math>(), shapes<CodedEngine, F16Math>(),
                                  shapes<ScaledEngine>()};

} // namespace portable

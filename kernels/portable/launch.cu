#include "kernels/common/launch.cuh"
#include "kernels/portable/fma.cuh"
#include "kernels/portable/mma.cuh"

extern "C" {
#include "kernels/portable/portable.h"
#include "kernels/portable/variants.h"
}

namespace portable
{

struct Entry {
    void (*kernel)(task_table);
    unsigned threads, shared_bytes;
};

template <typename Engine> constexpr Entry entry()
{
    return {multiply<Engine>, Engine::THREADS, SHARED_BYTES<Engine>};
}

template <typename Math> using LargeMma = MmaEngine<Math, PORTABLE_LARGE_ROWS, PORTABLE_LARGE_COLS>;
template <typename Math> using SmallMma = MmaEngine<Math, PORTABLE_SMALL_ROWS, PORTABLE_SMALL_COLS>;
using LargeFma = FmaEngine<PORTABLE_LARGE_ROWS, PORTABLE_LARGE_COLS>;
using SmallFma = FmaEngine<PORTABLE_SMALL_ROWS, PORTABLE_SMALL_COLS>;

/* In the order of variants.h. */
static const Entry entries[PORTABLE_VARIANT_COUNT] = {
    entry<LargeMma<Bf16Math>>(), entry<SmallMma<Bf16Math>>(), entry<LargeMma<F16Math>>(),
    entry<SmallMma<F16Math>>(),  entry<LargeMma<Fp8Math>>(),  entry<SmallMma<Fp8Math>>(),
    entry<LargeMma<Int8Math>>(), entry<SmallMma<Int8Math>>(), entry<LargeMma<Tf32Math>>(),
    entry<SmallMma<Tf32Math>>(), entry<LargeFma>(),           entry<SmallFma>(),
    entry<LargeMma<F64Math>>(),  entry<SmallMma<F64Math>>(),
};

} // namespace portable

int portable_load(void)
{
    for (const portable::Entry &entry : portable::entries)
        if (const cudaError_t result = cudaFuncSetAttribute(
                entry.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, int(entry.shared_bytes)))
            return result;
    return cudaSuccess;
}

int portable_launch(int variant, const task_table *table, CUstream_st *stream)
{
    const portable::Entry &entry = portable::entries[variant];
    const launch_shape shape = {unsigned(table->tile_count), entry.threads, entry.shared_bytes, 0,
                                false};
    return launch_kernel(entry.kernel, shape, stream, *table);
}

#include <initializer_list>

#include "kernels/portable/kernel/entry.cuh"

static const portable::Shapes &shapes_of(enum arithmetic arithmetic)
{
    return arithmetic_has_annex(arithmetic)
               ? portable::annexed_kernels[arithmetic - ARITHMETIC_CODED_BF16]
               : portable::plain_kernels[arithmetic];
}

int portable_load(void)
{
    for (int each = 0; each < ARITHMETIC_UNGATED_COUNT; each++)
        for (const portable::Entry &entry : shapes_of(arithmetic(each)).entries)
            for (const auto kernel : {entry.kernel, entry.without_sieve})
                if (const cudaError_t result =
                        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                             int(entry.shared_bytes)))
                    return result;
    return cudaSuccess;
}

int portable_start(enum arithmetic arithmetic, portable_shape tile, const portable_grid *grid,
                   CUstream_st *stream)
{
    const portable::Entry &entry = shapes_of(arithmetic).entries[tile];
    const grid_shape shape = {unsigned(grid->table.tile_count), entry.threads, entry.shared_bytes,
                              0, false};
    return kernel_start(grid->has_sieve ? entry.kernel : entry.without_sieve, shape, stream, *grid);
}

#ifndef TESTS_EMULATOR_OVERLAY_KERNELS_COMMON_KERNEL_START_CUH
#define TESTS_EMULATOR_OVERLAY_KERNELS_COMMON_KERNEL_START_CUH

struct grid_shape {
    dim3 blocks;
    unsigned threads, shared_bytes, cluster_blocks;
    bool early;
};

// clang-format off
inline void grid_next() {}
inline void grid_wait() {}
inline uint8_t *dynamic_shared_memory() { return emulator::self->block->shared; }
template <typename Parameters> cudaError_t kernel_load(void (*)(Parameters)) { return cudaSuccess; }
// clang-format on

template <typename Parameters>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, void (*)(Parameters))
{
    *attributes = {};
    return cudaSuccess;
}

template <typename Parameters>
cudaError_t cudaFuncSetAttribute(void (*)(Parameters), cudaFuncAttribute, int shared_bytes)
{
    return shared_bytes <= emulator::MOST_SHARED_BYTES ? cudaSuccess : cudaErrorInvalidValue;
}

template <typename Parameters>
cudaError_t kernel_start(void (*kernel)(Parameters), const grid_shape &shape, cudaStream_t,
                         const Parameters &parameters)
{
    static_assert(sizeof parameters <= 32764);
    const unsigned cluster_blocks = max(shape.cluster_blocks, 1U);
    if (shape.blocks.x == 0 || shape.blocks.x % cluster_blocks || shape.threads > 1024)
        return cudaErrorInvalidConfiguration;
    emulator::run_grid(shape.blocks, shape.threads, cluster_blocks, [&] { kernel(parameters); });
    return cudaSuccess;
}

#endif

/* Programmatic dependent launch: on Hopper a kernel may start while the one before it in the
 * stream still runs, which hides most of the gap between the two. */
#ifndef KERNELS_COMMON_KERNEL_START_CUH
#define KERNELS_COMMON_KERNEL_START_CUH

#include <cstdint>
#include <cuda_runtime.h>

struct grid_shape {
    dim3 blocks;
    unsigned threads;
    unsigned shared_bytes;
    unsigned cluster_blocks; /* 0 or 1 for no clusters. */
    bool early;              /* Only for code that was built for sm_90 and calls grid_wait. */
};

/* Lets the next kernel start to load. */
__device__ __forceinline__ void grid_next()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* Does that too, and waits until all earlier work in the stream has ended. */
__device__ __forceinline__ void grid_wait()
{
    grid_next();
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ __forceinline__ uint8_t *dynamic_shared_memory()
{
    extern __shared__ __align__(1024) uint8_t shared_bytes[];
    return shared_bytes;
}

/* The runtime would otherwise load a kernel on its first start. */
template <typename Parameters> cudaError_t kernel_load(void (*kernel)(Parameters))
{
    cudaFuncAttributes unused;
    return cudaFuncGetAttributes(&unused, kernel);
}

template <typename Parameters>
cudaError_t kernel_start(void (*kernel)(Parameters), const grid_shape &shape, cudaStream_t stream,
                         const Parameters &parameters)
{
    cudaLaunchAttribute attributes[2] = {};
    attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[0].val.programmaticStreamSerializationAllowed = shape.early;
    attributes[1].id = cudaLaunchAttributeClusterDimension;
    attributes[1].val.clusterDim = {shape.cluster_blocks, 1, 1};

    cudaLaunchConfig_t config = {};
    config.gridDim = shape.blocks;
    config.blockDim = shape.threads;
    config.dynamicSmemBytes = shape.shared_bytes;
    config.stream = stream;
    config.attrs = attributes;
    config.numAttrs = shape.cluster_blocks > 1 ? 2 : 1;
    void *arguments[] = {const_cast<Parameters *>(&parameters)};
    return cudaLaunchKernelExC(&config, reinterpret_cast<const void *>(kernel), arguments);
}

#endif

/* Finds the driver's functions through the runtime, so that gemmd starts where there is no driver.
 */
#ifndef KERNELS_COMMON_DISPATCH_DRIVER_H
#define KERNELS_COMMON_DISPATCH_DRIVER_H

#include <cuda_runtime_api.h>

/* Gives the function as CUDA 12.0 declared it. A runtime before 12.5 cannot be asked for a version,
 * and gives its own, which is the same for those that we call. */
static inline cudaError_t driver_find(const char *name, void **function)
{
    enum cudaDriverEntryPointQueryResult found;
#if CUDART_VERSION >= 12050
    const cudaError_t result =
        cudaGetDriverEntryPointByVersion(name, function, 12000, cudaEnableDefault, &found);
#else
    const cudaError_t result = cudaGetDriverEntryPoint(name, function, cudaEnableDefault, &found);
#endif
    if (result != cudaSuccess)
        return result;
    return found == cudaDriverEntryPointSuccess ? cudaSuccess : cudaErrorSymbolNotFound;
}

#endif

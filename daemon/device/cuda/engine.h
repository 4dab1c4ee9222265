/* Copies on a GPU's copy engines, which leave the multiprocessors to the products. */
#ifndef DAEMON_DEVICE_CUDA_ENGINE_H
#define DAEMON_DEVICE_CUDA_ENGINE_H

#include "daemon/device/cuda/gpu.h"
#include "kernels/copy/copy.h"

/* `copier`, which is on the stream, takes those whose strides do not suit an engine. */
enum status engine_copy(cudaStream_t stream, struct copier *copier, const struct copy *copies,
                        size_t count, struct error *error);

#endif

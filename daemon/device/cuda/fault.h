/* Breaks a GPU on purpose, to test the daemon's response. */
#ifndef DAEMON_DEVICE_CUDA_FAULT_H
#define DAEMON_DEVICE_CUDA_FAULT_H

#include <cuda_runtime_api.h>

#include "daemon/device/device.h"

/* An error ruins the process's CUDA context. A hang holds up the stream for 20 s, so that the GPU
 * comes free even if nobody ends the process. */
cudaError_t cuda_fault_launch(cudaStream_t stream, enum device_fault fault);

#endif

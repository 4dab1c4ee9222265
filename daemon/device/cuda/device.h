/* What the self-test needs of a cuda device, beyond device.h. */
#ifndef DAEMON_DEVICE_CUDA_DEVICE_H
#define DAEMON_DEVICE_CUDA_DEVICE_H

#include "daemon/device/device.h"
#include "kernels/kernels.h"

/* Those that take its launches, as long as none overlaps another. */
struct kernels *cuda_device_kernels(const struct device *device);

#endif

#include "kernels/sm90/kernel.cuh"

void (*sm90_fp8_kernel)(sm90_launch) = sm90::product<sm90::fp8_input>;

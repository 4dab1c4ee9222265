#include "kernels/sm90/kernel/kernel.cuh"

void (*sm90_scaled_fp8_kernel)(sm90_grid) = sm90::product<sm90::scaled_fp8_input>;

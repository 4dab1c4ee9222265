#include "kernels/sm90/kernel.cuh"

void (*sm90_tf32_kernel)(sm90_launch) = sm90::product<sm90::tf32_input>;

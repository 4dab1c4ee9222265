#include "kernels/sm90/kernel/kernel.cuh"

void (*sm90_tf32_kernel)(sm90_grid) = sm90::product<sm90::tf32_input>;

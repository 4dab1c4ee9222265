#include "kernels/sm90/kernel/kernel.cuh"

void (*sm90_f16_kernel)(sm90_grid) = sm90::product<sm90::f16_input>;

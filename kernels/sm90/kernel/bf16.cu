#include "kernels/sm90/kernel/kernel.cuh"

void (*sm90_bf16_kernel)(sm90_grid) = sm90::product<sm90::bf16_input>;

#include "kernels/sm90/kernel/kernel.cuh"

void (*sm90_coded_f16_kernel)(sm90_grid) = sm90::product<sm90::coded_f16_input>;

#include "kernels/sm90/kernel/kernel.cuh"

void (*sm90_int8_kernel)(sm90_grid) = sm90::product<sm90::int8_input>;

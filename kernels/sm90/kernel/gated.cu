#include "kernels/sm90/kernel/kernel.cuh"

void (*sm90_gated_bf16_kernel)(sm90_grid) = sm90::product<sm90::with_gate<sm90::bf16_input>>;
void (*sm90_gated_f16_kernel)(sm90_grid) = sm90::product<sm90::with_gate<sm90::f16_input>>;

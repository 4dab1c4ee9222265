#include "kernels/sm90/kernel/kernel.cuh"

void (*sm90_gated_coded_bf16_kernel)(sm90_grid) =
    sm90::product<sm90::with_gate<sm90::coded_bf16_input>>;
void (*sm90_gated_coded_f16_kernel)(sm90_grid) =
    sm90::product<sm90::with_gate<sm90::coded_f16_input>>;

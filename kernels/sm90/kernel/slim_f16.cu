#include "kernels/sm90/kernel/kernel.cuh"

using input = sm90::slimmed<sm90::coded_f16_input>;
void (*sm90_slim_f16_kernel)(sm90_grid) = sm90::product<input>;
void (*sm90_gated_slim_f16_kernel)(sm90_grid) = sm90::product<sm90::with_gate<input>>;

#include "kernels/sm90/kernel/kernel.cuh"

using input = sm90::without_epilogue<sm90::f16_input>;
void (*sm90_lean_f16_kernel)(sm90_grid) = sm90::product<input>;
void (*sm90_lean_f16_wide_kernel)(sm90_grid) = sm90::product<sm90::wide<input>>;
